"""Kokkos's labels, with the shared Kokkos of Debian's Trilinos."""

import csv
import io
import unittest
from pathlib import Path

import otf2
from harness import SANITIZE, SOURCE, main, on_replay
from model_cases import KERNEL, MODELS, ModelCase, built

HEADERS = Path("/usr/include/trilinos")
BUILD = ("g++", "-O1", "-g", f"-I{HEADERS}", MODELS / "kokkos.cpp", "-ltrilinos_kokkoscore")
LAUNCHES = """
#include <Kokkos_Core.hpp>
#include "workload/workload.h"
int main() {
  const Kokkos::ScopeGuard kokkos;
  for (int step = 0; step < 4; ++step)
    for (const char* label : {"relax", "heat flux"})
      Kokkos::parallel_for(label, 1, [](int) { work_launch(); });
}
"""


@unittest.skipIf(SANITIZE or not (HEADERS / "Kokkos_Core.hpp").exists(), "needs Kokkos, and no sanitizer")
class Labels(ModelCase):
    def assert_labels(self, trace):
        self.assertEqual([len(trace.named(label)) for label in (KERNEL, "sum", "solve")], [3, 1, 1])
        self.assertEqual(trace.named(KERNEL)[0].region.paradigm, otf2.Paradigm.KOKKOS)
        rows = self.table("paths")
        (path,) = [row["path"].split(" => ") for row in rows if row["name"] == KERNEL]
        self.assertEqual((path[-2].split("(")[0], "solve" in path), ("advance", True))
        self.assertEqual(sum(row["bytes"] for row in rows if "deep_copy" in row["name"]), 8 << 20)

    def test_under_gpucc(self):
        trace = self.record(built("gpucc", *BUILD))
        self.assertEqual(self.result.stdout, "6 6\n")
        self.assert_labels(trace)
        text = self.call("gpuprof", "report", self.output, "--format", "csv").stdout
        self.assertIn(KERNEL, [row["name"] for row in csv.DictReader(io.StringIO(text))])

    def test_an_unmodified_program_keeps_its_own_tool(self):
        program, tool = built(*BUILD), self.build_tools()
        alone = self.call(program, KOKKOS_PROFILE_LIBRARY=tool).stdout
        self.assertRegex(alone, r"tool: [1-9]\d* kernels")
        for options, variables in (
            ([], {"KOKKOS_PROFILE_LIBRARY": tool}),
            ([f"--kokkos-tools-library={tool}"], {}),
        ):
            self.assert_labels(self.record("gpuprof", "run", "--", program, *options, **variables))
            self.assertEqual(self.result.stdout, alone)

    def test_labels_pick_the_launches_to_count(self):
        replay = Path(on_replay()["GPUPROF_CUPTI"])
        source = self.write("launches.cpp", LAUNCHES)
        self.call("gpucc", "g++", f"-I{HEADERS}", f"-I{SOURCE}/tests", source, replay, BUILD[-1])
        variables = {"GPUPROF_METRICS": "cuda:::warps_launched", "GPUPROF_KERNELS": "heat flux:2-3"}
        trace = self.record("./a.out", **variables, **on_replay())
        self.assertEqual([number for number, kernel in enumerate(trace.kernels) if kernel.counts], [3, 5])

    def test_it_can_be_left_out(self):
        self.assertEqual(self.record(built("gpucc", *BUILD), GPUPROF_WITHOUT="kokkos").named(KERNEL), [])


if __name__ == "__main__":
    main()
