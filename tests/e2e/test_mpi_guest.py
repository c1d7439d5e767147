"""A job gives the same results with gpuprof on all, some or none of its ranks, and beside other tools."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import SOURCE, main, spoolers_of
from mpi_cases import SETTINGS, Message, MpiCase, calls_by_rank

GUESTS = SOURCE / "tests" / "mpi" / "guests.c"
WEAK_NAMES = """
#include <stdio.h>
__attribute__((weak)) int MPI_Init(), MPI_Send_c();
int main(void) { printf("%d %d\\n", MPI_Init != 0, MPI_Send_c != 0); }
"""


class BothMpis:
    def build(self, name, *words, wrapper=()):
        self.call(*wrapper, self.mpi.mpicc, "-O2", "-D_GNU_SOURCE", GUESTS, *words, "-ldl", "-o", name)
        return self.folder / name

    def library(self, name, macro):
        self.build(f"lib{name}.so", "-shared", "-fPIC", f"-D{macro}")
        return ["-L.", f"-l{name}", f"-Wl,-rpath,{self.folder}"]

    def barriers(self, gaps=False):
        return calls_by_rank(self.sound_trace(self.output, gaps), "MPI_Barrier")

    def next_output(self):
        self.assertEqual([path.name for path in self.folder.glob(".gpuprof*")], [])
        self.assertEqual(list(self.folder.glob(f"{self.output.name}.*")), [])
        self.output = self.output.with_name(self.output.name + "x")

    def test_a_job_in_which_only_some_ranks_have_gpuprof(self):
        plain, built = [self.build("plain")], [self.build("built", wrapper=["gpucc"])]
        off, run = ["env", "GPUPROF_MODE=off", *built], ["gpuprof", "run", *plain]
        for ranks, recorded in (
            ([built, plain, built], [0, 2]),
            ([plain, run, built], [1, 2]),
            ([off, built, off], [1]),
        ):
            words = [word for rank in ranks[1:] for word in (":", "-n", 1, *rank)]
            self.assertEqual(self.launch(1, *ranks[0], *words).stdout, "sum 3\n" * 3)
            self.assertEqual(self.barriers(gaps=True), dict.fromkeys(recorded, 1))
            self.assertEqual(len(self.said("it ran without gpuprof")), 1)
            self.next_output()

    def test_a_spooler_that_is_killed_inside_mpi_init_holds_no_rank_up(self):
        built = self.build("built", wrapper=["gpucc"])
        for victim in (0, 1):
            # The last rank starts only after the kill.
            ranks = [f"echo $$ >pid{rank}; exec {built}" for rank in (0, 1)]
            ranks.append(f"until [ -e go{victim} ]; do sleep 0.01; done; exec {built}")
            words = [word for rank in ranks[1:] for word in (":", "-n", 1, "sh", "-c", rank)]
            with ThreadPoolExecutor() as pool:
                job = pool.submit(self.launch, 1, "sh", "-c", ranks[0], *words)
                self.wait_until(lambda: len(list(self.folder.glob(".gpuprof-job-*/ranks/*"))) == 2)
                (spooler,) = spoolers_of(int((self.folder / f"pid{victim}").read_text()))
                os.kill(spooler, signal.SIGKILL)
                self.write(f"go{victim}", "")
                self.assertEqual(job.result().stdout, "sum 3\n" * 3)
            self.assertEqual(len(self.said("the spooler was stopped")), 1)

    def test_gpuprof_run_with_the_launcher_first_last_or_absent(self):
        plain = self.build("plain")
        for command, ranks in (
            ([*self.launcher(2), "gpuprof", "run", plain], 2),
            (["gpuprof", "run", *self.launcher(2), plain], 2),
            (["gpuprof", "run", plain, "look_up"], 1),
        ):
            self.call(*command, GPUPROF_OUTPUT=self.output, **SETTINGS)
            self.assertEqual(self.barriers(), dict.fromkeys(range(ranks), 1))
            self.next_output()

    def test_another_tool_gets_its_calls_and_so_do_we(self):
        tool = self.library("tool", "TOOL")
        preloaded = ["env", f"LD_PRELOAD={self.folder}/libtool.so"]
        self.call("gpucc", self.mpi.mpicc, "-D_GNU_SOURCE", "-c", GUESTS)
        self.call(self.mpi.mpicc, "guests.o", *tool, "-o", "late")
        for command in (
            [self.build("built", *tool, wrapper=["gpucc"])],
            [*preloaded, self.build("under", wrapper=["gpucc"])],
            ["gpuprof", "run", self.build("plain", *tool)],
            ["./late"],
        ):
            with self.subTest(command):
                self.assertEqual(self.launch(2, *command).stdout.count("the tool saw 1\n"), 2)
                self.assertEqual(self.barriers(), {0: 1, 1: 1})
            self.next_output()

    def test_a_callback_of_mpi_finalize_may_communicate(self):
        self.launch(2, self.build("built", wrapper=["gpucc"]), "callback")
        self.assert_messages(self.sound_trace(self.output), Counter({Message(0, 1, 5, 4): 1}))

    def test_a_library_may_start_and_end_mpi(self):
        words = ["-DUSES_LIBRARY", *self.library("world", "WORLD_IN_LIBRARY")]
        for command in (
            [self.build("built", *words, wrapper=["gpucc"])],
            ["gpuprof", "run", self.build("plain", *words)],
        ):
            self.launch(2, *command)
            self.assertEqual(self.barriers(), {0: 1, 1: 1})
            self.next_output()

    def test_a_crash_before_mpi_init_leaves_the_recording(self):
        self.launch(1, self.build("built", wrapper=["gpucc"]), "crash", status=None)
        self.wait_until(lambda: list(self.output.glob("spool/*.spool")))
        self.call("gpuprof", "merge", self.output)
        self.assertEqual(self.sound_trace(self.output, gaps=True).paths["main", "read_input"], 1)

    def test_no_function_seems_to_be_there_that_is_not(self):
        self.write("weak.c", WEAK_NAMES)
        self.call("gcc", "weak.c", "-o", "without")
        self.call(self.mpi.mpicc, "-Wl,--no-as-needed", "weak.c", "-o", "with")
        for program in ("./without", "./with"):
            self.assertEqual(self.call("gpuprof", "run", program).stdout, self.call(program).stdout)


class Mpich(BothMpis, MpiCase):
    kind = "mpich"

    def renamed(self, soname):
        """The words that link a copy of Debian's MPICH under another name."""
        old = "libmpich.so.12"
        library = Path(self.call(self.mpi.mpicc, f"-print-file-name={old}").stdout.strip())
        if not library.is_absolute():
            self.skipTest(f"this MPICH is not called {old}")
        copy = self.folder / soname
        copy.write_bytes(library.read_bytes().replace(old.encode(), soname.encode().ljust(len(old), b"\0")))
        includes = [
            word for word in self.call(self.mpi.mpicc, "-show").stdout.split() if word.startswith("-I")
        ]
        return ["gcc", "-O2", "-D_GNU_SOURCE", *includes, GUESTS, copy, f"-Wl,-rpath,{self.folder}", "-ldl"]

    def test_another_build_of_its_binary_interface_is_recorded_and_no_second_mpi_is_loaded(self):
        build = self.renamed("libmpi.so.12")
        self.call("gpucc", *[word for word in build if "libmpi.so" not in str(word)], "-c", "-o", "app.o")
        bare_link = ["app.o" if word == GUESTS else word for word in build]
        for command, starter in ((build, ["gpuprof", "run"]), (["gpucc", *build], []), (bare_link, [])):
            self.call(*command, "-o", "app")
            loads = self.launch(2, *starter, "env", "LD_DEBUG=files", "./app").stderr
            self.assertEqual(self.barriers(), {0: 1, 1: 1})
            self.assertIn("file=libmpi.so.12", loads)
            self.assertNotIn("file=libmpich.so", loads)
            self.next_output()

    def gaps_of(self, *command):
        self.assertEqual(self.call(*command, GPUPROF_OUTPUT=self.output).stdout, "sum 0\n")
        report = self.call("gpuprof", "report", self.output, "--width", 0).stdout
        self.next_output()
        return report

    def test_the_calls_of_an_mpi_without_wrappers_are_a_declared_gap(self):
        for wrapper, starter in (([], ["gpuprof", "run"]), (["gpucc"], [])):
            self.call(*wrapper, *self.renamed("libsite.so.1"), "-o", "app")
            self.assertIn("the MPI calls of libsite.so.1 are missing", self.gaps_of(*starter, "./app"))

    def test_the_calls_of_a_static_mpi_are_a_declared_gap(self):
        self.write("mpi.c", "int PMPI_Init(void) { return 0; }")
        self.write("app.c", 'int PMPI_Init(void);\nint main(void) { printf("sum %d\\n", PMPI_Init()); }')
        self.call("gcc", "-include", "stdio.h", "app.c", "mpi.c", "-o", "app")
        self.assertIn("has its MPI linked in statically", self.gaps_of("gpuprof", "run", "./app"))
        self.call("gcc", "-include", "stdio.h", "-DPMPI_Init=MPI_Init", "app.c", "mpi.c", "-o", "app")
        self.assertNotIn("MPI calls", self.gaps_of("gpuprof", "run", "./app"))

    def test_also_in_a_stripped_program(self):
        archive = Path(self.call(self.mpi.mpicc, "-print-file-name=libmpich.a").stdout.strip())
        if not archive.is_absolute():
            self.skipTest("this MPICH has no static library")
        words = self.call("pkg-config", "--static", "--cflags", "--libs", "mpich").stdout.split()
        build = [
            "gcc",
            "-D_GNU_SOURCE",
            "-s",
            GUESTS,
            *[archive if word == "-lmpich" else word for word in words],
        ]
        self.call(*build)
        self.assertIn(
            "the program has its MPI linked in statically", self.gaps_of("gpuprof", "run", "./a.out")
        )

    def test_and_in_a_library_that_does_not_export_it(self):
        build = self.renamed("libsite.so.1")
        library = self.folder / "libsite.so.1"
        library.write_bytes(library.read_bytes().replace(b"PMPI_Init\0", b"_MPI_Init\0"))
        self.call(*build)
        self.assertIn("libsite.so.1 has its MPI linked in", self.gaps_of("gpuprof", "run", "./a.out"))


class OpenMpi(BothMpis, MpiCase):
    pass


if __name__ == "__main__":
    main()
