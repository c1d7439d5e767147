"""Full disks, damaged files, killed merges, and `gpuprof run`."""

import random
import resource
import shutil
import signal
import unittest

from harness import BUILT, SANITIZE, UNDER_TSAN, main, on_replay
from traces import TracingCase

HOST = BUILT / "host_gcc"
STATUS = 5


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Survival(TracingCase):
    @unittest.skipIf(UNDER_TSAN, "it records too slowly to fill the disk with its trace too")
    def test_a_full_disk_stops_the_recording_and_not_the_program(self):
        result = self.call(
            HOST,
            "many",
            1_000_000,
            status=STATUS,
            prepare=limit_files_to(200_000),
            GPUPROF_THROTTLE=0,
            GPUPROF_OUTPUT="run",
        )
        self.assertEqual(result.stderr.count("warning"), 1, result.stderr)
        self.assertIn("File too large", result.stderr)
        self.assertIn("the recording is kept", result.stderr)
        self.call("gpuprof", "merge", "run")
        trace = self.sound_trace(self.folder / "run", gaps=True)
        self.assertRegex(trace.gaps, "the trace ends early|cut short")
        self.assertGreater(len(trace.named("leaf")), 10_000)

    @unittest.skipIf(SANITIZE, "the sanitizer must be the first library")
    def test_the_merge_starts_under_a_tool_that_watches_new_processes(self):
        names = "posix_spawn", "posix_spawnp", "execve", "execv", "fork", "vfork"
        source = self.write(
            "tool.c", "void _exit(int);" + "".join(f"void {n}(void) {{ _exit(255); }}" for n in names)
        )
        self.call("gcc", "-w", "-shared", "-fPIC", source, "-o", "tool.so")
        trace = self.record(HOST, "many", 3, status=STATUS, LD_PRELOAD=self.folder / "tool.so")
        self.assertEqual(len(trace.named("leaf")), 3)

    def test_spools_on_another_disk(self):
        self.call(
            HOST,
            "many",
            3,
            status=STATUS,
            GPUPROF_OUTPUT="run",
            GPUPROF_SPOOL_DIR="fast/disk",
            GPUPROF_MERGE="later",
        )
        self.assertEqual(len(list(self.folder.glob("fast/disk/*/*.spool"))), 1)
        (self.folder / "fast").rename(self.folder / "away")
        self.assertIn("fast/disk", self.call("gpuprof", "merge", "run", status=1).stderr)
        (self.folder / "away").rename(self.folder / "fast")
        self.call("gpuprof", "merge", "run")
        self.assertEqual(len(self.sound_trace(self.folder / "run").named("leaf")), 3)
        self.assertEqual(list(self.folder.glob("fast/disk/*")) + list(self.folder.glob("run/spool")), [])

    def test_a_killed_merge_can_be_run_again(self):
        self.call(
            HOST,
            "many",
            5_000_000,
            status=STATUS,
            GPUPROF_THROTTLE=0,
            GPUPROF_OUTPUT="run",
            GPUPROF_MERGE="later",
        )
        merge = self.start("gpuprof", "merge", "run")
        self.wait_until(lambda: list(self.folder.glob("run/*/traces/0.evt")) or merge.poll() is not None)
        merge.kill()
        merge.wait()
        self.call("gpuprof", "merge", "run")
        self.assertRegex(self.call("gpuprof", "report", "run", "--all").stdout, r" 5000000 +leaf\(\)")
        self.assertEqual(
            sorted(path.name for path in (self.folder / "run").iterdir()),
            ["traces", "traces.def", "traces.otf2"],
        )

    def test_a_running_programs_spool_is_left_alone(self):
        self.start(HOST, "nap", 60_000_000, GPUPROF_OUTPUT="run")
        self.wait_until(
            lambda: any(path.stat().st_size > 100 for path in self.folder.glob("run/spool/*.spool"))
        )
        self.assertIn("still running", self.call("gpuprof", "merge", "run", status=1).stderr)
        self.assertEqual(len(list(self.folder.glob("run/spool/*.spool"))), 1)

    def damaged_copies(self, pattern, count):
        """Yields copies of the folder `good` as `run`, each with one file emptied, cut or scribbled on."""
        generator = random.Random(4)
        for name in sorted(
            path.relative_to(self.folder / "good")
            for path in (self.folder / "good").glob(pattern)
            if path.is_file()
        ):
            contents = (self.folder / "good" / name).read_bytes()
            for trial in range(count):
                shutil.rmtree(self.folder / "run", ignore_errors=True)
                shutil.copytree(self.folder / "good", self.folder / "run")
                place = generator.randrange(len(contents))
                changed = [
                    b"",
                    contents[:place],
                    contents[:place] + generator.randbytes(8) + contents[place + 8 :],
                ]
                (self.folder / "run" / name).write_bytes(changed[0 if trial == 0 else 1 + trial % 2])
                with self.subTest(name=str(name), trial=trial, place=place):
                    yield name

    def test_a_damaged_spool_gives_its_name_or_a_marked_part(self):
        steps = ("launch*2000", "sleep*3", "thread", "copy_in")
        self.call(BUILT / "steps_replay", *steps, GPUPROF_OUTPUT="good", GPUPROF_MERGE="later", **on_replay())
        for name in self.damaged_copies("spool/*.spool", 30):
            result = self.call("gpuprof", "merge", "run", status=None)
            self.assertIn(result.returncode, (0, 1))
            self.assertIn(name.name, result.stderr)
            if result.returncode == 0:
                self.assertIn("declared gap", self.call("gpuprof", "check", "run").stdout)

    def test_a_damaged_trace_never_crashes_or_hangs_a_command(self):
        self.call(
            BUILT / "steps_replay", "launch*20", "thread", "copy_in", GPUPROF_OUTPUT="good", **on_replay()
        )
        for name in self.damaged_copies("**/*", 12):
            is_cut = (self.folder / "run" / name).stat().st_size + 2 < (
                self.folder / "good" / name
            ).stat().st_size
            for command in ("check", "report"):
                result = self.call("gpuprof", command, "run", status=None)
                self.assertIn(result.returncode, (0, 1), result.stderr)
                if is_cut and name.suffix == ".evt":
                    self.assertIn(name.name, result.stderr)

    @unittest.skipIf(SANITIZE, "the sanitizer must be the first library")
    def test_run_passes_words_input_and_status_on(self):
        script = 'cat; printf "<%s>" "$@"; exit 3'
        result = self.call(
            "gpuprof",
            "run",
            "--output",
            "run",
            "sh",
            "-c",
            script,
            "sh",
            "[a,b]",
            "",
            "--output",
            "--",
            status=3,
            stdin="in",
        )
        self.assertEqual(result.stdout, "in<[a,b]><><--output><-->")
        self.assertIn("no GPU in this trace", self.sound_trace(self.folder / "run").notes)

    def test_run_ends_as_a_killed_program_did_and_forwards_signals(self):
        self.call(
            "gpuprof", "run", "--output=killed", "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV
        )
        self.assertIn("cut short", self.sound_trace(self.folder / "killed", gaps=True).gaps)
        process = self.start(
            "gpuprof",
            "run",
            "--",
            "sh",
            "-c",
            "trap 'exit 9' TERM; touch ready; while :; do sleep 0.05; done",
        )
        self.wait_until((self.folder / "ready").exists)
        process.terminate()
        self.assertEqual(process.wait(60), 9)

    def test_run_refuses_wrong_usage_and_names_a_missing_program(self):
        self.assertIn(
            "did you mean later",
            self.call("gpuprof", "run", "--merge", "latter", "--", "true", status=2).stderr,
        )
        self.assertIn("COMMAND", self.call("gpuprof", "run", "--", status=2).stderr)
        self.assertIn("no-such-program", self.call("gpuprof", "run", "no-such-program", status=127).stderr)
        self.call("gpuprof", "run", "--mode", "off", "true")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertRegex(
            self.call("gpuprof", "run", "--help").stdout, r"(?s)--max-size.*GPUPROF_MAX_SIZE.*COMMAND"
        )

    def test_run_gathers_programs_that_gpucc_built(self):
        trace = self.record("gpuprof", "run", "sh", "-c", f"{HOST} many 2; {HOST} many 3", status=STATUS)
        self.assertEqual(len({visit.location.group for visit in trace.named("leaf")}), 2)
        self.assertEqual(len(trace.named("leaf")), 5)


main()
