"""Sets the predictions of `gpuprof whatif` against runs in which the change was really made.

what_if.py record DIR needs a GPU, nvcc and an MPI; what_if.py judge DIR needs none of them.
"""

import json
import os
import statistics
import sys
from pathlib import Path

from measure import INSTALLED, Word, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
SOURCES = Path(__file__).parent / "what_if"
# For each program, its regions and the change that its argument makes in each.
CASES = {
    "streams": {
        "in_turn": "solve=2",
        "hidden_host_work": "prepare=2",
        "moves_to_host": "solve=4",
        "polling": "solve=3",
        "implicit_waits": "solve=2",
        "full_queue": "solve=2",
        "second_thread": "solve=2",
        "moves_to_stream": "solve=3",
        "graph": "solve=3",
        "pipeline": "solve=8",
        "smaller_copies": "copy host to device=2",
        "region": "step=2",
    },
    "ranks": {
        "moves_to_rank": "analyse=4",
        "chain_of_ranks": "analyse=3",
        "smaller_messages": "network=2",
        "gpu_on_one_rank": "solve=4",
        "gpu_on_every_rank": "analyse=2",
    },
}


def record(folder: Path) -> None:
    folder.mkdir(parents=True)
    compiler = INSTALLED / "gpucc", os.environ["TEST_NVCC"], "-O2", "-std=c++17", "-arch=native"
    for name in CASES:
        is_job = name == "ranks"
        run(*compiler, *("-ccbin", "mpicxx") * is_job, SOURCES / f"{name}.cu", "-o", folder / name)
        command: tuple[Word, ...] = *("mpirun", "-n", 4) * is_job, folder / name
        for number in range(ROUNDS):
            for side, words in (("before", ()), ("after", ("changed",))):
                output = folder / f"{name}-{side}-{number}"
                run(*command, *words, folder=None, may_fail=False, GPUPROF_OUTPUT=output)
        (folder / name).unlink()


def lengths(trace: Path, region: str, change: str) -> tuple[float, float]:
    """What the region took, and would take."""
    words = "whatif", trace, "--window", f"region:{region}", "--faster", change, "--format", "json"
    row = json.loads(run(INSTALLED / "gpuprof", *words).output)["run"][0]
    return row["length_s"], row["predicted_s"]


def errors(folder: Path) -> dict[str, float]:
    """Of the median prediction against the median changed run."""
    print("| Case | Change | Before, ms | Predicted | Measured | Error |\n|---|---|---|---|---|---|")
    found = {}
    for name, cases in CASES.items():
        for region, change in cases.items():
            before, after = (
                [lengths(trace, region, change) for trace in folder.glob(f"{name}-{side}-*")]
                for side in ("before", "after")
            )
            old, predicted = (statistics.median(column) for column in zip(*before, strict=True))
            new = statistics.median(length for length, _ in after)
            found[region] = predicted / new - 1
            figures = " | ".join(f"{1e3 * seconds:.1f}" for seconds in (old, predicted, new))
            print(f"| `{region}` | `{change}` | {figures} | {found[region]:+.1%} |")
    return found


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("record", "judge"):
        raise SystemExit(__doc__)
    if sys.argv[1] == "record":
        record(Path(sys.argv[2]).resolve())
    else:
        sizes = [abs(error) for error in errors(Path(sys.argv[2]).resolve()).values()]
        print(f"median error {statistics.median(sizes):.1%}, greatest {max(sizes):.1%}")
