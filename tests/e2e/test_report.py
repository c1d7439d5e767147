"""`gpuprof report`, against sums that python3-otf2's reading of the same trace gives."""

import re
from collections import Counter, defaultdict

import otf2
from harness import BUILT, main, needs, on_replay, sample_trace
from traces import TracingCase

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def call_paths(report):
    """Each path's total seconds, own seconds and calls."""
    section = report.split("\nCall paths")[1].split("\n\n")[0]
    rows, stack = {}, []
    for total, unit, own, own_unit, calls, indent, label in re.findall(
        r"^ +([\d.]+) (\w+) +([\d.]+) (\w+) +(\d+)(?: +[\d-]+(?=  ))*  ( *)(.*)$", section, re.M
    ):
        stack[len(indent) // 2 :] = [label.split("  ")[0]]
        rows[tuple(stack)] = (float(total) * UNITS[unit], float(own) * UNITS[own_unit], int(calls))
    return rows


def host_paths(anchor):
    totals, inside, calls, stacks = Counter(), Counter(), Counter(), defaultdict(list)
    with otf2.reader.open(str(anchor)) as reader:
        for location, event in reader.events:
            stack = stacks[location]
            if location.type == otf2.LocationType.CPU_THREAD and isinstance(event, otf2.events.Enter):
                stack.append(event)
            elif location.type == otf2.LocationType.CPU_THREAD and isinstance(event, otf2.events.Leave):
                path = tuple(enter.region.name for enter in stack)
                seconds = (event.time - stack.pop().time) / reader.timer_resolution
                totals[path] += seconds
                inside[path[:-1]] += seconds
                calls[path] += 1
    return {path: (totals[path], totals[path] - inside[path], calls[path]) for path in totals}


class Report(TracingCase):
    def assert_agrees(self, folder):
        printed = call_paths(self.call("gpuprof", "report", folder, "--all").stdout)
        expected = host_paths(folder / "traces.otf2")
        self.assertEqual({path for path in printed if not path[-1].startswith("[GPU]")}, set(expected))
        for path, (total, own, calls) in expected.items():
            self.assertAlmostEqual(printed[path][0], total, delta=total / 190 + 1e-9)
            self.assertAlmostEqual(printed[path][1], own, delta=own / 190 + 1e-9)
            self.assertEqual(printed[path][2], calls)
        return printed

    def test_our_own_trace(self):
        trace = self.record(
            BUILT / "steps_replay", "launch*3", "helper*2", "thread", "copy_in", **on_replay()
        )
        printed = self.assert_agrees(self.output)
        expected = Counter(
            (*trace.launches[k.attributes["correlation id"]].path, "[GPU] fma_kernel()")
            for k in trace.kernels
        )
        self.assertEqual(
            {path: row[2] for path, row in printed.items() if "fma_kernel" in path[-1]}, expected
        )

    def test_score_ps_mpi_trace(self):
        self.assert_agrees(sample_trace("scorep-mpi-papi"))

    def test_score_ps_kernels_lie_under_their_launches_and_are_sorted_by_time(self):
        printed = self.assert_agrees(sample_trace("scorep-gpu"))
        kernel = "heavy_kernel(float*, float const*)"
        self.assertIn(("main", f"__device_stub__{kernel}", "hipLaunchKernel", f"[GPU] {kernel}"), printed)
        report = self.call("gpuprof", "report", sample_trace("scorep-gpu"), "--all").stdout
        self.assertRegex(report.split("Kernels by time")[1], r"heavy_kernel.*\n.*light_kernel")

    def test_names_cannot_drive_the_terminal_and_deep_paths_stay_narrow(self):
        with otf2.writer.open(str(self.folder / "run"), timer_resolution=1000) as archive:
            group = archive.definitions.location_group(
                "p", system_tree_parent=archive.definitions.system_tree_node("n")
            )
            writer = archive.event_writer("t", group=group)
            region = archive.definitions.region("a\x1b[2J\nb")
            for time in range(20_000):
                (writer.enter if time < 10_000 else writer.leave)(time, region)
        report = self.call("gpuprof", "report", "run", "--table", "call_tree").stdout
        self.assertNotIn("\x1b", report)
        lines = report.split("Flat profile")[0].split("\n")
        self.assertEqual(sum("[2J" in line and line.endswith("b") for line in lines), 10_000)
        self.assertLess(max(map(len, lines)), 130)

    def test_output_goes_to_a_file_or_fails_with_its_name(self):
        self.record(BUILT / "host_gcc", "nested", status=5)
        self.assertEqual(
            self.call("gpuprof", "report", self.output, "--format", "text", "-o", "a b.txt", "--all").stdout,
            "",
        )
        self.assertEqual(
            (self.folder / "a b.txt").read_text(), self.call("gpuprof", "report", self.output, "--all").stdout
        )
        for path in ("no/such/file", "/dev/full"):
            self.assertIn(path, self.call("gpuprof", "report", self.output, "-o", path, status=1).stderr)

    @needs("otf2-print", "vite", "xvfb-run")
    def test_other_readers_open_our_trace(self):
        self.record(BUILT / "steps_replay", "launch*3", "thread", "copy_in", "memset", **on_replay())
        self.assertEqual(
            self.call("otf2-print", "--silent", "-Werror", self.output / "traces.otf2").stderr, ""
        )
        self.call("xvfb-run", "-a", "vite", "-f", self.output / "traces.otf2", "-e", "picture.svg")
        picture = (self.folder / "picture.svg").read_text()
        self.assertIn("Master thread", picture)
        self.assertIn("CUDA[0:7]", picture)


main()
