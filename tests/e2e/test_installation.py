"""What an installation offers to other tools. Each case uses a copy of it that has been moved."""

import re
import shutil

from harness import BINDIR, main, needs
from traces import TracingCase

MARKED = """#include <gpuprof.h>
#include <papi.h>
__attribute__((noinline)) int step(void) { return PAPI_is_initialized(); }
int main(void) {
  gpuprof_region_begin("marked");
  const int status = step();
  gpuprof_region_end("marked");
  return status;
}
"""


class Installation(TracingCase):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "moved"
        shutil.copytree(
            BINDIR.parent, self.prefix, symlinks=True, ignore=shutil.ignore_patterns("*.a", "PAPI*", "papi_*")
        )

    def page(self, name):
        """As plain text on one line."""
        path = self.prefix / "share" / "man" / f"man{name[-1]}" / name
        self.assertEqual(self.call("mandoc", "-Tlint", "-Wwarning", path).stdout, "")
        return " ".join(re.sub(".\b", "", self.call("mandoc", "-Tascii", "-Owidth=500", path).stdout).split())

    def completions(self, *words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1"; echo "${COMPREPLY[@]}"'
        return self.call(
            "bash", "-c", script, self.prefix / "share/bash-completion/completions" / words[0], *words
        ).stdout.split()

    @needs("mandoc")
    def test_the_pages_are_clean_and_have_every_option_variable_and_function(self):
        commands = re.findall(r"(?m)^  ([a-z]+) ", self.call("gpuprof", "--help").stdout)
        self.assertIn("report", commands)
        helps = "".join(self.call("gpuprof", command, "--help").stdout for command in commands)
        expected = {
            "gpuprof.1": [f"gpuprof {command}" for command in commands]
            + re.findall(r"--(?!help)[a-z][a-z-]*", helps),
            "gpuprof-env.7": re.findall(r"GPUPROF_[A-Z_]+", helps),
            "gpucc.1": re.findall(r"--gpucc-[a-z]+", self.call("gpucc", "--gpucc-help").stdout),
            "gpuprof.3": re.findall(
                r"INLINE void (gpuprof_\w+)", (self.prefix / "include" / "gpuprof.h").read_text()
            ),
            "papi-cuda.7": [":mode=sampled"],
        }
        for name, words in expected.items():
            page = self.page(name)
            self.assertEqual((bool(words), [word for word in words if word not in page]), (True, []), name)

    def test_bash_completes_commands_options_and_choices(self):
        for words, expected in (
            (("gpuprof", "r"), ["run", "report"]),
            (("gpuprof", "report", "run", "--f"), ["--format", "--from", "--function"]),
            (("gpuprof", "report", "--format", "t"), ["text", "tau"]),
            (("gpuprof", "report", "-o", ""), []),
            (("gpuprof", "run", "--", "ls", "--m"), []),
            (("gpucc", "gcc", "--gpucc-s"), ["--gpucc-show"]),
        ):
            self.assertEqual(self.completions(*words), expected, words)

    def test_pkg_config_gives_the_headers_and_the_wrapper(self):
        def ask(option):
            return self.call(
                "pkg-config", option, "gpuprof", PKG_CONFIG_PATH=self.prefix / "lib" / "pkgconfig"
            ).stdout.split()

        self.write("marked.c", MARKED)
        self.call("gcc", *ask("--cflags"), "-c", "marked.c")
        self.call(*ask("--variable=gpucc"), "gcc", "marked.c", "-lpapi", "-o", "marked")
        self.assertEqual(self.record("./marked").paths["main", "marked", "step"], 1)

    @needs("cmake")
    def test_the_cmake_package_instruments_one_target_and_leaves_another(self):
        self.write("marked.c", MARKED)
        self.write(
            "CMakeLists.txt",
            """cmake_minimum_required(VERSION 3.18)
            project(user C)
            find_package(gpuprof 0.1 REQUIRED)
            foreach(target plain traced)
              add_executable(${target} marked.c)
              target_link_libraries(${target} gpuprof::headers gpuprof::papi)
            endforeach()
            gpuprof_instrument(traced --gpucc-functions=none)""",
        )
        self.call("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call("cmake", "--build", "build")
        self.assertEqual(self.call("build/plain").stderr, "")
        self.assertEqual(self.record("build/traced").paths, {("marked",): 1})

    @needs("modulecmd")
    def test_the_module_puts_it_on_the_paths(self):
        script = 'eval "$(modulecmd sh load gpuprof)" && command -v gpucc && pkg-config --modversion gpuprof'
        found, version = self.call(
            "sh", "-c", script, MODULEPATH=self.prefix / "share" / "modulefiles"
        ).stdout.split()
        self.assertEqual(
            (found, f"gpuprof {version}\n"),
            (str(self.prefix / "bin" / "gpucc"), self.call("gpuprof", "--version").stdout),
        )


main()
