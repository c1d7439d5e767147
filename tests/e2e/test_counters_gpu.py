"""Counters on kernels, over time and by line, on a GPU."""

import csv
import importlib.util
import re
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from counter_cases import CounterCases, counts_of, lines_of, tracks_of
from harness import BUILT, PROGRAMS, has_gpu, main, needs
from profile_cases import ProfileCase
from traces import TracingCase, line_of

PLANTED = PROGRAMS / "planted.cu"
PLANTED_WARPS = 256 * 256 // 32
COPIED_BYTES = 4 << 27
BURST = """
import time, torch
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(matrix @ matrix).sum().item()
time.sleep(1.5)
end = time.monotonic() + 0.35
while time.monotonic() < end:
    (matrix @ matrix).sum().item()
time.sleep(1)
"""


@unittest.skipUnless(has_gpu(), "no GPU")
class OnGpu(CounterCases, ProfileCase, TracingCase):
    program = BUILT / "steps_gpu"
    variables = staticmethod(dict)

    def steps(self, *steps, **options):
        return self.record(self.program, *steps, **options)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "no PyTorch")
    def test_power_follows_a_short_burst_as_the_energy_does(self):
        tracks = tracks_of(
            self.record("gpuprof", "run", "--", sys.executable, "-c", BURST, GPUPROF_SAMPLE="power")
        )
        energy = tracks["GPU energy"]
        # Over two steps of the sensor, as the time of each is known only to within a reading.
        peak = max(
            1e9 * (last[1] - first[1]) / (last[0] - first[0])
            for first, last in zip(energy[1:], energy[3:], strict=False)
        )
        self.assertAlmostEqual(max(watts for _, watts in tracks["GPU power"]) / peak, 1, delta=0.25)

    def first_named(self, kernel):
        """The place that the annotated source names first."""
        report = self.call("gpuprof", "report", "--kernel", kernel, self.output).stdout
        name, line = re.search(r"(?s)Worst lines.*?(\S+):(\d+)", report).groups()
        return name, int(line)

    @needs("ncu")
    def test_counts_equal_ncus(self):
        metrics = ("smsp__inst_executed.sum", "dram__bytes_read.sum")
        trace = self.record(BUILT / "planted", "copy", 2, GPUPROF_METRICS=",".join(metrics))
        ours = [kernel.counts for kernel in trace.kernels][1]
        options = (
            "--clock-control",
            "none",
            "--csv",
            "--print-units",
            "base",
            "--metrics",
            ",".join(metrics),
        )
        printed = self.call("ncu", *options, BUILT / "planted", "copy", 2, GPUPROF_MODE="off").stdout
        rows = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
        theirs = {row["Metric Name"]: float(row["Metric Value"].replace(",", "")) for row in rows}
        self.assertEqual(ours[metrics[0]], theirs[metrics[0]])
        for expected in (theirs[metrics[1]], COPIED_BYTES):
            self.assertAlmostEqual(ours[metrics[1]] / expected, 1, delta=0.02)

    def test_a_process_that_takes_the_counters_over_counts_no_others_kernels(self):
        self.start(self.program, "launch_and_wait*100000000", GPUPROF_MODE="off")
        turn = ["launch", "wait", "await_counters", "launch", "sleep", "stop_counting", "flush"]
        endings = ["shut_down", "sigkill", "wait"] * 3
        with ThreadPoolExecutor(len(endings)) as pool:
            results = pool.map(
                lambda ending: self.call(self.program, *turn, ending, status=None, GPUPROF_MODE="off"),
                endings,
            )
        self.assertEqual([each.stdout for each in results], [f"counted {1024 * 256 // 32} warps\n"] * 9)

    def test_nor_does_one_whose_first_request_alone_is_refused(self):
        self.call("gcc", "-shared", "-fPIC", PROGRAMS / "refuses_counters_once.c", "-o", "refuses.so")
        self.start(self.program, "launch_and_wait*100000000", GPUPROF_MODE="off")
        variables = {"GPUPROF_MODE": "off", "LD_PRELOAD": self.folder / "refuses.so"}
        refused = self.call(self.program, "launch", "start_counting", **variables)
        self.assertIn("PAPI failed", refused.stdout)
        result = self.call(
            self.program, "launch", "wait", "await_counters", "launch", "sleep", "stop_counting", **variables
        )
        self.assertEqual(result.stdout, f"counted {1024 * 256 // 32} warps\n")

    @needs("ncu")
    def test_a_program_runs_to_its_end_while_another_tool_has_the_counters(self):
        options = ["--clock-control", "none", "--metrics", "sm__warps_launched.sum", "--log-file", "ncu.log"]
        ncu = self.start("ncu", *options, self.program, "launch", "wait", "sleep*40", GPUPROF_MODE="off")
        # Its program would outlive a kill, and keep the counters.
        self.addCleanup(ncu.wait)
        log = self.folder / "ncu.log"
        self.wait_until(lambda: log.exists() and "1 pass" in log.read_text())
        trace = self.steps("launch*3", GPUPROF_METRICS="pcsampling")
        self.assertEqual(len(trace.kernels), 3)
        self.assertIn("another process holds them", self.result.stderr)

    def test_every_group_is_counted_in_turns(self):
        counts = counts_of(self.steps("launch*20", GPUPROF_METRICS="all"))
        seen = {name: value for each in counts for name, value in each.items()}
        self.assertEqual(seen["flops_fp32"], 2 * 1024 * 256 * 100)
        self.assertLessEqual({"dram_read_bytes", "bank_conflicts", "occupancy", "stall_wait"}, set(seen))

    def test_each_planted_fault_has_its_line_named_first(self):
        trace = self.record(BUILT / "planted", "faults", GPUPROF_METRICS="lines")
        branch, stride, conflict = (
            line_of(PLANTED, f"// planted {what}") for what in ("branch", "stride", "conflict")
        )
        self.assertEqual(lines_of(trace, "divergent")[branch]["divergent_branch_targets"], PLANTED_WARPS)
        load = lines_of(trace, "strided")[stride]
        self.assertEqual(
            (load["global_sectors"], load["ideal_global_sectors"]), (32 * PLANTED_WARPS, 4 * PLANTED_WARPS)
        )
        lines = lines_of(trace, "conflicting")
        self.assertEqual(
            lines[conflict]["shared_wavefronts"] - lines[conflict]["ideal_shared_wavefronts"],
            31 * PLANTED_WARPS,
        )
        self.assertEqual(lines[line_of(PLANTED, "// barrier")]["barriers"], PLANTED_WARPS)
        self.assertEqual(
            [self.first_named(name) for name in ("divergent", "strided", "conflicting")],
            [branch, stride, conflict],
        )

    def test_a_planted_stall_has_its_line_and_reason(self):
        trace = self.record(BUILT / "planted", "stall", 10, GPUPROF_METRICS="pcsampling")
        stall = line_of(PLANTED, "// planted stall")
        reasons = lines_of(trace, "chasing")[stall]
        self.assertEqual(max(reasons, key=reasons.get), "stall_long_scoreboard")
        self.assertEqual(self.first_named("chasing"), stall)

    def test_the_named_tracks_follow_a_copy(self):
        trace = self.record(BUILT / "planted", "copy", 200, GPUPROF_SAMPLE="sm,dram,l2,tensor")
        start, end = trace.kernels[20].start, trace.kernels[-20].end
        during = {
            name: [value for time, value in track if start < time < end]
            for name, track in tracks_of(trace).items()
        }
        read = during["DRAM read throughput"]
        self.assertAlmostEqual(
            sum(read) / len(read) / (161 * COPIED_BYTES * 1e9 / (end - start)), 1, delta=0.05
        )
        self.assertGreater(min(during["SM activity"]), 80)
        self.assertEqual(set(during["Tensor core activity"]), {0})


main()
