"""Self-timed kernels on a GPU."""

import os
import statistics
import unittest

from harness import BUILT, attribute, has_gpu, main, needs
from probe_cases import ProbeCases, number_of
from traces import CUDA_START_UP, TracingCase

COMPUTE_CAPABILITY = 75


@unittest.skipUnless(has_gpu(), "no GPU")
class OnGpu(ProbeCases, TracingCase):
    program = BUILT / "probed_gpu"
    variables = {}

    def test_results_are_the_same_bits_and_durations_are_cuptis(self):
        outputs, medians = [], []
        for timer in "probes", "cupti":
            kernels = self.scene("results", GPUPROF_KERNEL_TIMER=timer).kernels
            self.assertEqual(len(kernels), 20)
            outputs.append(self.result.stdout)
            medians.append(statistics.median(kernel.end - kernel.start for kernel in kernels))
        self.assertTrue(outputs[0] == outputs[1])
        self.assertAlmostEqual(*medians, delta=max(1500, 0.02 * medians[1]))

    def test_start_up_has_its_own_region(self):
        self.assertGreater(self.scene("streams").own_times[CUDA_START_UP], 20e6)

    def test_clusters_and_early_starts_keep_their_times(self):
        if attribute(COMPUTE_CAPABILITY) < 9:
            self.skipTest("the GPU is older than Hopper")
        kernels = self.scene("hopper").kernels
        self.assertEqual(sorted(map(number_of, kernels)), [1, 1, 1, 2, 2, 2])
        for kernel in kernels:
            self.assert_lasts(kernel, number_of(kernel))

    def test_a_shared_library_that_is_compiled_in_parts_is_timed_with_its_program(self):
        libraries = ":".join(filter(None, (str(BUILT), os.environ.get("LD_LIBRARY_PATH"))))
        trace = self.record(BUILT / "probed_parts", LD_LIBRARY_PATH=libraries, GPUPROF_CUPTI="/no/cupti")
        self.assertEqual(self.result.stdout, f"{7 * 3 * 3}\n")
        self.assertEqual(
            [(kernel.name, kernel.parameters["blocks per grid"]) for kernel in trace.kernels],
            [("in_program()", 5), ("in_library()", 3), ("in_library()", 3)],
        )

    def test_counters_bring_cupti_back_which_also_sees_kernels_without_probes(self):
        trace = self.scene("unprobed", GPUPROF_METRICS="smsp__inst_executed.sum")
        self.assertEqual(sum("without_probes" in kernel.name for kernel in trace.kernels), 2)
        counted = [kernel.counts["smsp__inst_executed.sum"] > 0 for kernel in trace.kernels]
        self.assertEqual(counted, [True] * 3)

    @needs("compute-sanitizer")
    def test_compute_sanitizer_finds_nothing(self):
        for scene in "streams", "graphs", "blocks":
            trace = self.record("compute-sanitizer", "--error-exitcode", "1", self.program, scene)
            self.assertGreater(len(trace.kernels), 0)


main()
