"""What --gpucc-probe builds. ptxas and nvlink are the judges."""

import os
import re

from harness import BINDIR, BUILT, NVCC, SOURCE, has_gpu, main, needs
from traces import TracingCase

KERNELS = """
template <class T> __global__ void scale(T* values, int count) {
  if (threadIdx.x >= count) return;
  __syncthreads();
  values[threadIdx.x] *= 2;
}
__device__ int other(int);
static __global__ void call(int* value) { *value = other(*value); }
void launch() {
  scale<float><<<1, 1>>>(nullptr, 0);
  scale<int><<<1, 1>>>(nullptr, 0);
  call<<<1, 1>>>(nullptr);
}
"""
OTHER = "__device__ int other(int value) { return value + 1; }\n"
LIBRARIES = """
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
void use(int* values, size_t& bytes) {
  thrust::sort(thrust::device, values, values + bytes);
  cub::DeviceScan::InclusiveSum(values, bytes, values, values, 100);
}
"""
LAUNCHER = """
#include <algorithm>
__global__ void k() {}
void launch() { k<<<1, 1>>>(); }
auto larger = static_cast<const int& (*)(const int&, const int&)>(std::max);
"""
PROJECT = """
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 90-real)
project(app CUDA)
find_package(gpuprof REQUIRED)
add_executable(app k.cu)
target_compile_options(app PRIVATE --no-compress)
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
gpuprof_instrument(app --gpucc-probe)
"""
PROBE = ("gpucc", "--gpucc-probe", "nvcc")


def entries(ptx):
    return re.findall(r"\.entry ([\w$]+)", ptx)


def twins_in(path):
    return set(re.findall(rb"\.text\.(\w+__gpuprof1_\d+)\0", path.read_bytes()))


class Building(TracingCase):
    def test_every_kernel_of_the_examples_and_of_thrust_and_cub_gets_a_twin_that_ptxas_takes(self):
        sources = [path for path in (SOURCE / "examples").glob("*.cu") if "mpi.h" not in path.read_text()]
        for source, detail in [
            *((path, "blocks") for path in sources),
            (self.write("use.cu", LIBRARIES), "kernels"),
        ]:
            with self.subTest(source.name):
                built = self.call(
                    "gpucc", f"--gpucc-probe={detail}", "nvcc", "-arch=sm_90", "-ptx", source, "-o", "k.ptx"
                )
                self.assertEqual(built.stderr, "")
                names = entries((self.folder / "k.ptx").read_text())
                suffix = r"__gpuprof1_\d+" + "_blocks" * (detail == "blocks")
                self.assertGreater(len(names), 0)
                self.assertEqual([re.fullmatch(f"(.*){suffix}", name)[1] for name in names[1::2]], names[::2])
                self.call("ptxas", "-arch=sm_90", "-O1", "k.ptx", "-o", "k.cubin")

    def test_each_target_has_twins_and_the_kernels_own_ptx_is_unchanged(self):
        self.write("k.cu", KERNELS + OTHER)
        targets = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (75, 90)]
        self.call(*PROBE, *targets, "-MD", "--keep", "-c", "k.cu")
        self.assertIn("cuda_runtime.h", (self.folder / "k.d").read_text())
        self.assertEqual([len(twins_in(cubin)) for cubin in self.folder.glob("*.cubin")], [3, 3])
        self.call("nvcc", "-arch=compute_90", "-lineinfo", "-ptx", "k.cu", "-o", "plain.ptx")
        probed = (self.folder / "k.compute_90.ptx").read_text()
        without_twins = re.sub(
            r"\n(\.visible )?\.entry \w+__gpuprof1_\d+\(.*?_done:\n\tret;\n}", "", probed, flags=re.S
        )
        self.assertEqual(without_twins, (self.folder / "plain.ptx").read_text())

    def test_launch_stubs_lose_their_hooks_and_the_programs_functions_keep_theirs(self):
        self.write("k.cu", LAUNCHER)
        self.call(*PROBE, "-O2", "-Xcompiler", "-fno-inline", "-c", "k.cu")
        functions = re.findall(r"<(\w+)>:\n(.*?)(?:\n\n|\Z)", self.call("objdump", "-dr", "k.o").stdout, re.S)
        is_hooked = {name: "gpuprof_enter" in code for name, code in functions}
        self.assertEqual([is_hooked[name] for name in is_hooked if "__device_stub__Z1kv" in name], [False])
        self.assertTrue(is_hooked["_Z6launchv"])
        self.assertTrue(is_hooked["_ZSt3maxIiERKT_S2_S2_"])

    def test_the_nvcc_that_the_user_named_builds_though_its_profile_changes_the_path(self):
        (self.folder / "site").mkdir()
        self.write("site/nvcc", f'#!/bin/sh\nexec "{NVCC}" -DKERNEL=from_site "$@"\n').chmod(0o755)
        self.write("k.cu", "__global__ void KERNEL() {}\nint main() { KERNEL<<<1, 1>>>(); }\n")
        path = f"{self.folder}/site:{BINDIR}:{os.environ['PATH']}"
        self.call(*PROBE, "-gencode=arch=compute_90,code=sm_90", "--no-compress", "k.cu", PATH=path)
        self.assertEqual(twins_in(self.folder / "a.out"), {b"_Z9from_sitev__gpuprof1_0"})

    def test_twins_outlive_separate_compilation_into_a_shared_library(self):
        self.write("k.cu", KERNELS)
        self.write("other.cu", OTHER)
        self.write("main.cpp", "void launch();\nint main() { launch(); }\n")
        flags = ["-gencode=arch=compute_90,code=sm_90", "--no-compress", "-Xcompiler", "-fPIC"]
        self.call(*PROBE, *flags, "-dc", "k.cu", "other.cu")
        self.call(*PROBE, *flags, "-shared", "--keep", "k.o", "other.o", "-o", "libk.so")
        (linked,) = self.folder.glob("*dlink*.cubin")
        self.assertEqual(len(twins_in(linked)), 3)
        self.call("gpucc", "g++", "main.cpp", "-L.", "-lk", f"-Wl,-rpath,{self.folder}", "-o", "app")
        trace = self.record("./app", GPUPROF_KERNEL_TIMER="probes", gaps=False)
        self.assertNotIn("not linked with", trace.notes)

    @needs("cmake", "ninja")
    def test_the_cmake_package_gives_probes_to_the_device_link_and_the_host_link(self):
        self.write("k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
        self.write("CMakeLists.txt", PROJECT)
        self.call("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={BINDIR.parent}", ".")
        self.call("ninja")
        self.assertEqual(len(twins_in(self.folder / "app")), 1)
        self.assertNotIn("not linked with", self.record("./app", GPUPROF_KERNEL_TIMER="probes").notes)

    def test_what_cannot_be_probed_is_named_and_still_built(self):
        self.write("k.cu", "__global__ void plain(int* value) { *value = 1; }\n")
        for flags, reason in (["-G"], "it is built with -G"), (["-dlto", "-dc"], "link-time optimisation"):
            built = self.call(*PROBE, "-arch=sm_90", *flags, "-c", "k.cu")
            self.assertIn(f"gpucc: plain(int*) will not time itself: {reason}", built.stderr)

    def test_if_ptxas_refuses_a_twin_the_kernel_is_built_alone_and_the_users_own_errors_stay(self):
        self.write("clash.cu", '__global__ void clash() { asm volatile(".reg .f64 %gpuprof_born;"); }\n')
        built = self.call(*PROBE, "-arch=sm_90", "-cubin", "clash.cu")
        self.assertEqual(
            built.stderr, "gpucc: clash() will not time itself: ptxas refuses its file with probes\n"
        )
        self.assertIn(b"_Z5clashv", (self.folder / "clash.cubin").read_bytes())
        self.write("bad.cu", '__global__ void bad() { asm volatile("nonsense;"); }\n')
        failed = self.call(*PROBE, "-cubin", "bad.cu", status=255)
        self.assertIn("nonsense", failed.stderr)
        self.assertNotIn("gpuprof", failed.stderr)

    def test_host_code_that_only_copies_links_with_either_runtime_and_other_code_with_none(self):
        self.write("copy.c", "int cudaMemcpy();\nint main(void) { return cudaMemcpy(0, 0, 0, 0) == -1; }\n")
        self.write("none.c", "int main(void) { return 0; }\n")
        steps = self.call("nvcc", "--dryrun", "none.c").stderr
        folders = re.findall(r'"-L([^"]*)"', steps)
        paths = [f"-L{folder}" for folder in folders] + [f"-Wl,-rpath,{folder}" for folder in folders[-1:]]
        for inputs in ["copy.c", "-lcudart"], ["copy.c", "-lcudart_static"], ["none.c"]:
            self.call("gpucc", "--gpucc-probe", "gcc", *paths, *inputs, "-o", "app")
            self.assertIn(("main",), self.record("./app").paths)

    def test_without_a_gpu_the_host_is_traced_and_the_reason_given(self):
        if has_gpu():
            self.skipTest("there is a GPU")
        trace = self.record(BUILT / "probed_gpu", "unprobed")
        self.assertIn(("main",), trace.paths)
        self.assertIn("no NVIDIA driver", trace.notes)

    def test_probes_that_are_asked_for_and_missing_are_explained(self):
        self.write("none.c", "int main(void) { return 0; }\n")
        self.call("gpucc", "gcc", "none.c", "-o", "app")
        self.assertIn(
            "not linked with --gpucc-probe", self.record("./app", GPUPROF_KERNEL_TIMER="probes").notes
        )
        self.assertIn("give kernels or blocks", self.call("gpucc", "--gpucc-probe=x", "gcc", status=2).stderr)


main()
