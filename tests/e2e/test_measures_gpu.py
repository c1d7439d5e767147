"""Waits, delays, idle time and overlap of a program that was built to have known ones."""

import json
import unittest

from harness import BUILT, Case, has_gpu, main

TOLERANCE_MS = 5

# The scene, a part of the region's name, the field, and its milliseconds.
EXPECTED = [
    ("waits_for_the_rest", "spin<0>", "inclusive_s", 100),
    ("waits_for_the_rest", "spin<0>", "launch_delay_s", 0),
    ("waits_for_the_rest", "spin<0>", "host_waited_s", 100 - 40),
    ("waits_for_the_rest", "spin<0>", "notice_delay_s", 0),
    ("waits_for_the_rest", "compute", "gpu_idle_s", 0),
    ("notices_late", "spin<1>", "host_waited_s", 0),
    ("notices_late", "spin<1>", "notice_delay_s", 100 - 30),
    ("notices_late", "compute", "gpu_idle_s", 100 - 30),
    ("queues_behind_an_event", "spin<2>", "host_waited_s", 80),
    ("queues_behind_an_event", "spin<2>", "notice_delay_s", 0),
    ("queues_behind_an_event", "spin<3>", "launch_delay_s", 80),
    ("queues_behind_an_event", "spin<3>", "host_waited_s", 50 - 20),
    ("blocks_in_a_copy", "spin<4>", "host_waited_s", 60),
    ("blocks_in_a_copy", "spin<4>", "notice_delay_s", 0),
    ("blocks_in_a_copy", "copy device to host", "launch_delay_s", 60),
    ("starves_the_gpu", "compute", "gpu_idle_s", 90),
]
OVERLAPS = {"hides_a_copy": 1, "exposes_a_copy": 0}


@unittest.skipUnless(has_gpu(), "no GPU")
class Measures(Case):
    def assert_known_answers(self, mode):
        self.call(BUILT / "measures", GPUPROF_OUTPUT="run", GPUPROF_MODE=mode)
        paths = json.loads(self.call("gpuprof", "report", "run", "--format", "json").stdout)["paths"]
        report = self.call("gpuprof", "report", "run", "--all").stdout

        def row(scene, name):
            rows = [each for each in paths if scene in each["path"] and name in each["name"]]
            rows = [each for each in rows if each["on_gpu"] or name == "compute"]
            self.assertEqual([each["calls"] for each in rows], [1], f"{name} in {scene}\n{report}")
            return rows[0]

        figures = []
        for scene, name, field, expected in EXPECTED:
            seconds = row(scene, name)[field]
            found = float("nan") if seconds is None else 1000 * seconds
            figures.append((f"{scene}, {name}, {field} in ms", found, expected, TOLERANCE_MS))
        for scene, expected in OVERLAPS.items():
            copy = row(scene, "copy host to device")
            figures.append((f"{scene}, overlap", copy["overlapped_s"] / copy["inclusive_s"], expected, 0.02))
        for what, found, expected, _ in figures:
            print(f"# {mode}: {what}: {found:.3f}, expected {expected}")
        wrong = [figure for figure in figures if not abs(figure[1] - figure[2]) <= figure[3]]
        self.assertEqual(wrong, [], report)

    def test_a_trace(self):
        self.assert_known_answers("trace")

    def test_a_profile(self):
        self.assert_known_answers("profile")


main()
