"""What sampling stacks costs, how whole they are, and how their shares compare with perf's and py-spy's.

LULESH names a serial build of that program. STACKS_PYTHON is an interpreter that has numpy and PyTorch.
"""

import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from measure import INSTALLED, Word, compare, in_turns, line, print_ratio, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
PROGRAMS = Path(__file__).parent / "sampled"
PYTHON = os.environ.get("STACKS_PYTHON", sys.executable)
LULESH = os.environ.get("LULESH")
GPUPROF: tuple[Word, ...] = (INSTALLED / "gpuprof", "run", "--quiet=1", "--output=run", "--")
PERF: tuple[Word, ...] = ("perf", "record", "-q", "-e", "task-clock:u", "-F", 1000, "-o", "perf.data")
LAMMPS: tuple[Word, ...] = ("lmp", "-in", PROGRAMS / "liquid.lammps", "-log", "none")
LOOP: tuple[Word, ...] = ("sh", "-c", f'seq 150 | exec "{PYTHON}" "{PROGRAMS}/loop.py"')


def launchers() -> dict[str, tuple[Word, ...]]:
    """perf takes no stacks here, so it is what the interrupts alone cost."""
    floor = {"floor, perf record": (*PERF, "--")} if shutil.which("perf") else {}
    return {"plain": (), **floor, "gpuprof": GPUPROF}


def python_loop() -> None:
    commands = {name: (*words, PYTHON, PROGRAMS / "loop.py") for name, words in launchers().items()}
    rounds = [in_turns(commands, 10) for _ in range(ROUNDS)]
    figures = {name: [each[name] for each in rounds] for name in commands}
    print("\nms of a pure Python loop: median (least to greatest, runs), and ratio to plain")
    for name in commands:
        print(line(name, figures[name], statistics.median(figures["plain"])))
    print_ratio(figures, "gpuprof", "plain")


def lulesh() -> None:
    if LULESH is None:
        print("\nlulesh: skipped, as LULESH is not set")
        return

    def contestant(words: Sequence[Word]) -> Any:
        def grind_time() -> float:
            output = run(*words, LULESH, "-s", 30, "-i", 100).output
            return float(output.split("Grind time (us/z/c)  =")[1].split()[0])

        return grind_time

    contestants = {name: contestant(words) for name, words in launchers().items()}
    print_ratio(compare("us of LULESH for a zone's step", contestants, "plain", ROUNDS), "gpuprof", "plain")


def sampled(command: Sequence[Word], folder: Path) -> Any:
    run(*GPUPROF, *command, folder=folder)
    return json.loads(run(INSTALLED / "gpuprof", "report", folder / "run", "--format", "json").output)


def wholeness() -> None:
    print("\nSamples, the share of whole stacks, and bytes for each: of the events, and of the whole trace")
    commands: dict[str, Sequence[Word]] = {"Python loop": LOOP}
    for module, script in (("numpy", "arrays.py"), ("torch", "network.py")):
        if "found" in run(PYTHON, "-c", f"import {module}; print('found')", may_fail=True).output.split():
            commands[module] = (PYTHON, PROGRAMS / script)
    commands |= {"LAMMPS": LAMMPS} if shutil.which("lmp") else {}
    commands |= {"LULESH": (LULESH, "-s", 30, "-i", 400)} if LULESH else {}
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            processes = sampled(command, Path(scratch))["processes"]
            samples, broken = (
                sum(row[key] for row in processes) for key in ("samples", "incomplete_samples")
            )
            events, whole = (
                sum(file.stat().st_size for file in Path(scratch).rglob(files)) for files in ("*.evt", "*.*")
            )
        sizes = f"{events / samples:>7.1f}{whole / samples:>7.1f}"
        print(f"  {name:<14}{samples:>7}{1 - broken / samples:>9.2%}{sizes}")


def print_shares(title: str, ours: Counter[str], theirs: Counter[str]) -> None:
    print(f"\n{title}")
    differences = []
    for name, _ in theirs.most_common(6):
        own, other = 100 * ours[name] / ours.total(), 100 * theirs[name] / theirs.total()
        differences.append(abs(own - other))
        print(f"  {own:>6.1f}{other:>6.1f}  {name}")
    print(f"  at most {max(differences):.1f} points apart")


def beside_perf() -> None:
    """Both watch the same process. LAMMPS has no debug information, so neither sees inlined functions."""
    if not (shutil.which("perf") and shutil.which("lmp")):
        print("\nbeside_perf: skipped, as it needs perf and LAMMPS")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(*PERF, "--", *GPUPROF, *LAMMPS, folder=folder)
        report = json.loads(run(INSTALLED / "gpuprof", "report", folder / "run", "--format", "json").output)
        listing = run(
            "perf", "report", "--stdio", "-n", "--comms", "lmp", "--sort", "sym", folder=folder
        ).output
    ours: Counter[str] = Counter()
    for row in report["regions"]:
        if row["is_sampled"] and not row["name"].startswith(("(blocked", "(asleep")):
            ours[row["name"].split("(")[0]] += row["exclusive_s"]
    theirs = Counter({name: int(count) for count, name in re.findall(r"% +(\d+) +\[.\] (\S+)", listing)})
    print_shares("Percent of LAMMPS's own time, by gpuprof and by perf record", ours, theirs)


def beside_py_spy() -> None:
    if not shutil.which("py-spy"):
        print("\nbeside_py_spy: skipped, as it needs py-spy")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        report = sampled(LOOP, folder)
        spy = "py-spy", "record", "-s", "-r", 1000, "--nonblocking", "-f", "raw", "-o", "spied", "--"
        run(*spy, *LOOP, folder=folder, may_fail=True)
        listing = (folder / "spied").read_text()
    names = "collatz", "primes", "words"
    ours = Counter({row["name"]: row["inclusive_s"] for row in report["regions"] if row["name"] in names})
    theirs = Counter({name: sum(map(int, re.findall(rf"(?m);{name} .* (\d+)$", listing))) for name in names})
    print_shares("Percent of the Python loop, by gpuprof and by py-spy", ours, theirs)


BENCHMARKS = {each.__name__: each for each in (python_loop, lulesh, wholeness, beside_perf, beside_py_spy)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        raise SystemExit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    for wanted in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[wanted]()
