"""Self-timed kernels on a GPU."""

import statistics
import unittest

from harness import BUILT, attribute, has_gpu, main, needs
from probe_cases import ProbeCases, number_of
from traces import TracingCase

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

    def test_clusters_and_early_starts_keep_their_times(self):
        if attribute(COMPUTE_CAPABILITY) < 9:
            self.skipTest("the GPU is older than Hopper")
        kernels = self.scene("hopper").kernels
        self.assertEqual(sorted(map(number_of, kernels)), [1, 1, 1, 2, 2, 2])
        for kernel in kernels:
            self.assert_lasts(kernel, number_of(kernel))

    @needs("compute-sanitizer")
    def test_compute_sanitizer_finds_nothing(self):
        for scene in "streams", "graphs", "blocks":
            trace = self.record("compute-sanitizer", "--error-exitcode", "1", self.program, scene)
            self.assertGreater(len(trace.kernels), 0)


main()
