"""What must hold of a run of tests/programs/models/nccl.c with two ranks."""

from model_cases import ModelCase

BYTES = 4 << 16


class NcclCase(ModelCase):
    def assert_two_ranks(self, trace):
        rows = {row["operation"]: row for row in self.table("nccl")}
        expected = {"AllReduce": (8, 8 * BYTES), "AllGather": (2, 4 * BYTES), "Broadcast": (2, 2 * BYTES)}
        expected |= {"Send": (2, 2 * BYTES), "Recv": (2, 2 * BYTES)}
        self.assertEqual({name: (row["calls"], row["bytes"]) for name, row in rows.items()}, expected)
        self.assertEqual([row["matched"] for row in rows.values()], [row["calls"] for row in rows.values()])

        starts = sorted(kernel.start for kernel in trace.kernels if "AllReduce" in kernel.name)
        waited = sum(late - early for early, late in zip(starts[::2], starts[1::2], strict=True)) / 1e9
        # One rank sleeps three times for 100 ms.
        self.assertGreater(waited, 0.29)
        self.assertAlmostEqual(rows["AllReduce"]["wait_s"], waited, places=6)
        self.assertAlmostEqual(
            self.waited("nccl_late_rank"), sum(row["wait_s"] for row in rows.values()), places=6
        )
        for row in self.table("paths"):
            if "ncclDevKernel" in row["name"]:
                self.assertNotIn("ncclCommInitRank", row["path"])
