"""Compilers that are not installed, played by tests/wrapper/stand_in."""

import random
import shutil

from gpucc_cases import WrapperCase
from harness import LIBDIR, SOURCE, main, needs

FORTRAN = "subroutine step\nend\nprogram p\ncall step\nend\n"


class StandIn(WrapperCase):
    def install(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(SOURCE / "tests" / "wrapper" / "stand_in", self.folder / name)

    def arguments(self):
        return (self.folder / "arguments").read_bytes().decode().split("\0")[:-1]


class Unknown(StandIn):
    def test_it_gets_the_runtime_no_hooks_and_one_notice(self):
        compiler = self.install("own-cc")
        self.assert_one_notice(self.call("gpucc", compiler, "-c", "app.c"), "host functions.*own-cc")
        self.quietly("gpucc", compiler, "app.o", "-o", "app")
        self.assertEqual(self.record("./app").paths, {})
        self.quietly("gpucc", "--gpucc-functions=none", compiler, "-c", "app.c")

    def test_any_words_arrive_intact_and_in_order(self):
        draw = random.Random(5)
        for name in ("own-cc", "nvcc", "clang", "nvc++", "crayftn"):
            words = ["app.c", "-c"]
            for _ in range(30):
                text = "".join(draw.choices("a \t\n'\"\\$`,=*é", k=draw.randrange(6)))
                words += draw.choice([["-D", text], [f"-I{text}x"], [f"{text}.o"]])
            self.call("gpucc", self.install(name), *words, STAND_IN_RUNS="true")
            self.assertEqual(self.arguments()[: len(words)], words, name)


class HpcSdk(StandIn):
    def test_nvc(self):
        words = ["-O2", "-tp", "zen3", "-acc=gpu", "-gpu=cc90", "app.c", "-o", "app"]
        self.quietly("gpucc", self.install("nvc"), *words)
        self.assertEqual([word for word in self.arguments() if word.startswith(("-f", "-X", "-Wa"))], [])
        self.assert_traces_step()

    @needs("gfortran")
    def test_nvfortran_in_two_steps(self):
        self.write("app.f90", FORTRAN)
        compiler = self.install("nvfortran")
        self.quietly("gpucc", compiler, "-module", "modules", "-c", "app.f90", STAND_IN_RUNS="gfortran")
        self.quietly("gpucc", compiler, "app.o", "-o", "app", STAND_IN_RUNS="gfortran")
        self.assertEqual(len(self.record("./app").named("step")), 1)

    def test_as_nvccs_host_compiler(self):
        command = self.shown("gpucc", "nvcc", "-ccbin", self.install("nvc++"), "-c", "app.cu")
        self.assertIn("-Xcompiler=-Minstrument=functions", " ".join(command))


class Cray(StandIn):
    def driver(self, name):
        return self.install(f"craype/2.7/bin/{name}")

    def test_the_programming_environment_says_what_is_behind_cc(self):
        for environment, compiler, flag in (
            ("GNU", "gcc", "-Xassembler"),
            ("NVIDIA", "gcc", "-Minstrument=functions"),
            ("CRAY", "clang", "-fxray-instrument"),
        ):
            with self.subTest(environment):
                if not shutil.which(compiler):
                    self.skipTest(f"{compiler} is not installed")
                self.quietly(
                    "gpucc",
                    self.driver("cc"),
                    "app.c",
                    "-o",
                    "app",
                    PE_ENV=environment,
                    STAND_IN_RUNS=compiler,
                )
                self.assertIn(flag, self.arguments())
                self.assert_traces_step()

    @needs("gfortran")
    def test_crays_own_fortran_gets_the_runtime_and_no_hooks(self):
        self.write("app.f90", FORTRAN)
        words = ["-h", "omp", "app.f90", "-o", "app"]
        result = self.call("gpucc", self.driver("ftn"), *words, PE_ENV="CRAY", STAND_IN_RUNS="gfortran")
        self.assert_one_notice(result, "host functions.*ftn")
        self.assertEqual(self.record("./app").paths, {})

    def test_the_mpi_module_brings_our_library_for_mpich(self):
        gpucc = self.copy_installation("copy")
        ours = self.write(f"copy/{LIBDIR.name}/libgpuprof-mpich.so", "")
        self.write("mpich/lib/libmpich.so", "MPIR_Dup_fn\0libmpi_cray.so.12\0")
        link = (gpucc, self.driver("CC"), "app.o")
        self.assertIn(str(ours), " ".join(self.shown(*link, PE_ENV="CRAY", CRAY_MPICH_DIR="mpich")))
        self.assertNotIn("mpich", " ".join(self.shown(*link, PE_ENV="CRAY", CRAY_MPICH_DIR="")))


class OtherMachines(StandIn):
    def test_a_program_that_cannot_load_the_runtime_builds_as_it_does_bare(self):
        for name, flag, reason in (
            ("powerpc64le-linux-gnu-gcc-12", "-O2", "program for powerpc64le"),
            ("clang", "--target=riscv64-linux-gnu", "program for riscv64"),
            ("clang", "-m32", "64-bit"),
        ):
            result = self.call("gpucc", self.install(name), flag, "app.c", STAND_IN_RUNS="true")
            self.assert_one_notice(result, f"without tracing.*{reason}")
            self.assertEqual(self.arguments()[:2], [flag, "app.c"])
            self.assertNotIn("gpuprof", " ".join(self.arguments()))


main()
