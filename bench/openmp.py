"""What recording adds to OpenMP: python3 openmp.py [LULESH's source folder [its options]]."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import INSTALLED, Outcome, Word, compare, print_ratio, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))


def contest(
    title: str, build: Sequence[Word], options: Sequence[str], figure: Callable[[Outcome], float]
) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as scratch:
        plain, traced = Path(scratch) / "plain", Path(scratch) / "traced"
        run(*build, "-fopenmp", "-g", "-o", plain)
        run(INSTALLED / "gpucc", *build, "-fopenmp", "-o", traced)

        def timed(*command: Word) -> Callable[[], float]:
            return lambda: figure(
                run(*command, *options, OMP_NUM_THREADS=os.environ.get("OMP_NUM_THREADS", "2"))
            )

        contestants = {
            "plain": timed(plain),
            "gpucc": timed(traced),
            "gpuprof run": timed(INSTALLED / "gpuprof", "run", "--", plain),
        }
        return compare(title, contestants, "plain", ROUNDS)


def empty_regions(compiler: str) -> None:
    source = Path(__file__).with_name("parallel_regions.cpp")
    title = f"An empty region of two threads, {compiler}, us"
    figures = contest(title, [compiler, "-O2", source], [], lambda outcome: outcome.result)
    for name in ("gpucc", "gpuprof run"):
        print(
            f"  {name} adds {statistics.median(figures[name]) - statistics.median(figures['plain']):.3f} us"
        )


def lulesh(folder: Path, options: Sequence[str]) -> None:
    """The time that LULESH prints, and then that of the whole command, with the merge at its end."""
    build: list[Word] = ["g++", "-O3", "-DUSE_MPI=0", *sorted(folder.resolve().glob("lulesh*.cc"))]
    measures: dict[str, Callable[[Outcome], float]] = {
        "as it prints": lambda outcome: float(outcome.output.split(" overall)")[0].split("(")[-1]),
        "the whole command": lambda outcome: outcome.seconds,
    }
    for title, figure in measures.items():
        figures = contest(f"LULESH {' '.join(options)}, {title}", build, options, figure)
        for name in ("gpucc", "gpuprof run"):
            print_ratio(figures, name, "plain")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        lulesh(Path(sys.argv[1]), sys.argv[2:] or ["-s", "30"])
    else:
        empty_regions("g++")
        empty_regions("clang++")
