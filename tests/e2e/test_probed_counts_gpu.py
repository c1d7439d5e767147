"""Kernels that count themselves, against arithmetic. The sums are those of tests/programs/counted."""

import functools
import json
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PROGRAMS, attribute, environment, has_gpu, main
from traces import TracingCase, line_of

SOURCES = PROGRAMS / "counted"
SCRATCH = tempfile.TemporaryDirectory()
PAPI_ENOSUPP = -18
BUILDS = {
    "plain": ["-arch=native"],
    "counts": ["--gpucc-probe=counts", "-arch=native"],
    "relocatable": ["--gpucc-probe=counts", "-arch=native", "-rdc=true"],
    "old": ["--gpucc-probe=counts", "-arch=compute_75"],
    "full": ["--gpucc-probe=addresses", f"--gpucc-probe={SOURCES / 'hooks.cu'}", "-arch=native"],
}
SETTER = """
__global__ void sets(volatile int* flag) { *flag = 1; }
void launch_setter(int* flag, cudaStream_t stream) { sets<<<1, 1, 0, stream>>>(flag); }
"""
# It gives up after about two seconds.
WAITER = """
#include <papi.h>
#include <cstdio>
void launch_setter(int* flag, cudaStream_t stream);
__global__ void waits(volatile int* flags) {
  for (const long long start = clock64(); flags[0] == 0 && clock64() - start < 4000000000;) continue;
  flags[1] = flags[0];
}
int main() {
  int *flags, has_seen = 0, set = PAPI_NULL;
  long long threads = 0;
  cudaStream_t streams[2];
  cudaMalloc(&flags, 8);
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  launch_setter(flags, 0);
  waits<<<1, 1>>>(flags);
  cudaMemset(flags, 0, 8);
  cudaDeviceSynchronize();
  PAPI_library_init(PAPI_VER_CURRENT);
  PAPI_create_eventset(&set);
  PAPI_add_named_event(set, "cuda:::threads_launched:mode=probed");
  PAPI_start(set);
  waits<<<1, 1, 0, streams[0]>>>(flags);
  launch_setter(flags, streams[1]);
  PAPI_stop(set, &threads);
  cudaMemcpy(&has_seen, flags + 1, 4, cudaMemcpyDeviceToHost);
  printf("%d %lld", has_seen, threads);
}
"""
TRIPS = sum(thread % 7 for thread in range(70))
OF_THREADS = {
    "nothing": {"flops_fp32": 0, "threads_launched": 0},
    "axpy": {
        "flops_fp32": 2000,
        "global_read_bytes": 8000,
        "global_write_bytes": 4000,
        "threads_launched": 1024,
    },
    "large": {"flops_fp32": 2**20, "threads_launched": 2**19},
    "uneven": {"flops_fp64": 2 * TRIPS, "flops_fp32": 0},
    "leave_early": {"shared_read_bytes": 320, "shared_write_bytes": 320, "threads_launched": 128},
    "thin_out": {"atomics": 16 + 8 + 4 + 2 + 1, "threads_launched": 64},
    "by_driver": {"flops_fp32": 2000},
    "read_in_capture": {"flops_fp32": 2000},
    "guarded": {"flops_fp32": 5 * 2 + 27},
    "by_table": {"flops_fp32": 10 * 2 + 10},
    "many_branches": {"atomics": 2 * 3 * sum(63 - i for i in range(50))},
    "call": {"flops_fp32": 16 * 2 * (0 + 1 + 2 + 3) + 32 * 1 + 32 * 2},
    "either_space": {"shared_write_bytes": 40, "global_write_bytes": 88},
    "product": {"tensor_ops_fp16": 2 * 16**3, "global_read_bytes": 1024, "global_write_bytes": 1024},
    "dynamic_shared": {"flops_fp32": 64},
    "meet": {"flops_fp32": 2},
    "graph": {"flops_fp32": 6 * 2000},
    "changed_node": {"flops_fp32": 20},
    "updated_graph": {"flops_fp32": 2020},
    "allocating_graph": {"flops_fp32": 2000},
    "threads": {"flops_fp32": 4 * 500 * 2000},
    "reset_device": {"flops_fp32": 4000},
}
OF_WARPS = {
    "axpy": {"warps_launched": 32, "blocks_launched": 4, "divergent_branches": 1, "uniform_branches": 31},
    "leave_early": {"barriers": 3, "divergent_branches": 1},
    "guarded": {"warp_efficiency": 100},
    "by_table": {"divergent_branches": 1},
    "product": {"tensor_instructions": 1},
}


def build(name):
    options = ["-O2", *BUILDS[name]]
    program = Path(SCRATCH.name) / name
    plain = [option for option in options if not option.startswith("--gpucc")]
    for command in (
        ["nvcc", *plain, "-c", SOURCES / "unprobed.cu", "-o", f"{program}.o"],
        [
            "gpucc",
            "nvcc",
            *options,
            SOURCES / "main.cu",
            *[SOURCES / "other.cu"] * ("-rdc=true" in options),
            f"{program}.o",
            "-lpapi",
            "-o",
            program,
        ],
    ):
        result = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
        assert result.returncode == 0 and "gpucc" not in result.stderr, result.stderr
    return program


@functools.cache
def programs():
    with ThreadPoolExecutor() as pool:
        return dict(zip(BUILDS, pool.map(build, BUILDS), strict=True))


def events_of(*tables):
    return list(dict.fromkeys(name for table in tables for values in table.values() for name in values))


@unittest.skipUnless(has_gpu(), "there is no GPU")
class Counted(TracingCase):
    def count(self, program, events, scenes, **variables):
        """For each scene its checksum, its status and its values. CUPTI cannot be loaded."""
        variables = {"GPUPROF_MODE": "off", "GPUPROF_CUPTI": "/no/libcupti.so"} | variables
        self.result = self.call(programs()[program], ",".join(events) or "-", *scenes, **variables)
        rows = [line.split() for line in self.result.stdout.splitlines()]
        return {
            row[0]: dict(zip(["checksum", "status", *events], map(int, row[1:]), strict=True)) for row in rows
        }

    def assert_counts(self, counts, *tables):
        for table in tables:
            found = {
                scene: {name: counts[scene][name] for name in ["status", *values]}
                for scene, values in table.items()
            }
            self.assertEqual(
                found, {scene: {"status": 0} | values for scene, values in table.items()}, self.result.stderr
            )

    def test_every_twin_counts_what_arithmetic_gives_and_leaves_the_same_data(self):
        runs = [
            ("plain", []),
            ("counts", [OF_THREADS]),
            ("relocatable", [OF_THREADS]),
            ("counts", [OF_THREADS, OF_WARPS]),
            ("old", [OF_THREADS, OF_WARPS]),
            ("full", [OF_THREADS, OF_WARPS, {"axpy": {"starts": 1024}}]),
        ]
        expected = None
        for program, tables in runs:
            with self.subTest(program=program, tables=len(tables)):
                counts = self.count(program, events_of(*tables), OF_THREADS)
                self.assert_counts(counts, *tables)
                checksums = {scene: values["checksum"] for scene, values in counts.items()}
                expected = expected or checksums
                self.assertEqual(checksums, expected)

    def test_processes_share_a_gpu_and_accumulate_and_fill_it_with_cooperating_blocks(self):
        programs()
        scenes = ["accumulate", "cooperative", "threads"]
        with ThreadPoolExecutor() as pool:
            for counts in pool.map(
                lambda _: self.count("counts", ["flops_fp32", "instructions"], scenes), range(3)
            ):
                threads = attribute(16) * attribute(39)
                self.assert_counts(
                    counts,
                    {
                        "accumulate": {"flops_fp32": 2000},
                        "cooperative": {"flops_fp32": threads},
                        "threads": OF_THREADS["threads"],
                    },
                )

    def test_a_kernel_may_wait_for_one_of_another_module_whose_twin_has_not_run(self):
        sources = self.write("waiter.cu", WAITER), self.write("setter.cu", SETTER)
        self.call("gpucc", "--gpucc-probe=counts", "nvcc", "-arch=native", *sources, "-lpapi")
        self.assertEqual(self.call("./a.out", GPUPROF_MODE="off").stdout, "1 2")

    def test_code_without_probes_is_named_and_gives_no_count(self):
        counts = self.count("relocatable", ["flops_fp32"], ["stranger", "call_unprobed", "call_far"])
        self.assertEqual([each["status"] for each in counts.values()], [PAPI_ENOSUPP, PAPI_ENOSUPP, 0])
        self.assertEqual(counts["call_far"]["flops_fp32"], 64 * 3 * 2)
        self.assertIn("stranger(float*) has no counting probes", self.result.stderr)
        self.assertIn("calls without_probes(float), which has no counting probes", self.result.stderr)
        self.assertEqual(self.count("counts", ["bank_conflicts"], ["axpy"])["axpy"]["status"], PAPI_ENOSUPP)
        self.assertIn("--gpucc-probe=addresses", self.result.stderr)

    def test_a_warps_sum_beyond_32_bits_and_asynchronous_copies(self):
        table = {
            "long_loop": {"flops_fp32": 32 * (2**27 + 1)},
            "copy_ahead": {"global_read_bytes": 512, "shared_write_bytes": 512},
        }
        self.assert_counts(self.count("counts", events_of(table), table), table)

    def test_the_high_level_api(self):
        self.count("counts", [], ["region"], PAPI_EVENTS="cuda:::flops_fp32:mode=probed")
        (output,) = self.folder.glob("papi_hl_output/*.json")
        self.assertIn('"cuda:::flops_fp32:mode=probed":"2000"', output.read_text())

    def test_addresses_and_a_users_probe(self):
        nan_line = line_of(SOURCES / "kernels.cuh", "the NaN's line")[1]
        table = {
            "strided": {
                "global_load_bytes": 32 * 32,
                "global_store_bytes": 128,
                "ideal_global_sectors": 8,
                "bank_conflicts": 3,
                "shared_wavefronts": 5,
                "stride_one": 31,
                "stride_up_to_32": 31,
                "longest_stride": 8,
            },
            "axpy": {"global_sectors": 3 * 125, "memory_efficiency": 100, "first_nan_line": 0},
            "either_space": {"shared_stored": 40, "shared_wavefronts": 1, "global_store_bytes": 96},
            "uneven": {"loop_trips": TRIPS, "warp_loop_trips": 18, "starts": 70, "ends": 70},
            "leave_early": {"starts": 128, "ends": 128, "shared_wavefronts": 6, "bank_conflicts": 0},
            "make_nan": {"first_nan_line": nan_line, "nans_made": 3, "least_result": -25},
            "call": {},
        }
        counts = self.count("full", [*events_of(table), "seen", "in_blocks", "thread_instructions"], table)
        self.assert_counts(counts, table)
        for values in counts.values():
            self.assertEqual([values["seen"], values["in_blocks"]], [values["thread_instructions"]] * 2)

    def table(self, name, *command):
        return json.loads(
            self.call("gpuprof", *(command or ["report", self.output]), "--format", "json").stdout
        )[name]

    def test_a_trace_has_each_launchs_counts_and_those_of_lines(self):
        scenes = ["axpy", "threads", "graph", "strided", "make_nan", "stranger", "meet"]
        trace = self.record(programs()["full"], "-", *scenes, GPUPROF_METRICS="probed")
        flops = [
            kernel.counts.get("flops_fp32") for kernel in trace.kernels if kernel.name.startswith("axpy")
        ]
        self.assertEqual((flops.count(2000), len(flops)), (2001, 2007))
        self.assertEqual(
            [
                visit.counts["flops_fp32"]
                for visit in trace.visits
                if visit.counts.get("threads_launched") == 2048
            ],
            [4000] * 3,
        )
        self.assertEqual([kernel.counts for kernel in trace.named("stranger") if kernel.counts], [])
        self.assertIn("stranger(float*) has no counting probes", self.result.stderr)
        self.assertFalse([kernel for kernel in trace.kernels if "gpuprof" in kernel.name])
        self.assertEqual(len(trace.copies), 2 * len(scenes))
        lines = {row["line"]: row for row in self.table("lines")}

        def row(text):
            return lines[line_of(SOURCES / "kernels.cuh", text)[1]]

        self.assertEqual(row("axpy's line")["count:flops_fp32"], 2007 * 2000)
        self.assertEqual(
            (row("the strided line")["bank_conflicts"], row("the strided line")["memory_efficiency"]),
            (3, 1 / 8),
        )
        self.assertEqual(row("the NaN's line")["count:nans_made"], 3)

    def test_a_profile_of_picked_launches_feeds_the_roofline(self):
        variables = {
            "GPUPROF_METRICS": "roofline:mode=probed",
            "GPUPROF_KERNELS": "axpy:1000",
            "GPUPROF_MODE": "profile",
        }
        self.output = self.folder / "profile"
        self.call(programs()["counts"], "-", "threads", "uneven", GPUPROF_OUTPUT=self.output, **variables)
        (flops,) = [row for row in self.table("kernel_counters") if row["counter"] == "flops_fp32"]
        self.assertEqual((flops["launches_counted"], flops["sum"]), (1000, 1000 * 2000))
        (kernel,) = self.table("kernels", "advise", self.output)
        self.assertAlmostEqual(kernel["flops_per_byte"], 2 / 12)

    def test_a_traced_program_counts_beside_the_runtime(self):
        trace = self.record(
            programs()["counts"], "flops_fp32", "axpy", "graph", GPUPROF_METRICS="barriers:mode=probed"
        )
        self.assertEqual([line.split()[-1] for line in self.result.stdout.splitlines()], ["2000", "12000"])
        self.assertEqual(len(trace.kernels), 2 + 1 + 2 + 6)


if __name__ == "__main__":
    main()
