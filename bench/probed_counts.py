"""Times a program's kernels with each twin and without, or compares its counts with the hardware's.

Usage: probed_counts.py [--rounds N | --compare] PROGRAM [ARGUMENT...]
The program is built with --gpucc-probe=addresses.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import INSTALLED, run

TWINS = {"plain": "", "threads": "flops_fp32", "warps": "instructions", "addresses": "global_sectors"}
# Each needs one pass.
COMPARED = [
    "flops_fp32,flops_fp64",
    "instructions,thread_instructions,warps_launched",
    "global_load_bytes,global_store_bytes",
]


def probed(names: str) -> str:
    return ",".join(f"{name}:mode=probed" for name in names.split(",") if name)


def table_of(command: list[str], metrics: str, table: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "run"
        said = run(
            *command, folder=Path.cwd(), GPUPROF_OUTPUT=output, GPUPROF_METRICS=metrics, GPUPROF_QUIET=1
        ).output
        for text in said.splitlines():
            if text.startswith("gpuprof:"):
                print(text)
        return json.loads(
            run(INSTALLED / "gpuprof", "report", output, "--table", table, "--format", "json").output
        )[table]


def totals_of(command: list[str], metrics: str) -> dict[str, float]:
    totals: dict[str, float] = {}
    for row in table_of(command, metrics, "kernel_counters"):
        totals[row["counter"]] = totals.get(row["counter"], 0) + row["sum"]
    return totals


def main(words: list[str]) -> None:
    rounds, command = (int(words[1]), words[2:]) if words[0] == "--rounds" else (5, words)
    seconds: dict[str, list[float]] = {name: [] for name in TWINS}
    for _ in range(rounds):
        for name, metric in TWINS.items():
            seconds[name].append(sum(row["total_s"] for row in table_of(command, probed(metric), "kernels")))
    for name, each in seconds.items():
        ratio = statistics.median(each) / statistics.median(seconds["plain"])
        spread = f"({1e3 * min(each):.3f} to {1e3 * max(each):.3f})"
        print(f"  {name:<20}{1e3 * statistics.median(each):10.3f} ms in kernels {spread}  {ratio:.3f}")


def compare(command: list[str]) -> None:
    own = totals_of(command, probed(",".join(COMPARED)))
    for names in COMPARED:
        for name, total in totals_of(command, names).items():
            ratio = f"{own[name] / total:.4f}" if total else ""
            print(f"  {name:<20}{own[name]:16.0f} probed {total:16.0f} hardware  {ratio}", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--compare":
        compare(sys.argv[2:])
    else:
        main(sys.argv[1:])
