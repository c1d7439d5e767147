"""A watched program keeps its files, children, memory, libraries and signals, and loses no record."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
import unittest

from harness import BINDIR, BUILT, LIBDIR, SANITIZE, environment, main, needs, spoolers_of
from traces import TracingCase

GUEST = BUILT / "guest"


def calls_of(report, name):
    return sum(row["calls"] or 0 for row in json.loads(report)["regions"] if row["name"] == name)


class GuestCase(TracingCase):
    def calls(self, run, name="work"):
        return calls_of(self.call("gpuprof", "report", "--format", "json", run).stdout, name)

    def open_with_pipes(self, *command, **options):
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=environment(GPUPROF_OUTPUT="run"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process


class Process(GuestCase):
    def test_no_message_lands_in_a_file_that_took_descriptor_2(self):
        for mode in ("trace", "profile"):
            self.call(GUEST, "reuse_standard_error", "data", GPUPROF_MODE=mode)
            self.assertEqual((self.folder / "data").read_text(), "data\n")

    def test_a_quiet_run_prints_nothing_and_keeps_everything(self):
        self.write(
            "app.c", '__attribute__((noinline)) void work(void) { __asm__(""); } int main(void) { work(); }'
        )
        self.call("gpucc", "gcc", "app.c", "-o", "app")
        for mode in ("trace", "profile"):
            for run, prefix in ((mode, []), (f"run-{mode}", ["gpuprof", "run"])):
                result = self.call(*prefix, "./app", GPUPROF_QUIET=1, GPUPROF_MODE=mode, GPUPROF_OUTPUT=run)
                self.assertEqual(result.stderr, "")
                self.assertEqual(self.calls(run), 1)

    def test_a_reaper_finds_only_its_own_children(self):
        for mode in ("trace", "profile"):
            result = self.call(
                BUILT / "plain_guest", "become_reaper", GUEST, "reap", GPUPROF_MODE=mode, GPUPROF_OUTPUT=mode
            )
            self.assertEqual((result.stdout, self.calls(mode)), ("1\n", 1))

    @unittest.skipIf(SANITIZE, "a sanitizer has a thread of its own")
    def test_a_program_without_a_gpu_gets_no_thread(self):
        self.assertEqual(self.call(GUEST, "count_threads", GPUPROF_CUPTI="none").stdout, "1\n")

    @unittest.skipIf(SANITIZE, "a sanitizer needs terabytes of addresses")
    def test_thousands_of_threads_fit_in_a_limited_address_space(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (2300 << 20, 2300 << 20))

        self.call(GUEST, "keep_many_threads", 1900, prepare=limit, GPUPROF_OUTPUT="run", MALLOC_ARENA_MAX=1)
        self.assertEqual(self.calls("run"), 1900 * 100)

    def test_floating_point_traps_and_flags_are_left_alone(self):
        self.call(GUEST, "trap_inexact")
        self.call(GUEST, "trap_inexact", "traps")

    def test_the_exit_does_not_wait_for_a_thread_that_reads(self):
        if self.call("timeout", 5, BUILT / "plain_guest", "exit_while_reading", status=None).returncode != 0:
            self.skipTest("this C library's own exit waits")
        self.assertEqual(len(self.record(GUEST, "exit_while_reading").named("work")), 1)

    def test_a_daemon_joins_the_run_and_holds_nobody_up(self):
        for launcher in ([], ["gpuprof", "run"]):
            run = self.folder / f"run{len(launcher)}"
            self.call(*launcher, GUEST, "be_daemon", f"{run}.go", GPUPROF_OUTPUT=run)
            self.assertFalse((run / "traces.otf2").exists())
            self.write(f"{run}.go", "")
            self.wait_until((run / "traces.otf2").exists)
            self.assertEqual(len(self.sound_trace(run).named("work")), 2)

    def test_a_program_that_is_started_in_the_background_joins_the_run(self):
        command = f"(sleep 0.3; {GUEST} start_in_background true . && touch done) &"
        trace = self.record(GUEST, "start_in_background", command, "done")
        self.assertEqual(len(trace.named("work")), 2)

    def test_a_reader_sees_the_end_of_what_the_program_closes(self):
        process = self.open_with_pipes(GUEST, "close_output", "go")
        self.assertEqual((process.stdout.read(), process.stderr.read(), process.poll()), ("", "", None))
        self.write("go", "")
        self.assertEqual((process.wait(), self.calls("run")), (0, 1))

    def test_a_program_outlives_its_spooler(self):
        process = self.open_with_pipes(GUEST, "work_until", "go")
        self.wait_until((self.folder / "ready").exists)
        (spooler,) = spoolers_of(process.pid)
        os.kill(spooler, signal.SIGKILL)
        self.write("go", "")
        self.assertIn("the spooler was stopped", process.stderr.read())
        self.assertEqual(process.wait(), 0)
        self.call("gpuprof", "merge", "run")
        self.assertIn("cut short", self.sound_trace(self.folder / "run", gaps=True).gaps)

    def test_a_kill_of_the_whole_group_loses_nothing(self):
        process = self.open_with_pipes(GUEST, "work_until", "never", start_new_session=True)
        self.wait_until((self.folder / "ready").exists)
        os.killpg(process.pid, signal.SIGKILL)
        self.assertIn("gpuprof merge", process.stderr.read())
        self.assertIn("it was killed", self.call("gpuprof", "merge", "run").stderr)
        self.assertEqual(self.calls("run"), 1)

    def test_a_child_with_another_output_has_its_own_run(self):
        self.call(
            GUEST,
            "become_reaper",
            "/usr/bin/env",
            "GPUPROF_OUTPUT=inner",
            GUEST,
            "reap",
            GPUPROF_OUTPUT="outer",
        )
        self.assertEqual((self.calls("inner"), self.calls("outer")), (1, 0))


class Modules(GuestCase):
    def test_a_library_that_is_removed_keeps_its_names(self):
        self.write("plugin.c", "void in_plugin(void) {}")
        for number, variables in enumerate([{}, {"GPUPROF_MODE": "profile"}, {"GPUPROF_MERGE": "later"}]):
            self.call("gpucc", "gcc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so")
            self.call(GUEST, "use_and_remove", "./plugin.so", GPUPROF_OUTPUT=number, **variables)
            self.call("gpuprof", "merge", number)
            self.assertEqual(self.calls(number, "in_plugin"), 1)

    def test_a_program_that_is_rebuilt_before_the_merge_keeps_its_names(self):
        shutil.copy(GUEST, self.folder / "app")
        self.call("./app", "reap", GPUPROF_OUTPUT="run", GPUPROF_MERGE="later")
        shutil.copy("/bin/true", self.folder / "app")
        self.call("gpuprof", "merge", "run")
        self.assertEqual(self.calls("run"), 1)
        self.assertCountEqual(os.listdir(self.folder / "run"), ["traces", "traces.def", "traces.otf2"])


@unittest.skipIf(SANITIZE, "a sanitizer's library comes with every part")
class Libraries(GuestCase):
    def test_what_enters_a_program_needs_only_the_c_library_and_exports_only_its_interface(self):
        for library in [*LIBDIR.glob("libgpuprof*.so"), LIBDIR / "gpuprof" / "late_link.so"]:
            with self.subTest(library.name):
                needed = re.findall(r"NEEDED.*\[(.*)\]", self.call("readelf", "-d", library).stdout)
                ours = r"ld-linux|lib(c|m|dl|pthread|gcc_s|gpuprof|gpuprof-gpu|mpi|mpich)\."
                self.assertEqual([name for name in needed if not re.match(ours, name)], [])
                symbols = self.call("nm", "-DC", "--defined-only", "-j", library).stdout.splitlines()
                hooks = "__(fentry|return|cyg_profile|gmon_start)"
                own = rf"(?i)([\w ]+ for )?gpuprof|tau_|P?MPI_|Initialize|{hooks}"
                self.assertEqual([name for name in symbols if not re.match(own, name)], [])

    def test_a_program_may_stand_in_for_the_functions_of_sockets(self):
        names = "fcntl socket socketpair connect shutdown setsockopt getsockopt send recv sendmsg recvmsg"
        self.write(
            "app.c",
            "static volatile int calls;\n"
            + "".join(f"int {name}(void) {{ return ++calls, -1; }}\n" for name in names.split())
            + "__attribute__((noipa)) int work(void) { return calls; }\nint main(void) { return work(); }",
        )
        self.call("gpucc", "gcc", "-rdynamic", "app.c", "-o", "app")
        self.call("./app", GPUPROF_OUTPUT="run")
        self.assertEqual(self.calls("run"), 1)

    def test_a_cxx_library_on_the_search_path_is_the_programs_own_affair(self):
        self.write("old/libstdc++.so.6", "not one that gpuprof could use")
        self.assertEqual(len(self.record(GUEST, "reap", LD_LIBRARY_PATH="old").named("work")), 1)

    @needs("gfortran")
    def test_a_library_that_python_loads_writes_its_files_at_the_exit(self):
        self.write(
            "sum.f90",
            "subroutine add() bind(c)\n integer :: i, s\n s = 0\n"
            " !$omp parallel do reduction(+:s) num_threads(2)\n do i = 1, 100\n s = s + i\n end do\n"
            " open(10, file='sum.txt')\n write(10, *) s\nend subroutine\n",
        )
        self.call("gpucc", "gfortran", "-fopenmp", "-shared", "-fPIC", "sum.f90", "-o", "sum.so")
        trace = self.record(sys.executable, "-c", "import ctypes; ctypes.CDLL('./sum.so').add()")
        # The function, and on two threads its region and the barrier at its end.
        self.assertEqual(
            ((self.folder / "sum.txt").read_text().split(), len(trace.named("add"))), (["5050"], 5)
        )

    def test_the_workers_of_a_pool_join_the_run(self):
        self.call(
            "gpucc", "gcc", "-shared", "-fPIC", self.write("work.c", "void work(void) {}"), "-o", "work.so"
        )
        self.write(
            "pool.py",
            "import ctypes, multiprocessing, sys\nlibrary = ctypes.CDLL('./work.so')\n"
            "def task(_): library.work()\nif __name__ == '__main__':\n"
            "  with multiprocessing.get_context(sys.argv[1]).Pool(3) as pool: pool.map(task, range(7))\n",
        )
        for method in ("fork", "spawn", "forkserver"):
            for launcher in ([], ["gpuprof", "run"]):
                run = f"{method}{len(launcher)}"
                self.call(*launcher, sys.executable, "pool.py", method, GPUPROF_OUTPUT=run)
                self.assertEqual((self.calls(run), list(self.folder.glob(f"{run}.*"))), (7, []))

    def test_a_c_program_with_address_sanitizer_that_a_bare_compiler_links(self):
        self.call(
            "gpucc", "gcc", "-fsanitize=address", "-c", self.write("app.c", "int main(void) { return 0; }")
        )
        self.call("gcc", "-fsanitize=address", "app.o", "-o", "app")
        self.assertEqual(self.record("./app").paths, {("main",): 1})


class Run(GuestCase):
    def signals_that_arrive(self, number, send):
        process = self.open_with_pipes(
            "gpuprof", "run", BUILT / "plain_guest", "count_signals", number, start_new_session=True
        )
        process.stdout.readline()
        send(process.pid, number)
        return process.stdout.read(), process.wait()

    def test_a_signal_arrives_once_whoever_it_is_sent_to(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGXCPU, signal.SIGRTMIN):
            for send in (os.kill, os.killpg):
                self.assertEqual(self.signals_that_arrive(int(number), send), ("1\n", 0), (number, send))

    def test_a_kill_takes_the_program_too(self):
        self.assertEqual(self.signals_that_arrive(1, lambda pid, _: os.kill(pid, signal.SIGKILL)), ("", -9))

    def test_a_script_needs_no_first_line(self):
        self.write("job", "echo hello").chmod(0o755)
        self.assertEqual(self.call("gpuprof", "run", "./job").stdout, "hello\n")

    def test_an_srun_inside_an_interactive_step_is_a_launcher(self):
        step = {"SLURM_PTY_PORT": 1, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 4}
        command = [str(BINDIR / "gpuprof"), "run", "sh", "-c", "echo ${GPUPROF_RUN_FOLDER:+alone} >said"]
        self.call(*command, prepare=os.setsid, **step)
        self.assertEqual((self.folder / "said").read_text(), "\n")
        terminal, own = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, own)
        name = os.ttyname(own)
        self.call(*command, prepare=lambda: (os.setsid(), os.open(name, os.O_RDWR)), **step)
        self.assertEqual((self.folder / "said").read_text(), "alone\n")


main()
