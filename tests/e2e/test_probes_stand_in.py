"""Self-timed kernels on the stand-in for CUDA."""

import re

from harness import BUILD, BUILT, main
from probe_cases import ProbeCases
from traces import CUDA_START_UP, TracingCase


class OnStandIn(ProbeCases, TracingCase):
    program = BUILT / "probed_stand_in"
    variables = {"LD_LIBRARY_PATH": BUILD / "tests" / "stand_in"}

    def test_load_waves_and_tail_follow_from_four_multiprocessors(self):
        self.scene("blocks")
        tables = self.tables()
        # One block of 10 ms, and nine of 1 ms on the other three. Then five of 1 ms on four.
        expected = [
            (2.5, 0.010, 0.7, 0.525, [1, 0.3, 0.3, 0.3]),
            (1.25, 0.002, 0.5, 0.375, [1, 0.5, 0.5, 0.5]),
        ]
        for row, (waves, span, tail, idle, busy) in zip(tables["blocks"], expected, strict=True):
            self.assertEqual(row["waves"], waves)
            self.assertAlmostEqual(row["span_s"], span, delta=2e-5)
            self.assertAlmostEqual(row["tail"], tail, delta=0.01)
            self.assertAlmostEqual(row["idle_in_tail"], idle, delta=0.01)
            loads = [load for load in tables["multiprocessors"] if load["kernel"] == row["kernel"]]
            for load, share in zip(loads, busy, strict=True):
                self.assertAlmostEqual(load["busy"], share, delta=0.01)
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r"10 +2\.50 +(29|30)\.\d% .*spin<1>"
        )
        self.assertIn("Fill the last wave", self.call("gpuprof", "advise", self.output, "--above", 0).stdout)

    def test_start_up_lies_inside_the_first_call(self):
        trace = self.scene("streams", STAND_IN_START_UP=200)
        (start_up,) = (visit for visit in trace.named(CUDA_START_UP) if visit.end - visit.start > 200e6)
        self.assertRegex(start_up.path[-2], "^cuda")

    def test_the_clock_is_read_on_a_gpu_that_answers_only_in_its_turn(self):
        self.assertEqual(len(self.scene("threads", STAND_IN_SHARED=1).kernels), 2000)

    def test_a_failing_driver_is_named_and_the_program_goes_on(self):
        for function, scene, words in [
            ("cuMemAlloc", "streams", "cuMemAlloc failed"),
            ("cuMemcpyDtoHAsync", "blocks", "stamps were not read, as cuMemcpyDtoHAsync failed"),
            ("cuFuncGetName", "routes", "cuFuncGetName failed"),
            ("cuGraphClone", "graphs", "graphs that could not be given probes: 6"),
            ("gpuprof_move", "graphs", "cuLaunchKernelEx failed with CUDA_ERROR_UNKNOWN): 6"),
        ]:
            with self.subTest(function):
                trace = self.scene(scene, gaps=True, STAND_IN_FAIL=function)
                self.assertIn(words, trace.gaps)
                self.assertEqual(trace.kernels, [])

    def test_launches_of_a_graph_that_fail_to_be_timed_keep_none_of_the_ring(self):
        trace = self.scene("overflow", gaps=True, STAND_IN_FAIL="gpuprof_move")
        # The ring holds 33 of them.
        self.assertGreater(int(re.search(r"cuLaunchKernelEx.*: (\d+)", trace.gaps)[1]), 33)

    def test_a_grid_that_would_no_longer_run_all_at_once_keeps_its_own_kernel(self):
        trace = self.scene("sizes", gaps=True, STAND_IN_GREEDY=1)
        self.assertEqual([kernel.parameters["blocks per grid"] for kernel in trace.kernels], [4, 9, 4, 9])
        self.assertIn("fit the GPU only without probes: 2", trace.gaps)
        self.assertIn("ran without probes or were disabled: 2", trace.gaps)

    def test_a_kernel_that_was_loaded_ahead_does_not_wait_for_its_twin(self):
        self.assertEqual(len(self.scene("preloaded", STAND_IN_NO_WAITING=1).kernels), 2)

    def test_cupti_is_back_when_it_or_a_counter_is_asked_for(self):
        for asked in (
            {"GPUPROF_KERNEL_TIMER": "cupti"},
            {"GPUPROF_METRICS": "roofline"},
            {"GPUPROF_SAMPLE": "power"},
        ):
            with self.subTest(asked):
                trace = self.scene("unprobed", gaps=True, GPUPROF_CUPTI="/no/cupti", **asked)
                self.assertIn("/no/cupti", trace.gaps)
                self.assertEqual(trace.kernels, [])

    def test_probes_need_no_cupti(self):
        self.assertEqual(len(self.scene("blocks", GPUPROF_CUPTI="/no/cupti").kernels), 10)

    def test_with_recording_off_the_program_runs_and_leaves_nothing(self):
        self.call(self.program, "graphs", GPUPROF_MODE="off", **self.variables)
        self.assertEqual(list(self.folder.iterdir()), [])


main()
