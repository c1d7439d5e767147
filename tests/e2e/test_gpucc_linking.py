"""Objects from gpucc, linked in many ways by gpucc and by the bare compiler."""

import platform
import re
import shutil
import unittest
from pathlib import Path

from gpucc_cases import MAIN, STEP, WrapperCase
from harness import LIBDIR, NVCC, SANITIZE, main, needs

PLUGIN_USER = """#include <dlfcn.h>
int main(void) {
  int (*step)(int) = (int (*)(int))dlsym(dlopen("./libstep.so", RTLD_NOW), "own_step");
  return step(-1);
}"""
ANNOTATED = """#include <gpuprof.h>
int main(void) { gpuprof_region_begin("inside"); gpuprof_region_end("inside"); return 0; }"""
MPI_PROGRAM = """#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); MPI_Wtick(); return MPI_Finalize(); }"""


@unittest.skipIf(SANITIZE, "a sanitizer's library cannot be loaded late")
class EitherLinker(WrapperCase):
    def assert_both_trace(self, compiler, flags, link_flags=""):
        with self.subTest(compiler=compiler, flags=flags, link_flags=link_flags):
            self.quietly("gpucc", compiler, *flags.split(), "-c", "main.c", "step.c")
            for prefix in (["gpucc"], []):
                self.quietly(
                    *prefix, compiler, *flags.split(), *link_flags.split(), "main.o", "step.o", "-o", "app"
                )
                self.assert_traces_step()

    def test_gcc(self):
        self.assert_both_trace("gcc", "-O2 -g3 -pipe -ffunction-sections", "-Wl,--gc-sections,-z,now")
        self.assert_both_trace("gcc", "-fno-pie -std=c89 -pedantic-errors", "-no-pie -Wl,--as-needed")

    def test_the_c_library_named_by_the_user_does_not_take_the_hooks(self):
        self.assert_both_trace("gcc", "-O1", "-Wl,--no-as-needed -lc")

    @unittest.skipUnless(platform.machine() == "x86_64", "it is for x86-64")
    def test_intel_syntax(self):
        self.assert_both_trace("gcc", "-O2 -masm=intel")

    @needs("ld.gold")
    def test_gold(self):
        self.assert_both_trace("gcc", "-O1", "-fuse-ld=gold")

    @needs("clang", "ld.lld")
    def test_clang_with_link_time_optimisation_places_hooks_only_under_gpucc(self):
        self.assert_both_trace("clang", "-O2 -Wall -Werror -pedantic")
        for flag in ("-flto", "-flto=thin"):
            self.quietly("gpucc", "clang", "-O2", flag, "-c", "main.c", "step.c")
            self.quietly("gpucc", "clang", "-O2", flag, "-fuse-ld=lld", "main.o", "step.o", "-o", "app")
            self.assert_traces_step()

    def test_gccs_link_time_optimisation_places_hooks_only_under_gpucc(self):
        self.write("app.c", ANNOTATED)
        self.quietly("gpucc", "gcc", "-O2", "-flto", "-c", "main.c", "step.c", "app.c")
        self.quietly("gpucc", "gcc", "-O2", "-flto", "main.o", "step.o", "-o", "app")
        self.assert_traces_step()
        self.quietly("gcc", "-O2", "-flto", "app.o", "step.o", "-o", "app")
        trace = self.record("./app", gaps=True)
        self.assertEqual(len(trace.named("inside")), 1)
        self.assertIn("compiled with -flto, as gpucc did not link them", trace.gaps)

    def test_a_pipe_that_gpucc_does_not_see(self):
        self.write("site-cc", '#!/bin/sh\nexec gcc -pipe "$@"\n').chmod(0o755)
        self.assert_both_trace("./site-cc", "-O1")

    def test_annotations(self):
        self.write("app.c", ANNOTATED)
        self.quietly("gpucc", "-c", "app.c")
        self.quietly("gcc", "app.o", "-Wl,-z,now", "-o", "app")
        self.assertEqual(self.record("./app").paths, {("main",): 1, ("main", "inside"): 1})

    def test_a_shared_library_and_its_program_in_every_mixture(self):
        self.quietly("gpucc", "-fPIC", "-c", "main.c", "step.c")
        for library in (["gpucc"], []):
            self.quietly(*library, "gcc", "-shared", "-Wl,-z,defs", "step.o", "-o", "libstep.so")
            for program in (["gpucc"], []):
                self.quietly(*program, "gcc", "main.o", "-L.", "-lstep", "-Wl,-rpath,$ORIGIN", "-o", "app")
                self.assert_traces_step()

    def test_a_plugin_of_a_plain_program(self):
        self.write("user.c", PLUGIN_USER)
        # The C library has a step too, and comes before a plug-in.
        self.quietly("gpucc", "-fPIC", "-Dstep=own_step", "-c", "step.c")
        self.quietly("gcc", "-shared", "step.o", "-o", "libstep.so")
        self.quietly("gcc", "user.c", "-ldl", "-o", "app")
        self.assertEqual(self.record("./app").paths, {("own_step",): 1})

    def test_joined_objects_in_an_archive(self):
        self.quietly("gpucc", "gcc", "-r", "main.c", "step.c", "-o", "both.o")
        self.call("ar", "rcs", "libboth.a", "both.o")
        self.quietly("gpucc", "gcc", "-L.", "-lboth", "-o", "app")
        self.assert_traces_step()

    def test_a_static_program_builds_and_runs_untraced(self):
        self.quietly("gpucc", "-c", "app.c")
        self.assert_one_notice(self.call("gpucc", "gcc", "-static", "app.o", "-o", "app"), "without tracing")
        self.call("./app")
        self.assertEqual(list(self.folder.glob("gpuprof-*")), [])

    def test_an_installation_can_be_moved_anywhere_and_taken_away(self):
        gpucc = self.copy_installation("a b, é")
        self.write("app.cu", f'extern "C" {STEP}{MAIN}')
        self.quietly(gpucc, NVCC, "app.cu", "-o", "app")
        self.assertIn(str(gpucc.parent.parent), self.call("ldd", "app").stdout)
        self.assert_traces_step(CUDA_VISIBLE_DEVICES="")
        self.quietly(gpucc, "gcc", "-c", "app.c")
        self.quietly("gcc", "app.o", "-o", "app")
        self.assert_traces_step()
        shutil.rmtree(gpucc.parent.parent)
        self.assertRegex(self.call("./app").stderr, r"\Agpuprof: not recording: .* é/.*late_link.so\n\Z")
        self.assert_traces_step(LD_LIBRARY_PATH=LIBDIR)

    @needs("ccache")
    def test_ccache_caches_nvcc_and_keeps_plain_objects_apart(self):
        self.write("app.cu", f'extern "C" {STEP}{MAIN}')
        cache = {"CCACHE_DIR": self.folder / "cache"}
        for prefix in ([], ["gpucc"], ["gpucc"]):
            self.call(*prefix, "ccache", NVCC, "-c", "app.cu", **cache)
        self.assertIn("direct_cache_hit\t1", self.call("ccache", "--print-stats", **cache).stdout)
        self.quietly(NVCC, "app.o", "-o", "app")
        self.assert_traces_step(CUDA_VISIBLE_DEVICES="")

    def test_a_script_that_runs_nvcc_is_traced_wherever_it_looks_for_it(self):
        self.write("app.cpp", f'extern "C" {STEP}{MAIN}')
        self.write("wrapper", '#!/bin/sh\nexec ${CUDA_ROOT:+$CUDA_ROOT/bin/}nvcc -x cu "$@"\n').chmod(0o755)
        self.quietly("gpucc", "./wrapper", "app.cpp", "-o", "app", CUDA_ROOT=Path(NVCC).parent.parent)
        self.assert_traces_step(CUDA_VISIBLE_DEVICES="")
        self.write("fixed", f'#!/bin/sh\nexec {NVCC} "$@"\n').chmod(0o755)
        self.assert_one_notice(self.call("gpucc", "./fixed", "-c", "app.c"), "ran no nvcc from PATH")

    def test_an_entry_of_a_select_file_that_matches_nothing_is_named(self):
        self.write("select.tau", "BEGIN_EXCLUDE_LIST\nstep\nstop\nEND_EXCLUDE_LIST\n")
        self.assert_one_notice(
            self.call("gpucc", "--gpucc-filter=select.tau", "app.c", "-o", "app"), "inlined: stop"
        )
        self.assertRegex(self.call("./app", GPUPROF_FILTER="select.tau").stderr, "inlined: stop\n")


class MpiCases:
    """`kind` names the MPI as Debian's wrappers and our libraries do."""

    def setUp(self):
        super().setUp()
        self.write("app.c", MPI_PROGRAM)
        self.wrapper = f"mpicc.{self.kind}"
        self.library = f"libgpuprof-{self.kind}.so"
        if not shutil.which(self.wrapper) or not (LIBDIR / self.library).exists():
            self.skipTest(f"gpuprof was built without {self.kind}")
        self.flags = self.call(self.wrapper, "-show").stdout.split()[1:]

    def mpi_libraries(self):
        return re.findall(r"NEEDED.*\[(lib(?:gpuprof-|mpi).*?\.so)", self.call("readelf", "-d", "app").stdout)

    def test_calls_are_traced_however_the_mpi_is_named(self):
        self.quietly("gpucc", self.wrapper, "-c", "app.c")
        own = f"lib{self.flags[-1][2:]}.so"
        path = self.call(self.wrapper, f"-print-file-name={own}").stdout.strip()
        for command in (
            [self.wrapper, "app.o"],
            ["gcc", "app.o", *self.flags],
            ["gcc", "app.o", path],
            [NVCC, "-nodlink", "-ccbin", self.wrapper, "app.o"],
            [NVCC, "-nodlink", "app.o", path],
        ):
            with self.subTest(command):
                self.quietly("gpucc", *command, "-o", "app")
                self.assertIn(self.library, self.mpi_libraries())
                trace = self.record("./app", OMPI_MCA_ess_singleton_isolated=1)
                self.assertEqual(trace.paths["main", "MPI_Barrier"], 1)

    def test_a_program_without_mpi_gets_none(self):
        self.quietly("gpucc", "gcc", "main.c", "step.c", "-o", "app")
        self.assertEqual(self.mpi_libraries(), [])

    @unittest.skipIf(SANITIZE, "a sanitizer's library cannot be loaded late")
    def test_mpi_calls_are_traced_after_a_bare_link(self):
        self.quietly("gpucc", self.wrapper, "-c", "app.c")
        self.quietly(self.wrapper, "app.o", "-o", "app")
        self.assertEqual(
            self.record("./app", OMPI_MCA_ess_singleton_isolated=1).paths["main", "MPI_Barrier"], 1
        )

    @unittest.skipIf(SANITIZE, "a sanitizer's library cannot be loaded late")
    def test_mpi_calls_are_traced_behind_a_library_that_gpucc_did_not_build(self):
        self.quietly(self.wrapper, "-Dmain=solve", "-shared", "-fPIC", "app.c", "-o", "libsolver.so")
        self.write("user.c", "int solve(int, char**);\nint main(int n, char** v) { return solve(n, v); }")
        self.quietly("gpucc", "gcc", "user.c", self.folder / "libsolver.so", "-o", "app")
        self.assertEqual(
            self.record("./app", OMPI_MCA_ess_singleton_isolated=1).paths["main", "MPI_Barrier"], 1
        )

    def test_without_our_library_there_is_one_notice(self):
        gpucc = self.copy_installation("copy")
        for file in (self.folder / "copy" / LIBDIR.name).glob(f"{self.library}*"):
            file.unlink()
        self.assert_one_notice(
            self.call(gpucc, self.wrapper, "app.c", "-o", "app"), "is not an MPI that gpuprof was built for"
        )
        self.assertNotIn(self.library, self.mpi_libraries())

    @needs("clang")
    def test_the_compiler_behind_the_wrapper_is_found_out(self):
        self.assertIn("-Xassembler", self.shown("gpucc", self.wrapper, "-c", "app.c"))
        command = self.shown("gpucc", self.wrapper, "-c", "app.c", OMPI_CC="clang", MPICH_CC="clang")
        self.assertIn("-fxray-instrument", command)
        self.quietly("gpucc", self.wrapper, "-c", "main.c", "step.c", OMPI_CC="clang", MPICH_CC="clang")
        self.quietly("gpucc", "main.o", "step.o", "-o", "app")
        self.assert_traces_step()

    def test_gpucc_behind_the_wrapper_too_adds_nothing_twice(self):
        self.quietly(
            "gpucc", self.wrapper, "main.c", "step.c", "-o", "app", OMPI_CC="gpucc", MPICH_CC="gpucc"
        )
        self.assert_traces_step()


class OpenMpi(MpiCases, WrapperCase):
    kind = "openmpi"


class Mpich(MpiCases, WrapperCase):
    kind = "mpich"


main()
