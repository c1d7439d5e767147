"""A program that gpucc builds means what it meant: resolvers, calling conventions and tail calls."""

import itertools
import json
import platform
import re
import resource
import shutil
import unittest
from pathlib import Path

from gpucc_cases import WrapperCase
from harness import BUILD, NVCC, SANITIZE, SOURCE, main, needs, needs_clang
from traces import line_of

SOURCES = SOURCE / "tests" / "wrapper"
ALL = "--gpucc-functions=all"
ON_X86 = unittest.skipUnless(platform.machine() == "x86_64", "the programs are for x86-64")
NO_SANITIZER = unittest.skipIf(SANITIZE, "sanitizers change resolvers and tail calls themselves")
LINKERS = [f"-fuse-ld={name}" for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
# Gold orders Clang's resolvers wrongly even without gpucc, and collects the list of its sleds.
LINKERS_BUT_GOLD = [linker for linker in LINKERS if not linker.endswith("gold")]
OUTLINED = "__attribute__((noinline))"
PROBE = f'{OUTLINED} __attribute__((visibility("hidden"))) int has_wide_units(void) {{ return 1; }}\n'
IS_ODD = f"int is_even(long);\n{OUTLINED} int is_odd(long n) {{ return n == 0 ? 0 : is_even(n - 1); }}\n"
LEAF = f'{OUTLINED} void leaf(void) {{ __asm__ volatile(""); }}\n'
TAIL_CALLS_SAY = f"1 7 {3 * 1000000 + 2}\n"


def with_small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


class MeaningCase(WrapperCase):
    # The flags that guard indirect jumps, those that guard the PLT's too, and how a tail call is shown.
    guarded, guarded_plt = "-fcf-protection", "-fcf-protection -Wl,-z,ibtplt"
    binutils, jump = "", "jmp .*<nap_and_add"

    def assert_says(self, text):
        """Returns the calls of each function. Early throttling keeps the trace short, and removes hooks."""
        self.runs = getattr(self, "runs", 0) + 1
        run = f"run{self.runs}"
        result = self.call("./app", prepare=with_small_stack, GPUPROF_OUTPUT=run, GPUPROF_THROTTLE_CALLS=1000)
        self.assertEqual(result.stdout, text)
        self.assertNotIn("repairs", result.stderr)
        self.call("gpuprof", "check", run)
        report = self.call("gpuprof", "report", run, "--format", "json", "--table", "regions").stdout
        return {row["name"]: row["calls"] for row in json.loads(report)["regions"]}

    def assert_gprof_has(self, calls):
        table = self.call(f"{self.binutils}gprof", "-bp", "app").stdout
        counts = {name: int(n) for n, name in re.findall(r" (\d+) +[\d.]+ +[\d.]+ +(\w+)\n", table)}
        self.assertEqual({name: counts.get(name) for name in calls}, calls)

    def link_bare(self, *words):
        """Only the compiles go through gpucc, and get its options."""
        self.quietly("gpucc", self.compiler, "-c", *words)
        options = [word for word in map(str, words) if word.startswith("-") and not word.startswith("--")]
        objects = [Path(word).with_suffix(".o").name for word in words if not str(word).startswith("-")]
        self.quietly(self.compiler, *options, *objects, "-o", "app")


class EveryCompilerCases:
    def write_resolvers(self):
        caller = self.write(
            "caller.c", "int dispatched(void);\nint main(void) { return dispatched() - 42; }\n"
        )
        return caller, SOURCES / "resolvers.c", self.write("probe.c", PROBE)

    def test_resolvers_in_a_program(self):
        sources = self.write_resolvers()
        for flags in ("-O0", "-O3 -Wl,-z,now", "-O2 -fno-pie -no-pie", "-O2 -fno-plt", f"-O0 {ALL}",
                      f"-O2 {ALL} -fno-pie -no-pie -Wl,-z,now"):  # fmt: skip
            with self.subTest(flags):
                self.quietly("gpucc", self.compiler, *flags.split(), *sources, "-o", "app")
                self.assertEqual(self.assert_says("")["dispatched"], 1)

    def test_resolvers_in_a_library_with_each_linker(self):
        caller, *sources = self.write_resolvers()
        for linker, flags in itertools.product(LINKERS_BUT_GOLD, ([], [ALL, "-Wl,-z,now"])):
            with self.subTest(linker=linker, flags=flags):
                self.quietly(
                    "gpucc", self.compiler, "-shared", "-fPIC", linker, *flags, *sources, "-o", "libr.so"
                )
                self.quietly(self.compiler, caller, self.folder / "libr.so", "-o", "app")
                self.assertEqual(self.assert_says("")["dispatched"], 1)

    def test_resolvers_linked_by_a_bare_compiler(self):
        for flags in (["-O0"], ["-O2", ALL]):
            with self.subTest(flags):
                self.link_bare(*flags, *self.write_resolvers())
                self.assertEqual(self.assert_says("")["dispatched"], 1)

    def test_calling_conventions(self):
        source = SOURCES / "conventions.c"
        for flags in ("-O0", "-O2 -fcf-protection", "-O2 -fno-pie -no-pie", "-O2 -flto", f"-O0 {ALL}",
                      f"-O2 {ALL}", f"-O3 {ALL} -fno-pie -no-pie", f"-O2 {ALL} -fPIC -flto"):  # fmt: skip
            with self.subTest(flags):
                self.quietly("gpucc", self.compiler, *flags.split(), source, "-o", "app")
                calls = self.assert_says("7 12 1 0 2\n")
                self.assertEqual((calls["foreign"], calls["saves_all"]), (1, 1))
                self.assertFalse(calls.keys() & {"plus_six", "carry_to_eax"})
        for flags in (["-O2"], ["-O0", ALL], ["-O2", "-fPIC", ALL]):
            with self.subTest(bare=flags):
                self.link_bare(*flags, source)
                self.assertEqual(self.assert_says("7 12 1 0 2\n")["foreign"], 1)

    def test_tail_calls_take_no_stack(self):
        sources = (SOURCES / "tail_calls.c", self.write("odd.c", IS_ODD))
        for flags in (
            "-O2",
            "-O3 -fno-pie -no-pie",
            "-Os",
            "-O2 -flto",
            f"-O2 -fPIC -fno-plt {self.guarded}",
        ):
            with self.subTest(flags):
                self.quietly("gpucc", self.compiler, *flags.split(), *sources, "-o", "app")
                self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["is_odd"], 1000)
        self.link_bare("-O2", *sources)
        self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["add"], 1000)

    def test_every_tail_call_is_counted_and_their_paths_stay_short(self):
        self.quietly(
            "gpucc", self.compiler, "-O2", SOURCES / "tail_calls.c", self.write("odd.c", IS_ODD), "-o", "app"
        )
        self.call("./app", GPUPROF_OUTPUT="run", GPUPROF_MODE="profile", GPUPROF_THROTTLE=0)
        rows = json.loads(self.call("gpuprof", "report", "run", "--format", "json").stdout)["paths"]
        self.assertEqual(
            {row["path"]: row["calls"] for row in rows if row["id"] != 0},
            {
                "main": 1,
                "main => is_even": 500001,
                "main => is_even => is_odd": 500000,
                "main => gcd_by_subtraction": 1,
                "main => add": 1000000,
                "main => add => loop": 1000000,
            },
        )

    def test_tail_calls_take_no_stack_in_intels_syntax(self):
        sources = (SOURCES / "tail_calls.c", self.write("odd.c", IS_ODD))
        for flags in ("-O2", "-O2 -fPIC -pipe", "-O2 -flto"):
            with self.subTest(flags):
                self.quietly("gpucc", self.compiler, "-masm=intel", *flags.split(), *sources, "-o", "app")
                self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["is_odd"], 1000)
        self.link_bare("-O2", "-masm=intel", *sources)
        self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["add"], 1000)

    def test_tail_calls_take_no_stack_in_preprocessed_code(self):
        self.quietly(self.compiler, "-E", SOURCES / "tail_calls.c", "-o", "calls.i")
        for flags in ([], ["-ffunction-sections", "-Wl,--gc-sections", "-w"]):
            with self.subTest(flags):
                self.link_bare("-O2", *flags, "calls.i", self.write("odd.c", IS_ODD))
                self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["add"], 1000)
        self.quietly("gpucc", self.compiler, "-O2", "calls.i", "odd.c", "-o", "app")
        self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["add"], 1000)

    def test_gprof_counts_beside_the_hooks(self):
        def assert_both_count():
            (self.folder / "gmon.out").unlink(missing_ok=True)
            calls = self.assert_says(TAIL_CALLS_SAY)
            self.assertGreaterEqual(calls["add"], 1000)
            self.assertEqual((calls["main"], calls.get("unhooked")), (1, None))
            self.assert_gprof_has({"is_even": 500001, "is_odd": 500000, "add": 1000000, "loop": 1000000})

        unhooked = "__attribute__((constructor, no_instrument_function)) void unhooked(void) {}\n"
        sources = (SOURCES / "tail_calls.c", self.write("odd.c", unhooked + IS_ODD))
        early = ["-mfentry"] if self.binutils == "" else []
        for flags in (
            [],
            ["-fno-pie", "-no-pie", *early],
            ["-flto"],
            ["-fPIC", "-fno-plt", *self.guarded.split()],
        ):
            with self.subTest(flags):
                self.quietly("gpucc", self.compiler, "-O2", "-pg", *flags, *sources, "-o", "app")
                assert_both_count()
        self.link_bare("-O2", "-pg", *sources)
        assert_both_count()
        self.quietly("gpucc", self.compiler, "-pg", "tail_calls.o", "odd.o", "-o", "app")
        assert_both_count()
        select = self.write("select", "BEGIN_EXCLUDE_LIST\nloop\nEND_EXCLUDE_LIST\n")
        self.quietly("gpucc", f"--gpucc-filter={select}", self.compiler, "-O2", "-pg", "-c", *sources)
        self.quietly("gpucc", self.compiler, "-pg", "tail_calls.o", "odd.o", "-o", "app")
        assert_both_count()
        self.assertNotIn("loop", self.assert_says(TAIL_CALLS_SAY))

    def test_symmetric_transfer_takes_no_stack(self):
        for flags in (["-O2"], ["-O3", "-flto"]):
            with self.subTest(flags):
                self.quietly("gpucc", self.cxx, "-std=c++20", *flags, SOURCES / "relay.cpp", "-o", "app")
                self.assertEqual(self.assert_says("1000000\n")["main"], 1)

    def test_as_nvccs_host_compiler(self):
        sources = (SOURCES / "tail_calls.c", self.write("odd.c", IS_ODD))
        self.quietly("gpucc", NVCC, "-ccbin", self.compiler, "-O2", *sources, "-o", "app")
        self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["loop"], 1000)

    def test_a_function_that_is_tail_called_lies_inside_its_caller(self):
        expected = {
            ("main",): 1,
            ("main", "outer"): 6,
            ("main", "outer", "inner"): 3,
            ("main", "outer", "inner", "leaf"): 3,
            ("main", "releases"): 3,
            ("main", "leaf"): 3,
            ("main", "marked"): 3,
            ("main", "marked", "region"): 3,
            ("main", "marked", "region", "leaf"): 3,
        }
        leaf = self.write("leaf.c", LEAF)
        library = self.folder / "libleaf.so"
        self.quietly("gpucc", self.compiler, "-O2", "-shared", "-fPIC", leaf, "-o", library)
        for words in (["-O2", leaf], ["-Os", leaf], ["-O2", library], ["-O2", "-fno-plt", library],
                      ["-O2", *self.guarded_plt.split(), library]):  # fmt: skip
            with self.subTest(words):
                self.quietly("gpucc", self.compiler, SOURCES / "last_calls.c", *words, "-o", "app")
                trace = self.record("./app")
                self.assertEqual(trace.paths, expected)
                self.assertNotRegex(trace.notes, "repairs|split")

    def test_a_function_without_hooks_that_is_tail_called_is_its_callers_time(self):
        source = SOURCES / "last_library_call.cpp"
        self.quietly(self.cxx, "-O2", "-shared", "-fPIC", "-DLIBRARY", source, "-o", "libplain.so")
        shutil.copy(self.folder / "libplain.so", self.write("plugins/libplugin.so", ""))
        libraries = ("-L.", "-lplain", "-ldl", "-Wl,-rpath,$ORIGIN:$ORIGIN/plugins,--enable-new-dtags")
        for flags in ("-O2", "-O2 -fno-plt", f"-O2 {self.guarded_plt}"):
            with self.subTest(flags):
                self.quietly("gpucc", self.cxx, *flags.split(), source, *libraries, "-o", "app")
                code = self.call(f"{self.binutils}objdump", "--disassemble=passes_on", "-C", "app").stdout
                self.assertRegex(code, self.jump)
                trace = self.record("./app")
                self.assertEqual(self.result.stdout, f"{28 + 2 * 2 + 3}\n")
                (passes_on,) = trace.named("passes_on")
                self.assertGreaterEqual(passes_on.end - passes_on.start, 0.0499e9)
                self.assertGreaterEqual(trace.named("passes_large")[0].start - passes_on.end, 0.0299e9)
                self.assertGreaterEqual(min(v.end - v.start for v in trace.named("is_called_back")), 0.0199e9)
                for path in ("is_called_back leaf", "by_pointer leaf", "opens_in_turn opens"):
                    self.assertEqual(trace.paths[("main", *path.split())], 2, path)

    def test_a_wait_in_the_c_library_that_is_a_tail_call_is_its_callers_and_can_be_cancelled(self):
        source = SOURCES / "last_wait.cpp"
        for flags in ("-O2", "-Os -fno-plt", "-O2 -flto", "bare"):
            with self.subTest(flags):
                if flags == "bare":
                    self.quietly("gpucc", self.cxx, "-O2", "-c", source)
                    self.quietly(self.cxx, "last_wait.o", "-pthread", "-o", "app")
                else:
                    self.quietly("gpucc", self.cxx, *flags.split(), source, "-pthread", "-o", "app")
                trace = self.record("./app")
                self.assertEqual(self.result.stdout, "unwound\n")
                (nap,) = (visit for visit in trace.named("nap") if visit.path[0] == "main")
                (whole,) = trace.named("main")
                self.assertGreaterEqual(nap.end - nap.start, 0.0499e9)
                self.assertGreaterEqual(whole.end - nap.end, 0.0299e9)

    def test_a_launch_keeps_its_caller_and_line_whichever_calls_are_tail_calls(self):
        source = SOURCES / "last_launch.cu"
        folder = BUILD / "tests" / "stand_in"
        flags = ("-O2", "-gencode", "arch=compute_80,code=compute_80", "--no-compress", "-cudart", "none")
        flags += ("-ccbin", self.cxx, "-Xlinker", folder / "libcuda.so.1")
        lines = [line_of(source, "<<<1, 32>>>")] * 2 + [line_of(source, "<<<1, 64>>>")]
        # Without inlining, the kernel's host function makes a tail call too.
        for inlining in ("-finline-functions", "-fno-inline"):
            with self.subTest(inlining):
                self.call("gpucc", "--gpucc-probe", NVCC, *flags, "-Xcompiler", inlining, source, "-o", "app")
                code = self.call("objdump", "-d", "app").stdout
                self.assertRegex(code, r"jmp +\w+ <__wrap_cudaDeviceSynchronize>")
                trace = self.record("./app", LD_LIBRARY_PATH=folder)
                self.assertEqual([kernel.line for kernel in trace.kernels], lines)
                self.assertEqual(trace.paths["main", "launch(unsigned int)", "cudaLaunchKernel"], 2)
                self.assertEqual(trace.paths["main", "cudaLaunchKernel"], 1)
                self.assertEqual(trace.paths["main", "wait_for_gpu()", "cudaDeviceSynchronize"], 1)

    def test_code_without_unwind_tables(self):
        self.link_bare("-O2", "-g", "-fno-asynchronous-unwind-tables", "main.c", "step.c")
        self.assert_traces_step()

    def test_a_link_has_a_build_id_unless_the_user_chose(self):
        def build_ids(*flags):
            self.quietly("gpucc", self.compiler, *flags, "app.c", "-o", "app")
            return re.findall(r"Build ID: (\w+)", self.call("readelf", "-n", "app").stdout)

        # As where the compiler asks for none.
        real = shutil.which("ld")
        script = (
            '#!/bin/sh\nfor w; do shift; [ "$w$seen" = --build-id ] && seen=1 || set -- "$@" "$w"; done\n'
        )
        self.write("tools/ld", f'{script}exec {real} "$@"\n').chmod(0o755)
        self.quietly(self.compiler, "-Btools", "app.c", "-o", "bare")
        self.assertNotIn("Build ID", self.call("readelf", "-n", "bare").stdout)
        self.assertEqual(len(build_ids("-Btools")), 1)
        self.assertEqual(build_ids("-Wl,--build-id=none"), [])
        self.assertEqual(build_ids("-Xlinker", "--build-id=0x1234abcd"), ["1234abcd"])


@ON_X86
@NO_SANITIZER
class Gcc(EveryCompilerCases, MeaningCase):
    compiler, cxx = "gcc", "g++"

    def test_coroutines_get_the_default_hooks_in_place_of_all(self):
        result = self.call("gpucc", "g++", ALL, "-std=c++20", "-O2", SOURCES / "relay.cpp", "-o", "app")
        self.assert_one_notice(result, "coroutines")
        self.assertEqual(self.assert_says("1000000\n")["main"], 1)

    def test_resolvers_with_link_time_optimisation(self):
        for flags in ([], [ALL]):
            self.quietly("gpucc", "gcc", "-O2", "-flto", *flags, *self.write_resolvers(), "-o", "app")
            self.assertEqual(self.assert_says("")["dispatched"], 1)

    @needs("mpicc.openmpi")
    def test_an_mpi_call_that_is_a_tail_call_keeps_its_caller(self):
        self.write(
            "app.c",
            f"#include <mpi.h>\n{OUTLINED} void meet(void) {{ MPI_Barrier(MPI_COMM_WORLD); }}\n"
            "int main(void) { MPI_Init(0, 0); meet(); MPI_Barrier(MPI_COMM_WORLD); MPI_Finalize(); }\n",
        )
        self.quietly("gpucc", "mpicc.openmpi", "-O2", "app.c", "-o", "app")
        paths = self.record("./app", OMPI_MCA_ess_singleton_isolated=1).paths
        self.assertEqual((paths["main", "meet", "MPI_Barrier"], paths["main", "MPI_Barrier"]), (1, 1))

    @needs("gfortran")
    def test_fortrans_tail_calls_take_no_stack(self):
        self.quietly("gpucc", "gfortran", "-O2", "-fno-inline", SOURCES / "tail_calls.f90", "-o", "app")
        self.assertGreaterEqual(self.assert_says("T\n")["is_odd_"], 1000)


@ON_X86
@needs_clang
class Clang(EveryCompilerCases, MeaningCase):
    compiler, cxx = "clang", "clang++"

    def test_musttail_takes_no_stack_even_unoptimised(self):
        self.write(
            "app.c",
            "int count(int n) { if (n == 0) return 0; __attribute__((musttail)) return count(n - 1); }\n"
            "int main(void) { return count(1000000); }\n",
        )
        self.quietly("gpucc", self.compiler, "app.c", "-o", "app")
        self.assertGreaterEqual(self.assert_says("")["count"], 1000)

    def test_tail_calls_take_no_stack_beside_device_code(self):
        kernel = "__attribute__((device)) int on_gpu(int n) { return n; }\n"
        odd = self.write("odd.cu", f'{kernel}extern "C" {{\n{IS_ODD}}}\n')
        self.quietly("gpucc", "clang", "-O2", "-c", SOURCES / "tail_calls.c")
        # The device's half stays assembly, which needs no toolkit that this Clang knows.
        cuda = ("-O2", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_80", "-w")
        self.quietly("gpucc", "clang", *cuda, "--cuda-device-only", "-S", odd, "-o", "odd.ptx")
        self.assertNotRegex((self.folder / "odd.ptx").read_text(), "gpuprof|fentry|mcount")
        self.quietly("gpucc", "clang", *cuda, "--cuda-host-only", "-c", odd)
        self.quietly("gpucc", "clang", "tail_calls.o", "odd.o", "-o", "app")
        self.assertGreaterEqual(self.assert_says(TAIL_CALLS_SAY)["is_odd"], 1000)

    def test_a_modules_functions_are_hooked_in_one_step_or_two(self):
        self.write(
            "part.cppm", f"export module part;\nexport {OUTLINED} int triple(int n) {{ return 3 * n; }}\n"
        )
        self.write("user.cpp", "import part;\nint main(int count, char**) { return triple(count) - 3; }\n")
        compiler = ("gpucc", self.cxx, "-O1")
        self.quietly(*compiler, "-std=c++20", "--precompile", "part.cppm", "-o", "part.pcm")
        self.quietly(*compiler, "-std=c++20", "-fprebuilt-module-path=.", "-c", "user.cpp")
        for words in (["-std=c++20", "part.cppm"], ["part.pcm"]):
            with self.subTest(words):
                self.quietly(*compiler, "-c", *words, "-o", "part.o")
                self.quietly(self.cxx, "user.o", "part.o", "-o", "app")
                self.assertEqual(list(self.assert_says("").values()), [1, 1])

    def test_code_that_is_left_room_for_another_tool_gets_no_hooks(self):
        sources = (SOURCES / "tail_calls.c", self.write("odd.c", IS_ODD))
        result = self.call("gpucc", "clang", "-O2", "-fpatchable-function-entry=5", *sources, "-o", "app")
        self.assert_one_notice(result, "--gpucc-functions=all")
        self.assertEqual(self.call("./app", prepare=with_small_stack).stdout, TAIL_CALLS_SAY)

    @needs("ld.gold")
    def test_gold_is_said_to_collect_the_list_of_sleds(self):
        result = self.call("gpucc", "clang", "-fuse-ld=gold", "-Wl,--gc-sections", "app.c", "-o", "app")
        self.assert_one_notice(result, "gold")
        self.quietly("gpucc", "clang", "-c", "app.c")
        self.quietly("gpucc", "clang", "-fuse-ld=gold", "-Wl,--gc-sections", "app.o", "-o", "app")
        self.assert_traces_step()

    def test_sleds_become_hooks_in_a_stripped_and_collected_link(self):
        for linker in LINKERS_BUT_GOLD:
            with self.subTest(linker):
                flags = ("-s", "-ffunction-sections", "-Wl,--gc-sections", linker)
                self.quietly("gpucc", "clang", "-O2", *flags, "main.c", "step.c", "-o", "app")
                self.assertEqual(sorted(len(path) for path in self.record("./app").paths), [1, 2])

    def test_code_made_in_a_bare_link_has_no_hooks(self):
        self.link_bare("-O2", "-flto", "main.c", "step.c")
        self.assertEqual(self.record("./app", gaps=True).visits, [])


main()
