"""`gpuprof calibrate` against what the driver says of the GPU, and what holds for every GPU."""

import json
import unittest

from harness import Case, attribute, has_gpu, main

CLOCK_KHZ, MULTIPROCESSORS, MEMORY_CLOCK_KHZ, BUS_BITS = 13, 16, 36, 37


@unittest.skipUnless(has_gpu(), "no GPU")
class OnGpu(Case):
    def test_the_figures_are_near_the_peaks_and_below_them(self):
        machine = json.loads(self.call("gpuprof", "calibrate", "-o", "machine.json").stdout)
        dram = 2e3 * attribute(MEMORY_CLOCK_KHZ) * attribute(BUS_BITS) / 8 / 1e9
        l1 = 128 * attribute(MULTIPROCESSORS) * machine["clock_ghz"]
        for field, peak, least in (
            ("clock_ghz", attribute(CLOCK_KHZ) / 1e6, 0.7),
            ("dram_read_gb_per_s", dram, 0.7),
            ("dram_copy_gb_per_s", dram, 0.7),
            ("shared_gb_per_s", l1, 0.45),
            ("issue_per_cycle", 4, 0.7),
            ("special_per_cycle", 0.5, 0.9),
        ):
            with self.subTest(field):
                self.assertTrue(least <= machine[field] / peak <= 1.02, (machine[field], peak))
        latencies = [
            machine[f"{level}_latency_cycles"] for level in ("instruction", "special", "l1", "l2", "dram")
        ]
        self.assertEqual(latencies, sorted(latencies))


main()
