"""The benchmarks of MPI: mpi.py [calls] [ranks] [waits]. With no name it runs all."""

import os
import resource
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import BIN, INSTALLED, Outcome, compare, line, result_of, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
USUAL_OPEN_FILES = 1024
STEPS = 500


def added_by_tracing(folder: Path, kind: str) -> Callable[[], float]:
    # With no launcher and no network.
    settings = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    plain = result_of(folder / "mpi_calls_plain", kind, 2_000_000, **settings)
    traced = result_of(folder / "mpi_calls_traced", kind, 2_000_000, GPUPROF_MERGE="later", **settings)
    return lambda: traced() - plain()


def calls() -> None:
    for folder in sorted(program.parent for program in BIN.glob("*/mpi_calls_traced")):
        contestants = {"hook floor": result_of(BIN / "calls_floor", 20_000_000, 1)}
        for kind in ("timed", "blocking", "requests", "collective"):
            contestants[kind] = added_by_tracing(folder, kind)
        compare(f"ns that tracing adds to a call of {folder.name}", contestants, "hook floor", ROUNDS)


def read_generated_job(size: int) -> dict[str, Outcome]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "run"
        run(BIN / "mpi_ranks", folder, size, STEPS)
        return {command: run(INSTALLED / "gpuprof", command, folder) for command in ("merge", "report")}


def ranks() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, USUAL_OPEN_FILES))
    outcomes: dict[int, list[dict[str, Outcome]]] = {400: [], 4000: []}
    for _ in range(ROUNDS):
        for size, so_far in outcomes.items():
            so_far.append(read_generated_job(size))
    for command in ("merge", "report"):
        print(
            f"\ns to {command} {STEPS} steps of each rank: median (least to greatest of {ROUNDS}), and growth"
        )
        base = statistics.median(each[command].seconds for each in outcomes[400])
        for size, rounds in outcomes.items():
            peak = max(each[command].peak_megabytes for each in rounds)
            print(
                line(f"{size} ranks", [each[command].seconds for each in rounds], base), f" in {peak:.0f} MB"
            )


def waits() -> None:
    """The summary, with its waits, critical path and replayed findings, beside a report that only sums."""
    for size, steps in ((4000, STEPS), (8, 700_000)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "run"
            run(BIN / "mpi_ranks", folder, size, steps)
            run(INSTALLED / "gpuprof", "merge", folder)
            contestants = {"sums alone": ("--suggest-filter",), "summary": ()}
            rounds = [
                {
                    name: run(INSTALLED / "gpuprof", "report", folder, *words)
                    for name, words in contestants.items()
                }
                for _ in range(ROUNDS)
            ]
        print(f"\ns to report {steps} steps of {size} ranks: median (least to greatest of {ROUNDS})")
        base = statistics.median(each["sums alone"].seconds for each in rounds)
        for name in contestants:
            peak = max(each[name].peak_megabytes for each in rounds)
            print(line(name, [each[name].seconds for each in rounds], base), f" in {peak:.0f} MB")


def main(wanted: list[str]) -> None:
    benchmarks: dict[str, Callable[[], None]] = {"calls": calls, "ranks": ranks, "waits": waits}
    if unknown := set(wanted) - set(benchmarks):
        raise SystemExit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(benchmarks)}")
    for name in wanted or benchmarks:
        benchmarks[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
