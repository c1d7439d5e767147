"""Host functions and the life of a recording, with no GPU involved."""

import os
import re
import shutil
import signal
import unittest
from collections import Counter
from pathlib import Path

from harness import BUILT, PROGRAMS, UNDER_TSAN, has_gpu, main, needs_clang
from traces import TracingCase, line_of

HOST = PROGRAMS / "host.cpp"
STATUS = 5


class HookCases:
    def host(self, *arguments, **options):
        return self.record(self.program, *arguments, **{"status": STATUS} | options)

    def test_each_function_that_was_not_inlined_is_counted_on_its_path(self):
        paths = {
            path[2:]: count
            for path, count in self.host("nested").paths.items()
            if path[:2] == ("main", "nested()")
        }
        expected = {(): 1, ("file_local()",): 3, ("file_local()", "leaf()"): 3}
        self.assertEqual(
            paths, expected | {("long twice<long>(long)",): 1, ("double twice<double>(double)",): 1}
        )

    def test_a_function_has_its_file_lines_and_mangled_name(self):
        region = self.host("nested").named("nested")[0].region
        self.assertEqual(
            (Path(region.source_file).name, region.begin_line_number), line_of(HOST, "void nested()")
        )
        self.assertTrue(Path(region.source_file).samefile(HOST))
        self.assertIn(region.end_line_number - region.begin_line_number, range(4, 8))
        self.assertEqual(region.canonical_name, "_Z6nestedv")

    def test_each_thread_has_its_own_location(self):
        trace = self.host("threads", 20_000)
        calls = Counter(visit.location.name for visit in trace.named("leaf"))
        self.assertEqual(calls, {f"Pthread thread {index}": 20_000 for index in range(1, 5)})
        self.assertEqual((len(trace.events("ThreadBegin")), len(trace.events("ThreadEnd"))), (4, 4))

    def test_functions_left_without_returning_end_there(self):
        for scenario, caller in (("exception", "catcher()"), ("longjmp", "lander()")):
            with self.subTest(scenario):
                trace = self.host(scenario)
                self.assertEqual([visit.path for visit in trace.named("leaf")], [("main", caller, "leaf()")])
        trace = self.host("pthread_exit")
        self.assertLess(trace.named("quitter")[0].end, trace.named("quits_thread")[0].end)

    @unittest.skipIf(UNDER_TSAN, "the handler would take all of the timer's period")
    def test_signal_handlers_are_recorded_or_counted_as_lost(self):
        handled = int(
            self.call(
                self.program, "signals", 3_000_000, status=STATUS, GPUPROF_THROTTLE=0, GPUPROF_OUTPUT="run"
            ).stdout
        )
        self.call("gpuprof", "check", "run")
        report = self.call("gpuprof", "report", "run", "--all").stdout
        recorded = sum(int(calls) for calls in re.findall(r"(\d+) +handler\(int\)", report))
        lost = sum(int(events) for events in re.findall(r"interrupted a hook: (\d+)", report))
        self.assertGreater(handled, 10)
        self.assertEqual(2 * recorded + lost, 2 * handled)
        self.assertRegex(report, r" 3000000 +leaf\(\)")

    def test_arguments_results_and_errno_survive_the_hooks(self):
        result = self.call(self.program, "arguments", status=STATUS)
        self.assertEqual(result.stdout, f"{100_000 * sum(range(1, 11))} 1234\n")


@needs_clang
class Clang(HookCases, TracingCase):
    program = BUILT / "host_clang"


class Gcc(HookCases, TracingCase):
    program = BUILT / "host_gcc"

    def test_times_are_nanoseconds(self):
        trace = self.host("nap", 600_000)
        nap = trace.named("napper")[0]
        self.assertEqual(trace.definitions.clock_properties.timer_resolution, 10**9)
        self.assertTrue(0.5999e9 < nap.end - nap.start < 30e9)

    def test_the_program_is_described(self):
        trace = self.host("nap", "1", "two words", "")
        begin = trace.events("ProgramBegin")[0][1]
        self.assertEqual(Path(begin.program_name), self.program.resolve())
        self.assertEqual(list(begin.program_arguments), ["nap", "1", "two words", ""])
        self.assertEqual(trace.events("ProgramEnd")[0][1].exit_status, STATUS)
        self.assertEqual(trace.properties["GPUPROF::FORMAT_VERSION"], "1")

    def test_the_default_folder_is_announced_once_and_holds_only_the_trace(self):
        result = self.call(self.program, "chdir", status=STATUS)
        (folder,) = self.folder.iterdir()
        self.assertRegex(folder.name, r"^gpuprof-host_gcc-\d{8}-\d{6}$")
        self.assertEqual(
            sorted(path.name for path in folder.iterdir()), ["traces", "traces.def", "traces.otf2"]
        )
        self.assertEqual(result.stdout, "0\n")
        self.assertEqual(
            len(re.findall(rf"{re.escape(str(folder))}/traces.otf2 \([\d.]+ kB\)", result.stderr)), 1
        )

    @unittest.skipIf(has_gpu(), "there is a GPU")
    def test_it_says_why_there_is_no_gpu_in_the_trace(self):
        self.assertIn("no GPU in this trace: no NVIDIA driver", self.host("nested").notes)
        self.assertIn("no GPU in this trace: no NVIDIA driver", self.result.stderr)

    def test_an_earlier_run_is_never_overwritten(self):
        for calls in (1, 2, 3):
            self.call(self.program, "many", calls, status=STATUS, GPUPROF_OUTPUT="out put/")
        counts = [
            len(self.sound_trace(self.folder / name).named("leaf"))
            for name in ("out put", "out put.1", "out put.2")
        ]
        self.assertEqual(counts, [1, 2, 3])

    def test_mode_off_leaves_nothing(self):
        result = self.call(self.program, "nested", status=STATUS, GPUPROF_MODE=" Off ")
        self.assertEqual((result.stderr, list(self.folder.iterdir())), ("", []))

    def test_a_mistyped_variable_is_reported_with_the_nearest(self):
        self.host("nested", GPUPROF_OUPTUT="x", GPUPROF_MERGE="latr")
        self.assertRegex(self.result.stderr, "GPUPROF_OUPTUT=x.*did you mean GPUPROF_OUTPUT")
        self.assertRegex(self.result.stderr, "GPUPROF_MERGE=latr.*did you mean later")

    def test_a_merge_can_be_left_for_later(self):
        result = self.call(
            self.program, "many", 7, status=STATUS, GPUPROF_OUTPUT="run", GPUPROF_MERGE="later"
        )
        self.assertIn(f"gpuprof merge {self.folder}/run", result.stderr)
        self.assertIn("gpuprof merge run", self.call("gpuprof", "report", "run", status=1).stderr)
        self.call("gpuprof", "merge", "run")
        self.assertIn("already merged", self.call("gpuprof", "merge", "run/traces.otf2").stderr)
        self.assertEqual(len(self.sound_trace(self.folder / "run").named("leaf")), 7)

    def test_merges_of_one_run_at_once_all_succeed(self):
        self.write("app.c", "int main(void) { return 0; }")
        self.call("gpucc", "gcc", "app.c", "-o", "app")
        for turn in range(30):
            run = self.folder / f"turn{turn}"
            self.call("./app", GPUPROF_MERGE="later", GPUPROF_OUTPUT=run)
            merges = [self.start("gpuprof", "merge", run) for _ in range(4)]
            self.assertEqual([merge.wait() for merge in merges], [0] * 4)
            self.assertEqual(
                sorted(each.name for each in run.iterdir()), ["traces", "traces.def", "traces.otf2"]
            )

    def test_a_killed_run_is_merged_and_marked(self):
        trace = self.host("killed", int(signal.SIGKILL), status=-signal.SIGKILL, gaps=True)
        self.assertIn("cut short", trace.gaps)
        self.assertEqual(trace.paths["main", "killed()", "nested()", "file_local()", "leaf()"], 3)

    def test_a_program_that_was_rebuilt_and_has_no_copy_is_not_misread(self):
        shutil.copy(self.program, self.folder / "app")
        self.call("./app", "nested", status=STATUS, GPUPROF_OUTPUT="run", GPUPROF_MERGE="later")
        shutil.copy(BUILT / "steps_replay", self.folder / "app")
        shutil.rmtree(self.folder / "run" / "spool" / "modules")
        self.assertIn("rebuilt", self.call("gpuprof", "merge", "run").stderr)
        self.assertTrue(
            all(visit.name.startswith("app+0x") for visit in self.sound_trace(self.folder / "run").visits)
        )

    def test_a_thread_that_outlives_main_does_not_run_on_during_the_merge(self):
        self.call(
            self.program, "outlived", 20_000_000, status=STATUS, GPUPROF_THROTTLE=0, GPUPROF_OUTPUT="run"
        )
        self.assertTrue((self.folder / "run" / "traces.otf2").exists())

    def test_an_unwritable_folder_costs_one_warning(self):
        result = self.call(self.program, "chdir", status=STATUS, GPUPROF_OUTPUT=os.devnull + "/run")
        self.assertEqual(result.stdout, "0\n")
        self.assertRegex(result.stderr, r"\Agpuprof: not recording: .*/dev/null/run.*\n\Z")

    def test_the_size_limit_ends_the_trace_soundly(self):
        result = self.call(
            self.program,
            "many",
            5_000_000,
            status=STATUS,
            GPUPROF_THROTTLE=0,
            GPUPROF_OUTPUT="run",
            GPUPROF_MAX_SIZE="100 kB",
        )
        self.assertEqual(result.stderr.count("GPUPROF_MAX_SIZE"), 1, result.stderr)
        trace = self.sound_trace(self.folder / "run", gaps=True)
        self.assertIn(len(trace.named("leaf")), range(1000, 100_000))


main()
