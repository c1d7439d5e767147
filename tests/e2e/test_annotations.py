"""gpuprof.h, NVTX, pauses and windows, threads, libraries and CPU events."""

import re
import unittest
from collections import Counter
from pathlib import Path

import otf2
from harness import BUILT, LIBDIR, NVCC, SANITIZE, UNDER_TSAN, main, needs
from traces import TracingCase

C_PROGRAM = """#include <gpuprof.h>
int main(void) {
  gpuprof_region_begin("in C"); gpuprof_counter("n", 2); gpuprof_region_end("in C");
  return 0;
}
"""
PAYLOAD_PROGRAM = """#include <nvtx3/nvToolsExtPayload.h>
int main(void) {
  nvtxRangePushA("outer");
  nvtxRangePushA("inner"); nvtxRangePopPayload(0, 0, 0);
  nvtxRangePushPayload(0, 0, 0); nvtxRangePop();
  nvtxMarkA("after"); nvtxRangePop();
  return 0;
}
"""
FORTRAN_PROGRAM = """program p
#include "gpuprof.h"
  character(len=20) :: padded = 'solve'
  call gpuprof_metadata('language', 'Fortran  ')
  call gpuprof_phase_begin('step')
  call gpuprof_region_begin(padded)
  call gpuprof_counter('residual', 0.25d0)
  call gpuprof_region_end('solve')
  call gpuprof_phase_end('step')
  call gpuprof_pause()
  call gpuprof_region_begin('unseen')
  call gpuprof_resume()
end
"""


def below(trace, function):
    """The paths under a function of main's."""
    return {
        path[2:]: count for path, count in trace.paths.items() if path[:2] == ("main", function) and path[2:]
    }


def metadata(trace):
    return {each.name: each.value for each in trace.definitions.location_group_properties}


def faults_in(trace, name):
    faults = {(location, event.time): event.values[0] for location, event in trace.events("Metric")}
    return [
        faults[visit.location, visit.end] - faults[visit.location, visit.start] for visit in trace.named(name)
    ]


def counters(trace):
    return [(event.metric.members[0].name, event.values[0]) for _, event in trace.events("Metric")]


class Annotations(TracingCase):
    def annotated(self, *arguments, **options):
        return self.record(BUILT / "annotated", *arguments, **options)

    def test_regions_phases_counters_and_metadata(self):
        trace = self.annotated("regions")
        self.assertEqual(
            below(trace, "regions()"), {("step",): 3, ("step", "solve"): 3, ("step", "solve", "leaf()"): 3}
        )
        self.assertEqual(trace.named("step")[0].region.region_flags, otf2.RegionFlag.PHASE)
        self.assertEqual(trace.named("solve")[0].region.paradigm, otf2.Paradigm.USER)
        self.assertEqual(counters(trace), [("residual", 0.5), ("residual", 0.25), ("residual", 0.125)])
        self.assertEqual(metadata(trace), {"mesh": "fine <2>"})
        self.assertIn("had no begin: 1", trace.notes)
        self.assertIn("\nmesh = fine <2>\n", self.call("gpuprof", "report", self.output, "--all").stdout)

    def test_c_with_and_without_gpucc(self):
        self.write("app.c", C_PROGRAM)
        strict = ("-std=c89", "-pedantic", "-Wall", "-Wextra", "-Werror", "app.c")
        self.call("gcc", f"-I{LIBDIR}/../include", *strict)
        self.assertEqual(self.call("./a.out").stderr, "")
        self.call("gpucc", "gcc", *strict)
        trace = self.record("./a.out")
        self.assertEqual((set(trace.paths), counters(trace)), ({("main",), ("main", "in C")}, [("n", 2)]))

    @needs("gfortran")
    def test_fortran(self):
        self.write("app.F90", FORTRAN_PROGRAM)
        self.call("gpucc", "gfortran", "-Wall", "-Werror", "app.F90")
        trace = self.record("./a.out")
        self.assertEqual([visit.path[-2:] for visit in trace.named("solve")], [("step", "solve")])
        self.assertEqual((counters(trace), metadata(trace)), ([("residual", 0.25)], {"language": "Fortran"}))
        self.assertEqual(trace.named("unseen"), [])

    def test_a_region_that_wrappers_begin_and_end_is_not_split(self):
        trace = self.annotated("wrapped")
        paths = below(trace, "wrapped()")
        self.assertEqual(paths["wrapped", "leaf()"], 100)
        # A wrapper that the system interrupts is not quick enough.
        self.assertGreaterEqual(paths[("begin_wrapper(char const*)",)], 100)
        self.assertIn(len(trace.named("wrapped")) - 1, range(100, 110))

    def test_a_region_that_crosses_functions_is_split(self):
        trace = self.annotated("crossing")
        leaves = [visit.path[2:-1] for visit in trace.named("leaf")]
        self.assertEqual(leaves, [("begins_and_works()", "crossing"), ("crossing",), ("ends_and_works()",)])
        self.assertRegex(trace.notes, "split in two.*: 2")

    @unittest.skipIf(SANITIZE, "a sanitized runtime cannot be loaded into a plain program")
    def test_an_nvtx_range_may_end_with_a_payload(self):
        include = Path(NVCC).parents[1] / "include"
        if not (include / "nvtx3" / "nvToolsExtPayload.h").exists():
            self.skipTest("this toolkit's NVTX has no payloads")
        self.write("app.c", PAYLOAD_PROGRAM)
        self.call("gcc", f"-I{include}", "app.c", "-ldl", "-o", "app")
        trace = self.record("gpuprof", "run", "--stacks", "off", "--", "./app")
        self.assertEqual([visit.path for visit in trace.named("after")], [("outer", "after")])

    def test_nvtx(self):
        trace = self.annotated("nvtx")
        self.assertEqual(self.result.stdout, "0 1 0 1 0 0 1\n")
        self.assertEqual(trace.named("mark")[0].path[2:], ("outer", "w\u00efde \u20ac", "registered", "mark"))
        self.assertEqual(trace.named("mark")[0].location.name, "named thread")
        groups = {
            group.name: {region.name for region in group.members}
            for group in trace.definitions.groups
            if "NVTX" in group.name
        }
        self.assertEqual(groups["NVTX Domain 'library'"], {"registered"})
        self.assertIn("outer", groups["NVTX"])
        first, second, endless = (
            trace.named(name)[0] for name in ("across threads", "overlapping", "never ended")
        )
        self.assertTrue(first.start <= second.start <= first.end <= second.end <= endless.start < endless.end)
        self.assertEqual(
            [visit.location.name for visit in (first, second)], ["NVTX ranges 1", "NVTX ranges 2"]
        )
        self.assertIn("had no begin: 1", trace.notes)

    def test_names_are_limited(self):
        self.call(BUILT / "annotated", "many_names", GPUPROF_OUTPUT="run")
        self.assertRegex(
            self.call("gpuprof", "report", "run", "--all").stdout, r" 10 +\(names beyond the first 100000\)"
        )

    def test_a_pause_and_a_resume_in_mid_function(self):
        trace = self.annotated("pauses")
        self.assertEqual(
            below(trace, "pauses()"),
            {
                ("leaf()",): 2,
                ("ended in the pause",): 1,
                ("MEASUREMENT OFF",): 1,
                ("resumes()",): 1,
                ("resumes()", "leaf()"): 1,
            },
        )
        self.assertGreaterEqual(
            trace.named("MEASUREMENT OFF")[0].end - trace.named("MEASUREMENT OFF")[0].start, 20e6
        )
        self.assertEqual(len(trace.events("MeasurementOnOff")), 2)
        self.assertNotIn("warning", self.result.stderr)

    def test_a_window_of_time(self):
        trace = self.annotated("ticks", GPUPROF_WINDOW=" 300ms : 0.6 ")
        origin = trace.events("ProgramBegin")[0][1].time
        before, after = trace.named("MEASUREMENT OFF")
        self.assertEqual(before.start, origin)
        self.assertTrue(before.end >= origin + 0.3e9 and after.start >= origin + 0.6e9)
        self.assertTrue(trace.named("tick()"))
        self.assertTrue(all(before.end <= visit.start <= after.start for visit in trace.named("tick()")))

    def test_a_window_of_a_region(self):
        trace = self.annotated("regions", GPUPROF_WINDOW="solve")
        self.assertEqual(
            Counter(visit.path for visit in trace.named("leaf")),
            {("main", "regions()", "solve", "leaf()"): 3},
        )
        self.assertEqual((len(trace.named("solve")), len(trace.named("MEASUREMENT OFF"))), (3, 4))
        self.annotated("regions", gaps=True, GPUPROF_WINDOW="slove")
        self.assertIn("no region, phase or NVTX range is called slove", self.result.stderr)

    @unittest.skipIf(UNDER_TSAN, "it does not see libgomp's barriers")
    def test_openmp_threads_are_told_from_others(self):
        trace = self.annotated("openmp")
        kinds = Counter(re.sub(r" \d+$", "", visit.location.name) for visit in trace.named("leaf"))
        self.assertEqual(kinds, {"Master thread": 1, "OMP thread": 2, "Pthread thread": 1})

    def test_libraries_that_come_and_go_keep_their_names(self):
        for name in ("one", "two"):
            self.write(f"{name}.c", f"void {name}(void) {{}}")
            self.call("gpucc", "gcc", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
        trace = self.annotated("plugins", "one", "two", "one", "one", "two")
        self.assertEqual(
            [visit.name for visit in trace.visits if len(visit.path) == 3],
            ["one", "two", "one", "one", "two"],
        )

    def test_cpu_events_on_every_region_beside_the_programs_own_papi(self):
        trace = self.annotated(
            "faults", GPUPROF_METRICS=" perf::PAGE-FAULTS , NO_SUCH_EVENT,perf::TASK-CLOCK"
        )
        if "PAGE-FAULTS is not counted" in self.result.stderr:
            self.skipTest("the kernel does not let this user count")
        self.assertEqual(self.result.stderr.count("NO_SUCH_EVENT is not counted"), 1)
        samples = trace.events("Metric")
        self.assertEqual(len(samples), 2 * len(trace.visits))
        self.assertEqual(
            [member.name for member in samples[0][1].metric.members],
            ["perf::PAGE-FAULTS", "perf::TASK-CLOCK"],
        )
        touched = faults_in(trace, "touch_pages")
        self.assertEqual(len(touched), 3)
        # ThreadSanitizer touches two pages of its own for each.
        least, thousands = (2900, "[56]") if UNDER_TSAN else (1000, "2")
        for count in touched + [int(word) for word in self.result.stdout.split()]:
            self.assertIn(count, range(least, least + 300))
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout,
            rf"perf::PAGE-FAULTS.*\n(.*\n)+.* 2 +{thousands}\d\d\d +\d+ +touch_pages",
        )

    def test_cpu_events_in_a_forked_child(self):
        if UNDER_TSAN:
            self.skipTest("ThreadSanitizer starts no thread after a fork")
        trace = self.annotated("forked_faults", GPUPROF_METRICS="perf::PAGE-FAULTS,perf::TASK-CLOCK")
        if "PAGE-FAULTS is not counted" in self.result.stderr:
            self.skipTest("the kernel does not let this user count")
        touched = faults_in(trace, "touch_pages")
        self.assertEqual(len(touched), 3)
        for count in touched:
            self.assertIn(count, range(1000, 1300))


main()
