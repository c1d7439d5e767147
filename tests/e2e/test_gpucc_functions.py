"""Which functions get hooks: --gpucc-functions and --gpucc-filter."""

import json
import platform
import re
import unittest

from gpucc_cases import WrapperCase
from harness import NVCC, SANITIZE, SOURCE, main, needs
from traces import line_of

LAYERS = SOURCE / "tests" / "wrapper" / "layers.cpp"
OUTLINED = ["main", "region", "outer", "grid::middle", "from_header"]
ALL = ["main", "region", "outer", "grid::middle", "inlined", "from_header"]
ON_X86 = unittest.skipUnless(platform.machine() == "x86_64", "only there does GCC hook after inlining")


def section(name, *entries):
    return "\n".join([f"BEGIN_{name}_LIST", *entries, f"END_{name}_LIST\n"])


class LayersCase(WrapperCase):
    def assert_chain(self, names):
        """The program calls each of its functions once, each from the one before."""
        visits = self.record("./app", CUDA_VISIBLE_DEVICES="").visits
        chain = [visit.name.removeprefix("(anonymous namespace)::").split("(")[0] for visit in visits]
        self.assertEqual((chain, [len(visit.path) - 1 for visit in visits]), (names, list(range(len(names)))))

    def filter(self, text):
        return f"--gpucc-filter={self.write('select file', text)}"

    def hook_calls(self, file, function):
        code = self.call("objdump", "-drC", file).stdout
        (body,) = re.findall(rf"<{re.escape(function)}>:\n(.*?)(?:\n\n|\Z)", code, re.DOTALL)
        calls = re.findall(r"\t(?:addr32 call|call|bl)\b.*\n?(?:.*R_.*)?", body)
        return sum(
            bool(re.search("gpuprof_enter|gpuprof_return|__return__|__cyg_profile", call)) for call in calls
        )


class EveryCompilerCases:
    def build(self, *flags):
        self.quietly("gpucc", self.compiler, "-O2", *flags, LAYERS, "-o", "app")

    def test_by_default_what_is_not_inlined_and_not_from_a_system_header(self):
        self.build()
        self.assert_chain(OUTLINED)

    def test_unoptimised_library_templates_have_no_hooks(self):
        self.quietly("gpucc", self.compiler, "-c", LAYERS)
        self.quietly("gpucc", self.compiler, LAYERS, "-o", "app")
        self.assert_chain(ALL)
        for file in ("layers.o", "app"):
            names = ("outer(int)", "void std::sort<char**>(char**, char**)")
            self.assertEqual([self.hook_calls(file, name) for name in names], [2, 0], file)

    def test_a_lambda_that_is_inlined_into_the_librarys_caller_of_it(self):
        source = LAYERS.with_name("handed_over.cpp")
        self.quietly("gpucc", self.compiler, "-O2", source, "-pthread", "-o", "app")
        self.call("./app", GPUPROF_OUTPUT="run")
        rows = json.loads(self.call("gpuprof", "report", "run", "--format", "json").stdout)["regions"]
        self.assertEqual([row["name"] for row in rows if row["name"].startswith("std::")], [])
        lambdas = {row["line"]: row for row in rows if row["name"].startswith("main::")}
        expected = {line_of(source, "call_twice([")[1]: 2, line_of(source, "std::thread([")[1]: 1}
        self.assertEqual({line: row["calls"] for line, row in lambdas.items()}, expected)
        for row in lambdas.values():
            self.assertGreaterEqual(row["exclusive_s"], 0.025 * row["calls"])

    def test_inlined_lambdas_are_told_apart_in_samples(self):
        source = LAYERS.with_name("handed_over.cpp")
        for level in "-g", "-g1":
            with self.subTest(level):
                self.quietly(self.compiler, "-O2", level, source, "-pthread", "-o", "app")
                self.call("gpuprof", "run", "--output", f"run{level}", "--", "./app")
                report = self.call("gpuprof", "report", f"run{level}", "--format", "json").stdout
                rows = json.loads(report)["regions"]
                self.assertEqual(
                    {row["line"] for row in rows if re.search(r"lambda|operator\(\)|\$_", row["name"])},
                    {line_of(source, text)[1] for text in ("call_twice([", "std::thread([", "}();")},
                )

    def test_all(self):
        self.build("--gpucc-functions=all")
        self.assert_chain(ALL)

    def test_none(self):
        self.build("--gpucc-functions=none")
        self.assert_chain(["region"])

    def test_a_filtered_object_has_no_hooks_in_excluded_functions(self):
        select = self.filter(
            "\ufeff# mine\r\n\r\n" + section("EXCLUDE", " int grid::#(int) ").replace("\n", "\r\n")
        )
        self.quietly("gpucc", self.compiler, select, "-O2", "-c", LAYERS)
        self.assertEqual(
            [self.hook_calls("layers.o", name) for name in ("outer(int)", "grid::middle(int)")], [2, 0]
        )
        self.quietly("gpucc", self.compiler, "layers.o", "-o", "app")
        self.assert_chain(["main", "region", "outer", "from_header"])

    def test_an_include_list_when_compiling_and_linking_at_once(self):
        self.build(self.filter(section("INCLUDE", "main", "from_#")))
        self.assert_chain(["main", "region", "from_header"])

    def test_a_header_is_excluded_by_its_name(self):
        select = self.filter(section("FILE_EXCLUDE", "*.hpp"))
        self.quietly(
            "gpucc", self.compiler, select, "-O2", "-ffunction-sections", "-c", LAYERS, "-o", "own.o"
        )
        self.quietly("gpucc", self.compiler, "own.o", "-o", "app")
        self.assert_chain(OUTLINED[:-1])


@ON_X86
class Gcc(EveryCompilerCases, LayersCase):
    compiler = "g++"

    def test_a_filter_beside_hooks_in_inlined_functions(self):
        select = self.filter(section("EXCLUDE", "int inlined(int)") + section("FILE_EXCLUDE", "*layers.hpp"))
        self.build("--gpucc-functions=all", select)
        self.assert_chain(OUTLINED[:-1])

    def test_a_filter_with_link_time_optimisation(self):
        select = self.filter(section("EXCLUDE", "outer"))
        self.quietly("gpucc", "g++", select, "-O2", "-flto", "-c", LAYERS)
        self.quietly("gpucc", "g++", select, "-O2", "-flto", "layers.o", "-o", "app")
        self.assert_chain(["main", "region", "grid::middle", "from_header"])


@needs("clang++")
@unittest.skipIf(SANITIZE, "Clang has sanitizer libraries of its own")
class Clang(EveryCompilerCases, LayersCase):
    compiler = "clang++"

    def test_what_cannot_be_left_out_is_reported(self):
        select = self.filter(section("EXCLUDE", "inlined"))
        result = self.call("gpucc", "clang++", "--gpucc-functions=all", select, "-c", LAYERS)
        self.assert_one_notice(result, "not applied in full.*GPUPROF_FILTER")

    def test_as_nvccs_host_compiler_with_a_bare_link(self):
        self.quietly("gpucc", NVCC, "-ccbin", "clang++", "-O2", "-x", "cu", "-c", LAYERS)
        self.quietly(NVCC, "-ccbin", "clang++", "layers.o", "-o", "app")
        self.assert_chain(OUTLINED)


@ON_X86
class Filter(LayersCase):
    def test_each_source_of_a_command_is_judged_by_itself_even_without_lines(self):
        self.quietly("gpucc", self.filter(section("FILE_EXCLUDE", "step.c")), "-g0", "-c", "main.c", "step.c")
        self.assertEqual((self.hook_calls("main.o", "main"), self.hook_calls("step.o", "step")), (2, 0))

    def test_nvcc(self):
        select = self.filter(section("EXCLUDE", "outer") + section("FILE_EXCLUDE", "layers.hpp"))
        self.quietly("gpucc", NVCC, select, "-O2", "-x", "cu", LAYERS, "-o", "app")
        self.assert_chain(["main", "region", "grid::middle"])

    @needs("gfortran")
    def test_fortran(self):
        self.write("app.f90", "subroutine a\nend\nsubroutine b\ncall a\nend\nprogram p\ncall b\nend\n")
        self.quietly("gpucc", self.filter(section("EXCLUDE", "B")), "app.f90", "-o", "app")
        trace = self.record("./app")
        self.assertEqual((len(trace.named("a")), len(trace.named("b"))), (1, 0))

    def test_a_compile_error_is_passed_on(self):
        self.write("bad.c", "int main( {")
        bare = self.call("gcc", "-c", "bad.c", status=1)
        wrapped = self.call("gpucc", self.filter(section("EXCLUDE", "f")), "-c", "bad.c", status=1)
        self.assertEqual(wrapped.stderr, bare.stderr)

    def test_a_malformed_or_missing_file_stops_the_build(self):
        result = self.call("gpucc", self.filter("\n\nBEGIN_EXCLUDE_LIST\nf\n"), "-c", "app.c", status=2)
        self.assert_one_notice(result, "select file, line 3")
        self.assert_one_notice(self.call("gpucc", "--gpucc-filter=absent", "-c", "app.c", status=2), "absent")
        self.assertFalse((self.folder / "app.o").exists())

    def test_a_stripped_link_cannot_be_filtered_and_says_so(self):
        result = self.call("gpucc", self.filter(section("EXCLUDE", "step")), "-s", "app.c", "-o", "app")
        self.assert_one_notice(result, "stripped")


main()
