"""The benchmarks: run.py [NAME...]. With no name it runs those that this machine can."""

import contextlib
import functools
import glob
import importlib.util
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import (
    BIN,
    INSTALLED,
    Contestant,
    Outcome,
    Word,
    compare,
    in_turns,
    line,
    print_ratio,
    result_of,
    run,
)

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))


def hooks() -> None:
    for threads, calls in ((1, 20_000_000), (16, 2_000_000)):
        contestants = {
            "plain": result_of(BIN / "calls_plain", calls, threads),
            "floor": result_of(BIN / "calls_floor", calls, threads),
            "gpuprof": result_of(
                BIN / "calls_traced", calls, threads, GPUPROF_MERGE="later", GPUPROF_THROTTLE=0
            ),
            "gpuprof, throttled": result_of(BIN / "calls_traced", calls, threads, GPUPROF_MERGE="later"),
        }
        if shutil.which("uftrace"):
            contestants["uftrace"] = result_of(
                "uftrace", "record", "--no-libcall", BIN / "calls_uftrace", calls, threads
            )
        cores = len(os.sched_getaffinity(0))
        compare(f"ns for a call on each of {threads} threads, on {cores} cores", contestants, "floor", ROUNDS)


def inlining() -> None:
    contestants = {
        "plain": result_of(BIN / "inline_loop_plain"),
        "gpuprof": result_of(BIN / "inline_loop_traced"),
    }
    compare("ns for a cell of an -O3 loop through inline accessors", contestants, "plain", 3 * ROUNDS)


def start_up() -> None:
    contestants: dict[str, Contestant] = {
        "plain": lambda: 1000 * run(BIN / "calls_plain", 1, 1).seconds,
        "gpuprof": lambda: 1000 * run(BIN / "calls_traced", 1, 1).seconds,
    }
    compare("ms for a whole run of a short program, its merge included", contestants, "plain", 3 * ROUNDS)


@contextlib.contextmanager
def recorded(*command: Word) -> Iterator[tuple[Path, Outcome]]:
    """A run's folder before its merge, and how the run went."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "run"
        yield folder, run(*command, GPUPROF_OUTPUT=folder, GPUPROF_MERGE="later", GPUPROF_THROTTLE=0)


def merge_seconds(calls: int, threads: int) -> float:
    with recorded(BIN / "calls_traced", calls, threads) as (folder, _):
        return run(INSTALLED / "gpuprof", "merge", folder).seconds


def floor_seconds(calls: int, threads: int) -> float:
    return run(BIN / "otf2_floor", calls, threads).seconds


def merging() -> None:
    for threads in (1, 16):
        calls = 16_000_000 // threads
        contestants: dict[str, Contestant] = {
            "bare OTF2 writer": functools.partial(floor_seconds, calls, threads),
            "gpuprof merge": functools.partial(merge_seconds, calls, threads),
        }
        compare(f"s for 32 million events on {threads} threads", contestants, "bare OTF2 writer", ROUNDS)


def read_in_turn(folder: Path) -> dict[str, Outcome]:
    outcomes = {
        command: run(INSTALLED / "gpuprof", command, folder) for command in ("merge", "check", "report")
    }
    print(
        "  "
        + ", ".join(
            f"{name} {each.peak_megabytes:.0f} MB in {each.seconds:.1f} s" for name, each in outcomes.items()
        )
    )
    return outcomes


def memory() -> None:
    for events in (10_000_000, 100_000_000):
        plain = run(BIN / "calls_plain", events // 2, 1)
        with recorded(BIN / "calls_traced", events // 2, 1) as (folder, traced):
            print(
                f"\n{events} events: {traced.own_megabytes - plain.own_megabytes:.0f} MB added to the program"
            )
            read_in_turn(folder)


def seconds_to_show(address: str) -> float:
    """From the start of a browser to its picture of the page."""
    options = (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--user-data-dir=profile",
        "--window-size=1400,1500",
    )
    return run("chromium", *options, "--screenshot=picture.png", address).seconds


def page() -> None:
    if not shutil.which("chromium"):
        print("\npage: skipped, as it needs chromium")
        return
    for threads in (1, 16):
        with recorded(BIN / "calls_traced", 5_000_000 // threads, threads) as (folder, _):
            file = folder / "page.html"
            run(INSTALLED / "gpuprof", "merge", folder)
            writing = run(INSTALLED / "gpuprof", "report", folder, "--format", "html", "-o", file)
            size = file.stat().st_size / 1e6
            print(f"\n10 million events on {threads} threads: {size:.2f} MB in {writing.seconds:.1f} s")
            contestants: dict[str, Contestant] = {
                "empty page": functools.partial(seconds_to_show, "about:blank"),
                "report": functools.partial(seconds_to_show, file.as_uri()),
            }
            compare("s to start Chromium and show it", contestants, "empty page", ROUNDS)


def graph_kernels() -> None:
    kernels = int(os.environ.get("BENCH_KERNELS", "30000000"))
    with recorded(BIN / "storm_traced", "graph", kernels) as (folder, traced):
        print(f"\n{kernels} graph kernels and 2000 to warm up: {traced.peak_megabytes:.0f} MB with CUDA")
        outcomes = read_in_turn(folder)
        print(
            outcomes["merge"].output
            + outcomes["check"].output
            + outcomes["report"].output.split("by time\n")[1]
        )


def counting() -> None:
    names = {
        "bare CUPTI cycle": "bare",
        "start + stop": "interval",
        "read": "read",
        "sampled read": "sampled",
    }
    contestants = {name: result_of(BIN / "papi_cost", way, 40) for name, way in names.items()}
    compare("ms, with a kernel between", contestants, "bare CUPTI cycle", ROUNDS)
    listing = run(INSTALLED / "papi_native_avail")
    print(f"\npapi_native_avail: {listing.seconds:.2f} s for {listing.output.count('| cuda:::')} cuda events")


def endurance() -> None:
    print("\n" + run(BIN / "papi_cost", "endurance", 10_000).output.split("RESULT")[0], end="")


def find_nsys() -> str | None:
    inside_nsight_compute = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys")
    return shutil.which("nsys") or max(inside_nsight_compute, default=None)


def under_nsys(nsys: str, loop: str, count: int) -> float | None:
    options = ("profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node")
    # The copy inside Nsight Compute may fail to write its report, and at times the program fails under it.
    for _ in range(3):
        outcome = run(nsys, *options, BIN / "storm_plain", loop, count, may_fail=True)
        if "RESULT" in outcome.output:
            return outcome.result
        print("nsys gave no result:", *outcome.output.splitlines()[:1])
    return None


def timed_storm(loop: str, count: int, timer: str) -> tuple[float, float]:
    """The host's and the GPU's nanoseconds for a kernel. A run that loses one does not count."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "run"
        outcome = run(BIN / "storm_probed", loop, count, GPUPROF_OUTPUT=folder, GPUPROF_KERNEL_TIMER=timer)
        regions = json.loads(run(INSTALLED / "gpuprof", "report", folder, "--format", "json").output)[
            "regions"
        ]
    kernels = [region for region in regions if region["kind"] == "kernel"]
    if (seen := sum(kernel["calls"] for kernel in kernels)) != count + 2000:
        raise SystemExit(f"the trace has {seen} of {count + 2000} kernels:\n{outcome.output}")
    return outcome.result, 1e9 * sum(kernel["inclusive_s"] for kernel in kernels) / seen


def self_timed_launch(loop: str, count: int) -> float:
    return timed_storm(loop, count, "probes")[0]


def launches() -> None:
    # Under nsys, a program with 300,000 graph kernels fails.
    loops = {"async": 100_000, "sync": 40_000, "graph": 100_000, "threads": 200_000, "work": 20_000}
    for loop, count in loops.items():
        plain = BIN / "storm_plain", loop, count
        floor = BIN / "libcupti_floor.so"
        contestants: dict[str, Contestant] = {
            "plain": result_of(*plain),
            "floor": result_of(*plain, CUDA_INJECTION64_PATH=floor),
            "gpuprof": result_of(BIN / "storm_traced", loop, count, GPUPROF_MERGE="later"),
            "gpuprof, probes": functools.partial(self_timed_launch, loop, count),
        }
        if loop == "graph":
            contestants["floor with copies"] = result_of(
                *plain, CUDA_INJECTION64_PATH=floor, FLOOR_WITH_COPIES=1
            )
        if loop != "work" and (nsys := find_nsys()):
            contestants["nsys"] = functools.partial(under_nsys, nsys, loop, count)
        # The host's noise is wider than the targets' margins, except where the GPU sets the pace.
        rounds = ROUNDS if loop == "work" else 5 * ROUNDS
        figures = compare(f"ns for a kernel, {loop}", contestants, "plain", rounds, slow="nsys")
        for base in (name for name in figures if name.startswith("floor")):
            print_ratio(figures, "gpuprof", base)
        print_ratio(figures, "gpuprof, probes", "plain")


def training() -> None:
    if importlib.util.find_spec("torch") is None:
        print("\ntraining: skipped, as it needs PyTorch")
        return
    plain = sys.executable, Path(__file__).parent / "pytorch" / "training.py"
    watched: tuple[Word, ...] = (INSTALLED / "gpuprof", "run", "--merge=later", "--quiet=1")
    floor = f"CUDA_INJECTION64_PATH={BIN / 'libcupti_floor.so'}"
    commands: dict[str, tuple[Word, ...]] = {
        "plain": plain,
        "floor, kernels only": ("env", floor, "FLOOR_WITHOUT_CALLS=1", *plain),
        "gpuprof, no stacks": (*watched, "--stacks=off", "--", *plain),
        "gpuprof": (*watched, "--", *plain),
    }
    if nsys := find_nsys():
        commands["nsys"] = (nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", *plain)
    rounds = []
    for _ in range(ROUNDS):
        rounds.append(in_turns(commands, 20))
        print(*(f"{name}: {figure:.0f}" for name, figure in rounds[-1].items()), sep="; ", flush=True)
    print("\nus for a step of a PyTorch transformer: median (least to greatest, runs), and ratio to plain")
    figures = {name: [each[name] for each in rounds] for name in commands}
    for name in commands:
        print(line(name, figures[name], statistics.median(figures["plain"])))
    for base in ("plain", "floor, kernels only", "gpuprof, no stacks"):
        print_ratio(figures, "gpuprof", base)


def paired_launches() -> None:
    libraries = ":".join(filter(None, (str(BIN), os.environ.get("LD_LIBRARY_PATH"))))
    for loop in ("async", "sync"):
        rounds = [
            run(BIN / "paired_launches", loop, GPUPROF_MERGE="later", LD_LIBRARY_PATH=libraries).results
            for _ in range(3 * ROUNDS)
        ]
        print(f"\n{loop}, over the plain launches of the same process: median (least to greatest, runs)")
        for place, name in enumerate(("floor", "gpuprof, probes"), start=1):
            print(line(name, [figures[place] / figures[0] for figures in rounds], 1))


def self_timing() -> None:
    contestants: dict[str, Contestant] = {
        "cupti": lambda: timed_storm("work", 5000, "cupti")[1],
        "probes": lambda: timed_storm("work", 5000, "probes")[1],
    }
    compare("ns that a kernel of 32,768 blocks is said to take", contestants, "cupti", ROUNDS)


def under_ncu(ncu: str, metrics: str, count: int) -> float:
    # The loop's warm-up is not counted.
    options = (
        "--clock-control",
        "none",
        "--cache-control",
        "none",
        "--launch-skip",
        "2000",
        "--metrics",
        metrics,
    )
    return run(ncu, *options, BIN / "storm_plain", "async", count).result / 1e6


def counted_kernels() -> None:
    metrics = "smsp__inst_executed.sum,dram__bytes_read.sum"
    contestants: dict[str, Contestant] = {
        "gpuprof": lambda: run(
            BIN / "storm_traced", "async", 3000, GPUPROF_METRICS=metrics, GPUPROF_KERNELS="tiny:1990-"
        ).result
        / 1e6
    }
    if ncu := shutil.which("ncu"):
        contestants["ncu"] = functools.partial(under_ncu, ncu, metrics, 200)
    compare("ms for a counted kernel", contestants, "gpuprof", ROUNDS, slow="ncu")
    contestants = {
        "traced": result_of(BIN / "storm_traced", "async", 100_000),
        "not selected": result_of(
            BIN / "storm_traced", "async", 100_000, GPUPROF_METRICS=metrics, GPUPROF_KERNELS="tiny:1"
        ),
    }
    compare("ns for a kernel that GPUPROF_KERNELS passes over", contestants, "traced", ROUNDS)


def sampling() -> None:
    contestants = {
        "plain": result_of(BIN / "storm_plain", "work", 40_000),
        "traced and sampled": result_of(BIN / "storm_traced", "work", 40_000, GPUPROF_SAMPLE="all"),
    }
    compare("ns for a 22 us kernel", contestants, "plain", ROUNDS)


def probed_reads() -> None:
    """It is compiled here, so that a bundle stays small."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "probed_cost"
        source = Path(__file__).resolve().with_name("probed_cost.cu")
        options = [
            "--gpucc-probe=counts",
            "--gpucc-functions=none",
            os.environ["TEST_NVCC"],
            "-O2",
            "-arch=native",
        ]
        run(INSTALLED / "gpucc", *options, source, "-lpapi", "-o", program)
        rounds = [run(program, GPUPROF_MODE="off").results for _ in range(3)]
    names = ["start and stop", "... around a launch", "read", "... after a launch", "launch", "... counted"]
    print("\nus with :mode=probed: median (least to greatest, runs), and ratio to a launch")
    for name, figures in zip(names, zip(*rounds, strict=True), strict=True):
        print(line(name, figures, statistics.median(each[4] for each in rounds)))


ON_ANY_MACHINE: list[Callable[[], None]] = [hooks, inlining, start_up, merging, memory, page]
ON_A_GPU: list[Callable[[], None]] = [
    counting,
    probed_reads,
    endurance,
    launches,
    training,
    paired_launches,
    self_timing,
    graph_kernels,
    counted_kernels,
    sampling,
]


def main(wanted: list[str]) -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in ON_ANY_MACHINE + ON_A_GPU}
    if unknown := set(wanted) - set(benchmarks):
        raise SystemExit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(benchmarks)}")
    doctor = run(INSTALLED / "gpuprof", "doctor", may_fail=True).output
    gpus = [
        line.split("GPUs: ")[1] for line in doctor.splitlines() if line.startswith("ok") and "GPUs: " in line
    ]
    print(f"GPU: {gpus[0] if gpus else 'none'}")
    for name in wanted or benchmarks:
        if gpus or benchmarks[name] in ON_ANY_MACHINE:
            benchmarks[name]()
        else:
            print(f"\n{name}: skipped, as it needs a GPU")


if __name__ == "__main__":
    main(sys.argv[1:])
