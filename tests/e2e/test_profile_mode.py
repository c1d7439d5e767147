"""GPUPROF_MODE=profile, and the profile that goes on after GPUPROF_MAX_SIZE."""

import os
import re
import signal
from pathlib import Path

from harness import BUILT, main, on_replay
from profile_cases import Profile, ProfileCase
from traces import TracingCase

HOST = BUILT / "host_gcc"
STEPS = BUILT / "steps_replay"
STATUS = 5
LEAF = ("main", "many()", "leaf()")


def followers_in(folder):
    """The profiling processes of the programs that run in this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if b"\0follow\0" in (process / "cmdline").read_bytes() and (process / "cwd").readlink() == folder:
                found.append(int(process.name))
        except OSError:
            continue
    return found


def peak_kilobytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class ProfileMode(ProfileCase, TracingCase):
    def test_it_leaves_one_profile_and_no_trace(self):
        profile = self.profile(HOST, "many", 2_000_000, status=STATUS, GPUPROF_THROTTLE=0)
        self.assertEqual(profile.total("calls")[LEAF], 2_000_000)
        self.assertEqual([path.name for path in self.output.iterdir()], ["profiles"])
        self.assertEqual(self.result.stderr.count(f"wrote {self.output}/profiles"), 1, self.result.stderr)
        self.assertEqual((profile.gaps, profile.is_cut_short), ("", False))
        self.assertRegex(self.call("gpuprof", "report", self.output, "--all").stdout, r"2000000 +leaf\(\)")

    def test_host_programs_give_what_their_traces_do(self):
        for scenario in ("nested", "threads", "exception", "longjmp", "pthread_exit", "nap"):
            with self.subTest(scenario):
                self.assert_profile_equals_trace(HOST, scenario, 1000, status=STATUS)
        for scenario in ("regions", "wrapped", "crossing", "nvtx", "pauses"):
            with self.subTest(scenario):
                self.assert_profile_equals_trace(BUILT / "annotated", scenario)

    def test_the_workers_of_openmp_lie_under_the_path_that_forked_them(self):
        calls = self.assert_profile_equals_trace(BUILT / "annotated", "openmp", by_name=True).total("calls")
        self.assertEqual(calls["main", "openmp()", "openmp() [OpenMP parallel, line 116]", "leaf()"], 3)

    def test_gpu_programs_give_what_their_traces_do(self):
        for steps in (
            "copy_in launch*3 helper*2 thread memset region wait copy_out allocate free",
            "capture graph*5 wait reset launch second_gpu launch managed",
            "launch start_counting launch*2 stop_counting launch",
        ):
            with self.subTest(steps):
                self.assert_profile_equals_trace(STEPS, *steps.split(), **on_replay())

    def test_more_launches_than_are_held_back_are_each_under_their_path(self):
        calls = self.profile(STEPS, "launch_and_wait*200000", GPUPROF_THROTTLE=0, **on_replay()).total(
            "calls"
        )
        kernels = {path[-2]: count for path, count in calls.items() if path[-1].startswith("fma_kernel")}
        self.assertEqual(kernels, {"cudaLaunchKernel": 200_000})

    def test_a_throttled_function_is_marked(self):
        regions = self.profile(HOST, "many", 1_000_000, status=STATUS).saved["regions"]
        self.assertEqual([region["name"] for region in regions if region.get("is_throttled")], ["leaf()"])

    def test_cpu_events_are_counted(self):
        self.profile(BUILT / "annotated", "faults", GPUPROF_METRICS="perf::PAGE-FAULTS")
        if "PAGE-FAULTS" in self.result.stderr:
            self.skipTest("this machine does not allow perf events")
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r" 2 +20\d\d .*touch_pages"
        )

    def test_it_is_saved_as_it_goes_in_memory_that_does_not_grow_and_survives_the_jobs_kill(self):
        output = self.folder / "run"
        program = self.start(
            HOST, "endless", 1000, GPUPROF_MODE="profile", GPUPROF_THROTTLE=0, GPUPROF_OUTPUT=output
        )

        def calls():
            saved = list((output / "profiles").glob("*.json"))
            return Profile(output).total("calls")["main", "endless()", "many()", "leaf()"] if saved else 0

        def memory():
            return sum(map(peak_kilobytes, [program.pid, min(followers_in(self.folder))]))

        self.wait_until(lambda: calls() > 1_000_000)
        first_calls, first_memory = calls(), memory()
        self.wait_until(lambda: calls() > 2 * first_calls)
        if not os.environ.get("TEST_SANITIZE"):
            self.assertLess(memory() - first_memory, 2000)
        for pid in (*followers_in(self.folder), program.pid):
            os.kill(pid, signal.SIGKILL)
        self.assertTrue(Profile(output).is_cut_short)
        self.assertGreater(calls(), 2 * first_calls)
        self.assertIn("cut short", self.call("gpuprof", "report", output, "--all").stdout)

    def test_a_program_that_is_killed_alone_keeps_all_that_it_had_recorded(self):
        profile = self.profile(HOST, "killed", signal.SIGKILL.value, status=-signal.SIGKILL)
        self.assertEqual(profile.total("calls")["main", "killed()", "nested()", "file_local()"], 3)
        self.assertTrue(profile.is_cut_short)

    def test_the_program_goes_on_if_the_profiling_process_is_killed(self):
        program = self.start(HOST, "nap", 900_000, GPUPROF_MODE="profile")
        self.wait_until(lambda: followers_in(self.folder))
        os.kill(followers_in(self.folder)[0], signal.SIGKILL)
        self.assertEqual(program.wait(), STATUS)

    def test_the_program_hears_of_no_child(self):
        for variables in ({"GPUPROF_MODE": "profile"}, {"GPUPROF_MAX_SIZE": "100kB"}):
            self.assertEqual(self.call(HOST, "childless", 90_000, status=STATUS, **variables).stdout, "0 0\n")

    def test_past_the_size_limit_the_profile_has_the_whole_run(self):
        profile = self.profile(
            HOST,
            "many",
            500_000,
            status=STATUS,
            GPUPROF_MODE="trace",
            GPUPROF_MAX_SIZE="200kB",
            GPUPROF_THROTTLE=0,
        )
        self.assertIn("the profile goes on", self.result.stderr)
        self.assertEqual((profile.total("calls")[LEAF], profile.gaps), (500_000, ""))
        self.assertLess(len(self.sound_trace(self.output, gaps=True).named("leaf")), 100_000)
        self.assertRegex(self.call("gpuprof", "report", self.output, "--all").stdout, r" 500000 +leaf\(\)")

    def test_past_the_size_limit_kernels_are_still_counted(self):
        profile = self.profile(
            STEPS, "launch_and_wait*20000", GPUPROF_MODE="trace", GPUPROF_MAX_SIZE="300kB", **on_replay()
        )
        self.assertEqual(
            sum(n for path, n in profile.total("calls").items() if "fma_kernel" in path[-1]), 20_000
        )

    def test_a_run_that_only_comes_near_the_size_limit_has_no_profile(self):
        self.call(HOST, "many", 90_000, status=STATUS, GPUPROF_OUTPUT="first", GPUPROF_MERGE="later")
        (spool,) = (self.folder / "first" / "spool").glob("*.spool")
        self.record(HOST, "many", 90_000, status=STATUS, GPUPROF_MAX_SIZE=spool.stat().st_size * 3 // 2)
        self.assertFalse((self.output / "profiles").exists())

    def test_an_earlier_profile_is_not_overwritten(self):
        for calls in (1, 2):
            self.call(HOST, "many", calls, status=STATUS, GPUPROF_MODE="profile", GPUPROF_OUTPUT="run")
        self.assertEqual(
            [Profile(self.folder / name).total("calls")[LEAF] for name in ("run", "run.1")], [1, 2]
        )

    def test_threads_that_come_and_go_do_not_make_it_grow(self):
        profile = self.profile(HOST, "brief_threads", 3000, status=STATUS)
        self.assertEqual(profile.total("calls")["leaf()",], 3000)
        self.assertLess(len(profile.saved["locations"]), 300)

    def test_what_the_program_saves_is_on_disk_when_the_call_returns(self):
        source = """#include <gpuprof.h>
            #include <signal.h>
            #include <stdlib.h>
            int main() {
              for (int i = 0; i < 7; ++i) { gpuprof_region_begin("step"); gpuprof_region_end("step"); }
              gpuprof_save();
              if (system("cp -r run kept") == 0) raise(SIGKILL);
            }"""
        self.call("gpucc", "gcc", self.write("saves.c", source), "-o", "saves")
        self.call("./saves", status=-signal.SIGKILL, GPUPROF_MODE="profile", GPUPROF_OUTPUT="run")
        self.assertEqual(Profile(self.folder / "kept").total("calls")["main", "step"], 7)
        self.wait_until(lambda: not followers_in(self.folder))

    def test_a_profile_needs_no_merge_and_its_inner_folder_can_be_named(self):
        self.profile(HOST, "many", 12, status=STATUS)
        self.assertIn("need no merge", self.call("gpuprof", "merge", self.output).stderr)
        self.assertRegex(
            self.call("gpuprof", "report", self.output / "profiles", "--all").stdout, r" 12 +leaf\(\)"
        )

    def test_a_folder_that_holds_other_files_gets_the_run_inside_it(self):
        for number, variables in enumerate(({"GPUPROF_OUTPUT": "0/."}, {"PROFILEDIR": "1"})):
            self.call(HOST, "many", 12, status=STATUS, GPUPROF_MODE="profile", **variables)
            (run,) = (self.folder / str(number)).iterdir()
            self.assertRegex(run.name, r"^gpuprof-host_gcc-\d+-\d+$")
            self.assertEqual(Profile(run).total("calls")[LEAF], 12)

    def test_gpuprof_run(self):
        command = (
            "gpuprof",
            "run",
            "--mode",
            "profile",
            "--output",
            "run",
            BUILT / "plain_steps_replay",
            "launch*4",
        )
        self.assertIn("wrote", self.call(*command, **on_replay()).stderr)
        calls = Profile(self.folder / "run").total("calls")
        launches = {path: count for path, count in calls.items() if path[-1:] == ("cudaLaunchKernel",)}
        self.assertEqual((sum(launches.values()), {path[0] for path in launches}), (4, {"main"}))


main()
