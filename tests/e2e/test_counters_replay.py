"""Counters on kernels, over time and by line, on the recording of a GPU and with injected faults."""

import signal

from counter_cases import ONE_PASS, WARPS, CounterCases, counts_of, lines_of, tracks_of
from harness import BUILT, NVCC, main, needs, on_replay
from profile_cases import ProfileCase
from traces import TracingCase

NOT_PERMITTED = 35
BUSY = 26
KERNEL = """__device__ float values[256];
__global__ void fma_kernel() {
  values[threadIdx.x] += 1;
  __syncthreads();
  values[255 - threadIdx.x] *= 2; // </b> \x1b[31m
}
"""


class Replayed(CounterCases, ProfileCase, TracingCase):
    program = BUILT / "steps_replay"
    variables = staticmethod(on_replay)

    def steps(self, *steps, **options):
        return self.record(self.program, *steps, **on_replay(), **options)

    def cubin(self, *flags):
        self.write("kernel.cu", KERNEL)
        self.call(NVCC, "-cubin", *flags, "kernel.cu")
        return self.folder / "kernel.cubin"

    def test_without_the_counters_the_trace_is_whole_and_has_no_zeros(self):
        for function, code, metrics, words in (
            ("cuptiProfilerInitialize", NOT_PERMITTED, ONE_PASS, "NVreg_RestrictProfilingToAdminUsers"),
            ("cuptiRangeProfilerStart", BUSY, ONE_PASS, "another process holds them"),
            ("reservation_for_context", BUSY, ONE_PASS, "another process holds them"),
            ("cuptiProfilerGetCounterAvailability", BUSY, "pcsampling", "another process holds them"),
            ("cuptiRangeProfilerDecodeData", 999, ONE_PASS, "cuptiRangeProfilerDecodeData failed"),
            ("cuptiSassMetricsSetConfig", NOT_PERMITTED, "lines", "no counters"),
            ("cuptiPCSamplingEnable", NOT_PERMITTED, "pcsampling", "no counters"),
        ):
            with self.subTest(function):
                trace = self.steps("launch*3", GPUPROF_METRICS=metrics, REPLAY_FAIL=f"{function}={code}")
                self.assertEqual(counts_of(trace), [{}] * 3)
                self.assertEqual(self.result.stderr.count(words), 1, self.result.stderr)

    def test_a_missing_sensor_or_sampler_costs_only_its_tracks(self):
        for function, absent in (
            ("nvmlDeviceGetClockInfo", "SM clock"),
            ("cuptiPmSamplingEnable", "warps_launched"),
        ):
            trace = self.steps(
                "launch", "sleep*3", GPUPROF_SAMPLE="clocks,power,warps_launched", REPLAY_FAIL=f"{function}=3"
            )
            self.assertEqual({"SM clock", "warps_launched", "GPU power"} - set(tracks_of(trace)), {absent})
            self.assertIn("not sampled", self.result.stderr)

    def test_power_is_the_instant_reading_where_there_is_one(self):
        for variables, watts in (({}, 100), ({"REPLAY_FAIL": "nvmlDeviceGetFieldValues=3"}, 60)):
            trace = self.steps("launch", "sleep*3", GPUPROF_SAMPLE="power", **variables)
            self.assertEqual([value for _, value in tracks_of(trace)["GPU power"]], [watts])

    def test_samples_are_triggered_as_the_architecture_allows(self):
        for capability, trigger in ((75, "clocked"), (80, "clocked"), (86, "timed"), (90, "timed")):
            with self.subTest(capability):
                trace = self.steps(
                    "launch",
                    "sleep*3",
                    GPUPROF_SAMPLE="warps_launched,2ms",
                    REPLAY_CAPABILITY=capability,
                    REPLAY_TELL_PERIOD=1,
                )
                self.assertIn("warps_launched", tracks_of(trace))
                self.assertEqual(self.result.stdout, f"{trigger} 2000000\n")

    def test_all_256_events_are_kept(self):
        expected = {
            f"{name}:device={'0' * zeros}": count
            for name, count in (("warps_launched", WARPS), ("sm__ctas_launched", 1024))
            for zeros in range(1, 129)
        }
        metrics = ",".join("cuda:::" + name for name in expected)
        self.assertEqual(counts_of(self.steps("launch*2", GPUPROF_METRICS=metrics)), [expected] * 2)
        self.assertEqual({row["counter"]: row["mean"] for row in self.table("kernel_counters")}, expected)

    def test_a_kill_keeps_counts_that_are_a_second_old(self):
        trace = self.steps(
            "launch*2", "sleep*15", "sigkill", status=-signal.SIGKILL, gaps=True, GPUPROF_METRICS=ONE_PASS
        )
        self.assertEqual([counts["warps_launched"] for counts in counts_of(trace)], [WARPS] * 2)

    def test_a_counted_kernel_that_hangs_does_not_stop_the_saving(self):
        steps = "launch", "sleep*10", "phase", "sleep*10", "sigkill"
        trace = self.steps(
            *steps,
            status=-signal.SIGKILL,
            gaps=True,
            GPUPROF_METRICS="pcsampling",
            REPLAY_RECORDS="unfinished",
        )
        self.assertEqual(len(trace.named("resting")), 1)

    def test_records_are_not_flushed_while_cupti_patches_kernels_and_modules(self):
        trace = self.steps(
            "launch*2", "sleep*5", GPUPROF_METRICS="lines", REPLAY_CUBIN=self.cubin(), REPLAY_SLOW_PATCHING=1
        )
        self.assertEqual(lines_of(trace, "fma_kernel")[None]["barriers"], 2 * WARPS)

    def test_each_gpu_is_counted(self):
        trace = self.steps("launch", "second_gpu", "launch*2", REPLAY_DEVICES=2, GPUPROF_METRICS=ONE_PASS)
        self.assertEqual([counts["warps_launched"] for counts in counts_of(trace)], [WARPS] * 3)

    def test_instructions_are_summed_by_line_for_the_selected_launches(self):
        for architecture in ("sm_75", "sm_90"):
            cubin = self.cubin("-lineinfo", f"-arch={architecture}")
            trace = self.steps("launch*5", GPUPROF_METRICS="lines", GPUPROF_KERNELS="2-3", REPLAY_CUBIN=cubin)
            lines = lines_of(trace, "fma_kernel")
            self.assertEqual(
                {key: line["barriers"] for key, line in lines.items() if line["barriers"]},
                {("kernel.cu", 4): 2 * WARPS},
            )
            self.assertEqual(sum(line["executions"] for line in lines.values()), 64 * 2 * WARPS)
        report = self.call("gpuprof", "report", "--kernel", "fma_kernel", self.output).stdout
        self.assertRegex(report, rf"{2 * WARPS} +4 +__syncthreads\(\);")
        self.assertNotIn("\x1b", report)
        self.assertIn(
            "fma_kernel", self.call("gpuprof", "report", "--kernel", "fma", self.output, status=1).stderr
        )

    def test_stall_reasons_by_line_in_a_trace_and_in_a_profile(self):
        variables = {"GPUPROF_METRICS": "pcsampling", "REPLAY_CUBIN": self.cubin("-lineinfo")}
        lines = lines_of(self.steps("launch*3", **variables), "fma_kernel")
        self.assertEqual(lines["kernel.cu", 4], {"stall_wait": 3})
        from_trace = self.table("lines")
        self.profile(self.program, "launch*3", **on_replay(), **variables)
        self.assertEqual(self.table("lines"), from_trace)

    def test_launches_after_the_sampled_ones_are_still_traced(self):
        variables = {"GPUPROF_METRICS": "pcsampling", "REPLAY_CUBIN": self.cubin("-lineinfo")}
        trace = self.steps("launch*40", GPUPROF_KERNELS="1", **variables)
        self.assertEqual(lines_of(trace, "fma_kernel")["kernel.cu", 4], {"stall_wait": 1})
        self.assertEqual([row["calls"] for row in self.table("kernels")], [40])

    def test_without_line_information_the_kernel_still_has_its_totals(self):
        trace = self.steps("launch", GPUPROF_METRICS="lines", REPLAY_CUBIN=self.cubin())
        self.assertEqual(lines_of(trace, "fma_kernel")[None]["barriers"], WARPS)
        self.assertIn("-lineinfo", self.call("gpuprof", "report", "--kernel", "*", self.output).stdout)

    @needs("vite", "xvfb-run")
    def test_vite_opens_a_trace_with_every_kind_of_metric(self):
        self.steps("allocate", "launch*3", "sleep", "free", GPUPROF_METRICS=ONE_PASS, GPUPROF_SAMPLE="power")
        self.call("xvfb-run", "-a", "vite", "-f", self.output / "traces.otf2", "-e", "picture.svg")
        self.assertIn("CUDA[0:7]", (self.folder / "picture.svg").read_text())


main()
