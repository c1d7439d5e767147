"""NCCL's profiler, with two ranks on one GPU."""

import importlib.util
import unittest
from pathlib import Path

from harness import NVCC, has_gpu, main
from model_cases import MODELS
from nccl_cases import NcclCase


def nccl_library():
    """PyTorch's, or else the toolkit's."""
    wheels = importlib.util.find_spec("nvidia")
    folders = [Path(each) / "nccl" / "lib" for each in wheels.submodule_search_locations] if wheels else []
    files = [folder / "libnccl.so.2" for folder in [*folders, Path(NVCC).parents[1] / "lib64"]]
    return next((file for file in files if file.exists()), None)


@unittest.skipUnless(has_gpu() and nccl_library(), "no GPU, or no NCCL")
class OnGpu(NcclCase):
    def test_two_ranks_beside_the_users_profiler(self):
        library = nccl_library()
        self.call(
            NVCC,
            "-cudart",
            "shared",
            MODELS / "nccl.c",
            "-Xlinker",
            f"{library},-rpath,{library.parent}",
            "-o",
            "app",
        )
        trace = self.record("gpuprof", "run", "--", "./app", 2, NCCL_PROFILER_PLUGIN=self.build_tools())
        self.assertEqual(self.result.stdout.count("tool: 6 collectives"), 2)
        self.assert_two_ranks(trace)


if __name__ == "__main__":
    main()
