"""The runtime's CPU tests, for 64-bit Arm under qemu-user. `make check-aarch64` builds what they need."""

import subprocess
from pathlib import Path
from unittest import mock

from gpucc_cases import WrapperCase
from harness import BUILT, main

# These suites would run as they are imported.
with mock.patch("harness.main"):
    import test_annotations
    import test_gpucc_linking
    import test_gpucc_meaning
    import test_host_tracing
    import test_profile_mode
    import test_skipped_functions
    import test_tau_api

C_LIBRARY = subprocess.check_output(["aarch64-linux-gnu-gcc", "-print-file-name=libc.so.6"], text=True)
EMULATOR = ("qemu-aarch64", "-L", Path(C_LIBRARY.strip()).resolve().parent.parent)


def is_for_arm(program):
    if not program.is_file():
        return False
    with program.open("rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == 183


class Emulated:
    def emulated(self, command):
        return (*EMULATOR, *command) if is_for_arm(self.folder / command[0]) else command

    def call(self, *command, **options):
        return super().call(*self.emulated(command), **options)

    def start(self, *command, **variables):
        return super().start(*self.emulated(command), **variables)


def on_arm(cases, *left_out):
    """The cases, but for those whose names contain one of `left_out`."""
    names = [
        name for name in dir(cases) if name.startswith("test_") and any(word in name for word in left_out)
    ]
    return type(
        f"{cases.__module__}.{cases.__name__}",
        (Emulated, cases),
        dict.fromkeys(names) | {"__module__": __name__},
    )


HostWithGcc = on_arm(test_host_tracing.Gcc, "rebuilt")
HostWithClang = on_arm(test_host_tracing.Clang)
# A throttled function keeps its hooks here.
SkippingWithGcc = on_arm(test_skipped_functions.Gcc, "launches", "two_hooks")
SkippingWithClang = on_arm(test_skipped_functions.Clang)
# gpuprof run cannot start an emulated program.
Annotations = on_arm(test_annotations.Annotations, "fortran", "cpu_events", "payload")
# qemu cannot make a child that sends no signal.
Profiles = on_arm(test_profile_mode.ProfileMode, "gpu", "launches", "kernels", "cpu_events", "no_child")
TauApi = on_arm(test_tau_api.TauApi, "fortran")
# There is no nvcc for Arm here.
Linking = on_arm(test_gpucc_linking.EitherLinker, "intel", "clang", "moved", "runs_nvcc", "caches_nvcc")


class OnArm:
    guarded = guarded_plt = "-mbranch-protection=standard -march=armv8.5-a"
    binutils, jump = "aarch64-linux-gnu-", "\tb\t.*<nap_and_add|\tbr\tx"

    def test_arms_calling_conventions(self):
        chosen = sum((10 * tens + ones) ** 2 + 1 for tens in range(1, 5) for ones in range(4))
        for flags in ("-O0", "-O2", "-O2 -flto", "-Os -fPIC -fno-plt", f"-O2 {self.guarded}",
                      "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -g0"):  # fmt: skip
            with self.subTest(flags):
                source = test_gpucc_meaning.SOURCES / "conventions_arm.c"
                self.quietly(
                    "gpucc", self.compiler, *flags.split(), "-march=armv8.5-a+sve", source, "-o", "app"
                )
                calls = self.assert_says(f"11 8 44 1 {chosen}\n")
                self.assertEqual((calls["scalable"], calls["choose"], calls["first"]), (1, 50, 16))


class Gcc(OnArm, test_gpucc_meaning.Gcc):
    pass


class Clang(OnArm, test_gpucc_meaning.Clang):
    def assert_gprof_has(self, calls):
        """Clang 14 gives _mcount no caller here, so gprof has no counts even without gpucc."""
        for name in calls:
            code = self.call(f"{self.binutils}objdump", f"--disassemble={name}", "app").stdout
            self.assertRegex(code, r"\tbl\t.*_mcount")

    compiler, cxx = "aarch64-linux-gnu-clang", "aarch64-linux-gnu-clang++"


FOR_X86 = ("test_calling_conventions", "intels", "nvcc", "launch", "each_linker", "build_id")
MeaningWithGcc = on_arm(Gcc, *FOR_X86, "mpi", "fortran")
# Even without gpucc, Clang 14's symmetric transfer overflows the stack here, and its ifuncs do not link.
MeaningWithClang = on_arm(
    Clang, *FOR_X86, "symmetric", "resolvers", "gold", "collected", "device_code", "another_tool"
)
del Gcc, Clang

JUMP = """
#include <setjmp.h>
#include <unistd.h>
static jmp_buf back;
__attribute__((noinline)) void jumps(void) { longjmp(back, 1); }
int main(void) {
  if (setjmp(back) == 0) jumps();
  return usleep(200000);
}
"""


class Arm(Emulated, WrapperCase):
    def test_gccs_functions_nest_after_an_exception_and_a_longjmp(self):
        for scenario, caller in (("exception", "catcher()"), ("longjmp", "lander()")):
            trace = self.record(BUILT / "host_gcc", scenario, status=test_host_tracing.STATUS)
            self.assertEqual([visit.path for visit in trace.named("leaf")], [("main", caller, "leaf()")])

    def test_the_time_after_a_longjmp_is_that_of_where_it_lands(self):
        self.quietly("gpucc", "gcc", "-O1", self.write("jump.c", JUMP), "-o", "jump")
        trace = self.record("./jump")
        (jumper,), (main_call,) = trace.named("jumps"), trace.named("main")
        self.assertGreater(main_call.end - jumper.end, 0.2e9)

    def test_a_known_call_stack_is_not_unwound_again(self):
        self.assertEqual(self.call(BUILT / "call_stacks").stdout, "1 2 1 2 1 2 after 2 unwindings\n")

    def test_clangs_objects_are_filtered_and_work_after_a_bare_link(self):
        select = self.write("select", "BEGIN_EXCLUDE_LIST\nmain\nEND_EXCLUDE_LIST\n")
        self.quietly(
            "gpucc", "clang", "--target=aarch64-linux-gnu", f"--gpucc-filter={select}", "-c", "app.c"
        )
        self.quietly("gcc", "app.o", "-o", "app")
        self.assertEqual(self.record("./app").paths, {("step",): 1})

    def test_a_kernel_is_registered_with_all_its_arguments_and_its_stub_is_hidden(self):
        names = "abcdefghij"
        parameters = ", ".join(f"long {name}" for name in names)
        weighted = " + ".join(f"{weight} * {name}" for weight, name in enumerate(names, 1) if name != "b")
        self.write("cudart.c", f"long __cudaRegisterFunction({parameters}) {{ return {weighted}; }}")
        self.write(
            "main.c",
            f"long gpuprof_register_kernel({parameters});\nint step(int);\nint main(void) {{\n"
            "long sum = gpuprof_register_kernel(1, (long)step, 3, 4, 5, 6, 7, 8, 9, 10);\n"
            f"return step(-1) + (sum != {sum(n * n for n in range(1, 11) if n != 2)}); }}",
        )
        self.quietly("gpucc", "gcc", "-c", "main.c", "step.c")
        self.quietly("gcc", "main.o", "step.o", "cudart.c", "-o", "app")
        self.assertEqual(self.record("./app").paths, {("main",): 1})


main()
