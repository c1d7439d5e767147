"""`gpuprof calibrate` against what the driver says of the GPU, and what holds for every GPU."""

import json
import unittest

from harness import Case, attribute, has_gpu, main

CLOCK_KHZ, MULTIPROCESSORS, MEMORY_CLOCK_KHZ, BUS_BITS, MAJOR_VERSION = 13, 16, 36, 37, 75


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
        # Each halving of the inputs' width doubles the rate.
        rates = [machine[f"tensor_{name}_ops_per_cycle"] for name in ("tf32", "bf16", "int8")]
        if attribute(MAJOR_VERSION) in (8, 9):
            self.assertAlmostEqual(rates[1] / rates[0], 2, delta=0.2)
            self.assertAlmostEqual(rates[2] / rates[1], 2, delta=0.2)
        if attribute(MAJOR_VERSION) == 9:
            self.assertTrue(0.8 <= rates[1] / 4096 <= 1.02, rates)
        latencies = [
            machine[f"{level}_latency_cycles"] for level in ("instruction", "special", "l1", "l2", "dram")
        ]
        self.assertEqual(latencies, sorted(latencies))


main()
