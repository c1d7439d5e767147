"""What --gpucc-probe=counts, =addresses and =FILE.cu build. ptxas and nvlink are the judges."""

import re

from harness import PROGRAMS, Case, main

COUNTED = PROGRAMS / "counted"
FULL = ["gpucc", "--gpucc-probe=addresses", f"--gpucc-probe={COUNTED / 'hooks.cu'}", "nvcc"]
KERNEL = "__global__ void k(float* x) { *x += 1; }\n"
LIBRARY = """
#include <cub/device/device_scan.cuh>
void use(int* values, size_t& bytes) { cub::DeviceScan::InclusiveSum(values, bytes, values, values, 100); }
"""
NAMER = """
#include <papi.h>
#include <cstdio>
__global__ void k() {}
int main() { return PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || std::puts("ran") < 0; }
"""


class Building(Case):
    def assert_twins(self, *command, levels):
        built = self.call(*command, "-cubin", "-o", "k.cubin")
        self.assertNotIn("gpucc", built.stderr)
        names = set(re.findall(rb"\.nv\.constant0\.(\w+)\0", (self.folder / "k.cubin").read_bytes()))
        kernels = {name for name in names if b"__gpuprof" not in name}
        self.assertTrue(kernels)
        self.assertEqual(len(names), (1 + levels) * len(kernels))

    def test_every_kernel_gets_its_twins(self):
        self.assert_twins(*FULL, "-arch=sm_75", "-rdc=true", "-x", "cu", COUNTED / "kernels.cuh", levels=3)
        self.assert_twins(
            "gpucc", "--gpucc-probe=addresses", "nvcc", "-arch=sm_90", self.write("use.cu", LIBRARY), levels=3
        )
        self.assert_twins(
            "gpucc",
            "--gpucc-probe=counts",
            "--gpucc-probe",
            "nvcc",
            "-arch=sm_90",
            self.write("k.cu", KERNEL),
            levels=3,
        )

    def test_the_kernels_ptx_stays_as_it_is(self):
        command = ["nvcc", "-ptx", self.write("k.cu", KERNEL), "-o", "k.ptx"]
        self.call("gpucc", *command)
        plain = (self.folder / "k.ptx").read_text()
        self.call("gpucc", "--gpucc-probe=counts", *command)
        self.assertTrue((self.folder / "k.ptx").read_text().startswith(plain + "\n// gpuprof"))

    def test_a_kernel_that_gets_none_is_named(self):
        self.write(
            "k.cu", '__device__ __noinline__ void end() { asm("exit;"); }\n__global__ void k() { end(); }\n'
        )
        said = self.call("gpucc", "--gpucc-probe=counts", "nvcc", "-c", "k.cu").stderr
        self.assertIn("k() will not count itself: a function that it calls ends the thread", said)

    def test_a_bad_probe_fails_the_build_with_the_cause(self):
        self.write("k.cu", KERNEL)
        header = "#include <gpuprof_probe.cuh>\n"
        for text, pattern in (
            (header + "GPUPROF_ON_KERNEL_END(at) {\n  absent::add(at);\n}\n", r"probe\.cu\(3\): error"),
            (header + "GPUPROF_ON_INSTRUCTION(lod, any, at) {}\n", r'probe\.cu\(2\): error: .*"lod"'),
            (header, "probe.cu cannot be a probe: it has no hook"),
        ):
            with self.subTest(pattern):
                self.write("probe.cu", text)
                result = self.call("gpucc", "--gpucc-probe=probe.cu", "nvcc", "-c", "k.cu", status=None)
                self.assertNotEqual(result.returncode, 0)
                self.assertRegex(result.stderr, pattern)
        self.assertIn("no such file", self.call("gpucc", "--gpucc-probe=absent.cu", "nvcc", status=2).stderr)

    def test_a_program_with_twins_runs_with_any_driver_or_none(self):
        self.call("gpucc", "--gpucc-probe=counts", "nvcc", self.write("app.cu", NAMER), "-lpapi", "-o", "app")
        result = self.call("./app", GPUPROF_MODE="off")
        self.assertEqual((result.stdout, result.stderr), ("ran\n", ""))

    def test_the_events_are_listed_without_cupti(self):
        listed = self.call("gpuprof", "events", "--probed", "bank", GPUPROF_CUPTI="/no/libcupti.so").stdout
        self.assertRegex(listed, "addresses +cuda:::bank_conflicts:mode=probed")


if __name__ == "__main__":
    main()
