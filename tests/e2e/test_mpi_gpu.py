"""The halo example with 4 ranks: on the GPU if there is one, and else on the CPU."""

import unittest
from collections import Counter

from harness import BUILT, SOURCE, has_gpu, main
from mpi_cases import Message, MpiCase, find_mpi, rank_of

RANKS = 4
SLOW_RANK = 2
ROW_BYTES = 1024 * 8


class Halo(MpiCase):
    kind = "openmpi" if find_mpi("openmpi") else "mpich"

    def solve(self, steps):
        options = ["-O2", "-ccbin", self.mpi.tool("mpicxx"), *["-arch=native"] * has_gpu()]
        self.call("gpucc", "nvcc", *options, SOURCE / "examples" / "halo.cu", "-o", "halo")
        result = self.launch(RANKS, "./halo", steps, SLOW_RANK)
        where = "GPU" if has_gpu() else "CPU"
        self.assertIn(f"{steps} steps on the {where}, total heat 1024.000\n", result.stdout)
        self.assertEqual(len(self.said("wrote")), 1, result.stderr)

    def test_the_report_names_the_slow_rank(self):
        steps = 300 if has_gpu() else 50
        self.solve(steps)
        trace = self.sound_trace(self.output)
        sides = [(1, 0), (-1, 1)]
        halos = {
            Message(r, (r + way) % RANKS, tag, ROW_BYTES): steps for r in range(RANKS) for way, tag in sides
        }
        self.assert_messages(trace, Counter(halos))
        self.assertEqual(len(trace.events("MpiCollectiveEnd")), RANKS * steps // 10)
        report = self.call("gpuprof", "report", self.output, "--all").stdout
        self.assertIn(f"the slowest is MPI Rank {SLOW_RANK}", report)
        self.assertIn(f"Rank {SLOW_RANK} causes", self.call("gpuprof", "report", self.output).stdout)
        if not has_gpu():
            return
        kernels = Counter((kernel.name.split("(")[0], rank_of(kernel.location)) for kernel in trace.kernels)
        self.assertEqual(
            kernels, {("relax", r): steps for r in range(RANKS)} | {("dawdle", SLOW_RANK): steps}
        )
        self.assertEqual(sum(copy.bytes == ROW_BYTES for copy in trace.copies), RANKS * steps * 4)
        listed = self.call("nvidia-smi", "-L").stdout
        uuids = [p.value for p in trace.definitions.system_tree_node_properties if p.name == "UUID"]
        self.assertEqual(len(uuids), min(RANKS, listed.count("UUID: GPU-")))
        for uuid in uuids:
            self.assertIn(str(uuid), listed)

    @unittest.skipUnless(has_gpu(), "there is no GPU")
    def test_processes_that_compete_for_the_counters_count_exactly_or_say_that_they_cannot(self):
        # A module's first launch runs a kernel of the driver's too.
        steps = ["launch", "wait", "start_counting", "launch", "sleep*15", "stop_counting"]
        keep_apart = 'exec "$0" "$@" >"said-$$"'
        self.launch(3, "sh", "-c", keep_apart, BUILT / "steps_gpu", *steps)
        said = [path.read_text() for path in self.folder.glob("said-*")]
        counted = [text for text in said if text == f"counted {1024 * 256 // 32} warps\n"]
        refused = [
            text for text in said if text.startswith("PAPI failed: Event exists, but cannot be counted")
        ]
        print(f"# {len(counted)} counted, and {len(refused)} were refused")
        self.assertTrue(counted and len(counted) + len(refused) == 3, said)
        for folder in self.folder.glob("run*"):
            self.assertEqual(len(self.sound_trace(folder).kernels), 2)


if __name__ == "__main__":
    main()
