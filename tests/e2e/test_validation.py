"""The model and the advice against what GPUs did, as bench/validate.py judges their recordings."""

import json
import re
import sys

from harness import SOURCE, Case, main


class RecordedCase(Case):
    def unpack(self, name):
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / f"{name}.tar.xz")
        self.recordings = self.folder / name

    def gains(self, program):
        runs = sorted(path for path in (self.recordings / program).iterdir() if path.is_dir())
        advice = json.loads(self.call("gpuprof", "advise", *runs, "--format", "json").stdout)
        return {row["rule"]: row["gain"] for row in advice["findings"]}

    def judged(self, *parts):
        return self.call(
            sys.executable, "-B", SOURCE / "bench" / "validate.py", "judge", self.recordings, *parts
        ).stdout

    def assert_model_meets_its_targets(self):
        kernels, table = re.search(r"(?s)(\d+) held_out kernels(.*)", self.judged("model")).groups()
        geometric, arithmetic = map(float, re.findall(r"mean +([\d.]+)%", table))
        self.assertGreaterEqual(int(kernels), 20)
        self.assertLessEqual(geometric, 13.3)
        self.assertLessEqual(arithmetic, 20)


class OnAnH100(RecordedCase):
    """Its DRAM is slower, so the same kernels come nearer to its peak."""

    def setUp(self):
        super().setUp()
        self.unpack("h100_advice")

    def test_scalar_loads_are_told_of_the_gain_of_vector_loads(self):
        before, after = (
            float((self.recordings / "reduction" / step / "untraced-seconds").read_text()) for step in "45"
        )
        [(rule, gain)] = self.gains("reduction/4").items()
        self.assertEqual(rule, "memory-latency")
        self.assertAlmostEqual(1 / (1 - gain) / (before / after), 1, delta=0.15)
        self.assertEqual(self.gains("reduction/5"), {})

    def test_the_low_occupancy_of_short_threads_is_not_blamed_on_the_block(self):
        self.assertEqual(list(self.gains("short-threads/before")), ["short-threads"])


class OnAnH200(RecordedCase):
    """The first release recorded these, so they lack the code and some of the counts."""

    def setUp(self):
        super().setUp()
        self.unpack("validation")

    def test_the_model_meets_its_targets_on_kernels_that_it_was_not_fitted_to(self):
        self.assert_model_meets_its_targets()

    def test_the_model_foresees_what_coalescing_gains(self):
        speed_ups = re.search(r"foreseen ([\d.]+), measured ([\d.]+)", self.judged("uncoalesced-access"))
        foreseen, measured = map(float, speed_ups.groups())
        # Each of the two predictions may be 15% off.
        self.assertAlmostEqual(foreseen / measured, 1, delta=0.3)

    def test_planted_faults_rank_first_go_with_their_fix_and_are_well_estimated(self):
        summary = re.search(
            r"Of (\d+): first (\d+), gone (\d+); the median error is ([\d.]+)%", self.judged()
        )
        pairs, first, gone, error = map(float, summary.groups())
        self.assertGreaterEqual(pairs, 15)
        self.assertGreaterEqual(first, 0.9 * pairs)
        self.assertEqual(gone, pairs)
        self.assertLessEqual(error, 15)

    def test_tuned_code_gets_no_large_finding(self):
        rows = re.findall(r"(?m)^(\w+) +(?:none|\S+ ([\d.]+)%)$", self.judged("tuned"))
        self.assertEqual([name for name, _ in rows], ["copy", "cub", "cublas"])
        self.assertLessEqual(max(float(gain or 0) for _, gain in rows), 10)

    def test_the_installation_has_the_machine_file_of_an_h200(self):
        runs = self.recordings / "model" / "plain", self.recordings / "model" / "counted"
        self.assertIn("Kernels on NVIDIA H200", self.call("gpuprof", "model", *runs).stdout)


class WithTheCode(RecordedCase):
    def setUp(self):
        super().setUp()
        self.unpack("with_code")

    def test_the_model_meets_its_targets_on_kernels_that_it_was_not_fitted_to(self):
        self.assert_model_meets_its_targets()

    def test_planted_faults_rank_first_and_are_well_estimated(self):
        summary = re.search(
            r"Of (\d+) kernels: first (\d+); the median error is ([\d.]+)%", self.judged("kernels")
        )
        kernels, first, error = map(float, summary.groups())
        self.assertEqual((kernels, first), (15, 15))
        self.assertLessEqual(error, 15)

    def test_steps_of_the_studies_are_told_of_the_change_that_follows(self):
        for step, rule in {
            "reduction/1": "contended-atomics",
            "reduction/2": "integer-division",
            "reduction/3": "contended-atomics",
            "reduction/4": "memory-latency",
            "nbody/1": "small-grid",
            "nbody/3": "mixed-precision",
        }.items():
            with self.subTest(step):
                gains = self.gains(step)
                self.assertEqual(gains[rule], max(gains.values()))

    def test_tuned_kernels_get_no_finding(self):
        self.assertEqual((self.gains("reduction/cub"), self.gains("nbody/4")), ({}, {}))

    def test_probes_find_the_doubles_of_the_third_step_too(self):
        self.assertEqual(list(self.gains("probed")), ["mixed-precision"])


main()
