"""Throttling, and select files at run time."""

import platform
import unittest
from collections import Counter

import otf2
from harness import BUILT, SANITIZE, main, needs_clang, on_replay
from traces import TracingCase

STATUS = 5
# The rule is checked after this many calls at the latest: a segment holds twice as many records.
SEGMENT = 8192


def throttled(trace):
    groups = [group for group in trace.definitions.groups if group.name == "Throttled"]
    assert all(group.group_type == otf2.GroupType.REGIONS for group in groups)
    return {region.name for group in groups for region in group.members}


def slack(trace):
    """The calls that a thread may add before a function is throttled, and after each review of that."""
    reviews = (max(visit.end for visit in trace.visits) - trace.visits[0].start) // 50_000_000
    return SEGMENT * (1 + 2 * reviews)


class SkippingCases:
    def host(self, *arguments, **options):
        return self.record(self.program, *arguments, status=STATUS, **options)

    def names(self, *arguments, select, **options):
        trace = self.host(*arguments, GPUPROF_FILTER=self.write("select.tau", select), **options)
        return Counter(visit.name for visit in trace.visits)

    def test_a_short_function_is_throttled_after_its_calls_and_marked(self):
        trace = self.host("many", 1_000_000, GPUPROF_THROTTLE_CALLS=10_000)
        self.assertIn(len(trace.named("leaf")), range(10_001, 10_001 + slack(trace)))
        self.assertEqual(throttled(trace), {"leaf()"})
        self.assertNotIn("repairs", trace.notes)
        self.assertRegex(self.result.stderr, "throttled.*: 1")
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r"(?i)leaf\(\).*throttled"
        )

    def test_a_function_that_is_not_short_enough_is_kept(self):
        trace = self.host("many", 20_000, GPUPROF_THROTTLE_CALLS=100, GPUPROF_THROTTLE_TIME="0ns")
        self.assertEqual((len(trace.named("leaf")), throttled(trace)), (20_000, set()))

    def test_a_recursion_is_not_throttled_before_its_outermost_call_ends(self):
        trace = self.host("recursion", 500, GPUPROF_THROTTLE_CALLS=1)
        self.assertEqual(len(trace.named("recurses")), 501)

    def test_threads_that_are_inside_a_function_as_it_is_throttled_leave_it(self):
        trace = self.host("threads", 2_000_000, GPUPROF_THROTTLE_CALLS=1)
        self.assertLess(len(trace.named("leaf")), 4 * slack(trace) + 4)
        self.assertEqual(len(trace.named("many")), 4)
        self.assertNotIn("repairs", trace.notes)

    def test_a_thread_that_stalls_in_a_hook_as_its_function_is_throttled_leaves_no_call_open(self):
        trace = self.host("stalled_threads", SEGMENT + 1, GPUPROF_THROTTLE_CALLS=1)
        self.assertEqual(len(throttled(trace)), 12)
        self.assertNotIn("repairs", trace.notes)

    def test_a_call_that_outlasts_the_throttling_of_its_function_has_its_end(self):
        trace = self.host("waiting_call", 50_000, GPUPROF_THROTTLE_CALLS=1)
        self.assertEqual(throttled(trace), {"waits_once(bool)"})
        self.assertEqual(sum(call.end - call.start > 0.5e9 for call in trace.named("waits_once")), 1)
        self.assertNotIn("repairs", trace.notes)

    def test_exceptions_through_throttled_functions_leave_later_calls_whole(self):
        trace = self.host("catches_often", 8000, GPUPROF_THROTTLE_CALLS=1, GPUPROF_THROTTLE_TIME="1s")
        self.assertIn("catcher()", throttled(trace))
        self.assertEqual(trace.paths["main", "catches_often()", "nested()", "file_local()"], 3)

    def test_an_excluded_function_is_left_out_and_its_callees_stay(self):
        select = "\ufeff# hot\r\nBEGIN_EXCLUDE_LIST\r\n  void file_local()\r\ntwice<#\r\nEND_EXCLUDE_LIST\r\n"
        trace = self.host("nested", GPUPROF_FILTER=self.write("select.tau", select))
        self.assertEqual(
            trace.paths, {("main",): 1, ("main", "nested()"): 1, ("main", "nested()", "leaf()"): 3}
        )
        self.assertNotIn("repairs", trace.notes)

    def test_include_lists_and_files(self):
        self.assertEqual(
            self.names("nested", select="BEGIN_INCLUDE_LIST\nleaf\nEND_INCLUDE_LIST"), {"leaf()": 3}
        )
        self.assertEqual(
            self.names("nested", select="BEGIN_FILE_EXCLUDE_LIST\nhost.*\nEND_FILE_EXCLUDE_LIST"), {}
        )
        self.assertEqual(
            self.names("many", 2, select="BEGIN_FILE_INCLUDE_LIST\nhost.cpp\nEND_FILE_INCLUDE_LIST")[
                "leaf()"
            ],
            2,
        )

    def test_excluded_calls_take_no_room(self):
        select = "BEGIN_EXCLUDE_LIST\nleaf\nEND_EXCLUDE_LIST"
        self.assertEqual(
            self.names("threads", 1_000_000, select=select, GPUPROF_MAX_SIZE="50kB")["many()"], 4
        )


class Gcc(SkippingCases, TracingCase):
    program = BUILT / "host_gcc"

    def test_taus_rule_is_the_default_and_can_be_turned_off(self):
        trace = self.host("many", 300_000)
        self.assertIn(len(trace.named("leaf")), range(100_001, min(300_000, 100_001 + slack(trace))))
        self.call(self.program, "many", 300_000, status=STATUS, GPUPROF_OUTPUT="whole", GPUPROF_THROTTLE=0)
        self.assertRegex(self.call("gpuprof", "report", "whole", "--all").stdout, r" 300000 +leaf\(\)")

    @unittest.skipUnless(
        platform.machine() == "x86_64" and not SANITIZE, "the code is not that of a plain x86-64 build"
    )
    def test_a_throttled_function_loses_its_two_hooks_and_still_works(self):
        trace = self.host("watches_code", 200_000)
        self.assertEqual(self.result.stdout, "2 400000\n")
        self.assertEqual((len(trace.named("many")), throttled(trace)), (2, {"leaf()"}))
        self.host("watches_code", 200_000, GPUPROF_THROTTLE=0, GPUPROF_MAX_SIZE="50kB", gaps=True)
        self.assertEqual(self.result.stdout, "0 400000\n")

    def test_launches_and_kernels_are_never_throttled(self):
        trace = self.record(
            BUILT / "steps_replay",
            "helper*6000",
            GPUPROF_THROTTLE_CALLS=1,
            GPUPROF_THROTTLE_TIME="1s",
            **on_replay(),
        )
        self.assertIn("(anonymous namespace)::launch_from_helper()", throttled(trace))
        self.assertEqual((len(trace.kernels), len(trace.launches)), (6000, 6000))

    def test_a_malformed_select_file_is_refused_with_its_line(self):
        select = self.write("bad.tau", "\nBEGIN_EXCLUDE_LIST\nleaf\nEND_INCLUDE_LIST\n")
        self.assertEqual(len(self.host("many", 2, TAU_SELECT_FILE=select).named("leaf")), 2)
        self.assertRegex(self.result.stderr, "ignoring TAU_SELECT_FILE=.*bad.tau, line 4")
        self.assertIn("line 4", self.call("gpuprof", "run", "--filter", select, "true", status=2).stderr)

    def test_each_library_at_one_address_has_its_own_exclusions(self):
        for name in ("first", "second", "third"):
            self.write(f"{name}.c", f"volatile int x; void {name}(void) {{ ++x; }}")
            self.call("gpucc", "gcc", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
        select = self.write("select.tau", "BEGIN_EXCLUDE_LIST\nsecond\nEND_EXCLUDE_LIST")
        trace = self.record(BUILT / "annotated", "plugins", "first", "second", "third", GPUPROF_FILTER=select)
        self.assertEqual([visit.name for visit in trace.visits], ["main", "plugins()", "first", "third"])


@needs_clang
class Clang(SkippingCases, TracingCase):
    program = BUILT / "host_clang"


main()
