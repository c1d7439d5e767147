"""Runs the contestants of a benchmark in turn, and prints their medians and spreads."""

import contextlib
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

BIN = Path(os.environ["TEST_BUILD"]) / "bench" / "bin"
INSTALLED = Path(os.environ["TEST_BINDIR"])

Word = str | int | Path
# None for a run that failed, which only a peer may do.
Contestant = Callable[[], float | None]


@dataclass
class Outcome:
    output: str
    seconds: float
    peak_megabytes: float

    @property
    def results(self) -> list[float]:
        """The figures that a benchmark program printed."""
        return [float(word) for word in self.output.split("RESULT ")[1].splitlines()[0].split()]

    @property
    def result(self) -> float:
        return self.results[0]

    @property
    def own_megabytes(self) -> float:
        """The peak that the program printed. The kernel's figure is at least Python's, which started it."""
        return float(self.output.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def run(*command: Word, folder: Path | None = None, may_fail: bool = False, **variables: Word) -> Outcome:
    """Runs a command in `folder`, or in a scratch folder that is then removed."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        words = [str(word) for word in command]
        with subprocess.Popen(words, cwd=folder or scratch, env=environment, stdout=log, stderr=log) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = status
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if status != 0 and not may_fail:
        raise SystemExit(f"{' '.join(words)} failed:\n{output}")
    return Outcome(output, seconds, usage.ru_maxrss * 1024 / 1e6)


def result_of(*command: Word, **variables: Word) -> Callable[[], float]:
    return lambda: run(*command, folder=None, may_fail=False, **variables).result


def in_turns(commands: Mapping[str, Sequence[Word]], turns: int) -> dict[str, float]:
    """The median of what each program answers to an empty line. All live at once, to share any drift."""
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        pipe = subprocess.PIPE
        children = {
            name: stack.enter_context(
                subprocess.Popen(list(map(str, words)), cwd=scratch, stdin=pipe, stdout=pipe, text=True)
            )
            for name, words in commands.items()
        }
        figures: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(turns):
            for name, child in children.items():
                assert child.stdin is not None and child.stdout is not None
                print(file=child.stdin, flush=True)
                figures[name].append(
                    Outcome(next(text for text in child.stdout if "RESULT" in text), 0, 0).result
                )
        for child in children.values():
            child.communicate()
    return {name: statistics.median(each) for name, each in figures.items()}


def compare(
    title: str, contestants: Mapping[str, Contestant], base: str, rounds: int, slow: str = ""
) -> dict[str, list[float]]:
    """Each round starts with another contestant, so that drift falls on all alike.

    The `slow` one runs in every third round, and five times at most.
    """
    names = list(contestants)
    figures: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            takes_part = name != slow or number % max(3, math.ceil(rounds / 5)) == 0
            if takes_part and (figure := contestants[name]()) is not None:
                figures[name].append(figure)
    print(f"\n{title}: median (least to greatest, runs), and ratio to {base}")
    for name in names:
        print(line(name, figures[name], statistics.median(figures[base])), flush=True)
    return figures


def line(name: str, figures: Sequence[float], base: float) -> str:
    if not figures:
        return f"  {name:<22}no run gave a result"
    median = statistics.median(figures)
    spread = f"({min(figures):.5g} to {max(figures):.5g}, {len(figures)})"
    return f"  {name:<22}{median:>10.5g}  {spread}  {median / base:.3f}"


def print_ratio(figures: Mapping[str, Sequence[float]], name: str, base: str) -> None:
    """The ratio of two medians, and its 90% interval from drawing the rounds again."""
    rounds = list(zip(figures[name], figures[base], strict=True))

    def ratio(drawn: Sequence[tuple[float, float]]) -> float:
        return statistics.median(own for own, _ in drawn) / statistics.median(other for _, other in drawn)

    draw = random.Random(0)
    cuts = statistics.quantiles((ratio(draw.choices(rounds, k=len(rounds))) for _ in range(2000)), n=20)
    print(
        f"  {name} over {base}: {ratio(rounds):.3f} (90% within {cuts[0]:.3f} to {cuts[-1]:.3f})", flush=True
    )
