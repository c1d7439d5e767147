"""One-sided MPI, its I/O, and requests for several messages, on tests/programs/models/windows.c."""

import json
from collections import Counter

from harness import main
from model_cases import MODELS, ModelCase
from mpi_cases import Message, MpiCase, members, rank_of

NEIGHBOURS = 1 << 31
# A late rank sleeps for 0.2 s, of which the others may miss some if they are held up themselves.
LEAST_WAIT = 0.05
SMALL_PUTS = """
#include <gpuprof.h>
#include <mpi.h>
int main(void) {
  double* base, value = 1;
  MPI_Win window;
  int rank;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_lock_all(0, window);
  gpuprof_region_begin("loop");
  for (int i = 0; i < 300000; ++i) {
    MPI_Put(&value, 1, MPI_DOUBLE, rank, 0, 1, MPI_DOUBLE, window);
    MPI_Win_flush(rank, window);
  }
  gpuprof_region_end("loop");
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
}
"""


class OpenMpi(MpiCase, ModelCase):
    def scene(self, name):
        self.call("gpucc", self.mpi.mpicc, "-O1", "-w", MODELS / "windows.c", "-o", "windows")
        self.launch(3, "./windows", name)
        return self.sound_trace(self.output)

    def assert_blamed(self, rank):
        cause = self.table("causes")[0]
        self.assertEqual((cause["rank"], cause["name"]), (rank, "dawdle"))

    def test_fences(self):
        trace = self.scene("fences")
        transfers = Counter(
            (rank_of(each.location), each.is_put, rank_of(each.remote), each.bytes) for each in trace.copies
        )
        puts = {(rank, True, (rank + 1) % 3, 80): 1 for rank in range(3)}
        self.assertEqual(transfers, puts | {(rank, False, (rank + 2) % 3, 40): 1 for rank in range(3)})
        self.assertEqual([event.bytes_sent for _, event in trace.events("RmaAtomic")], [16] * 3)
        kinds = ("RmaWinCreate", "RmaWinDestroy", "RmaCollectiveBegin", "RmaCollectiveEnd")
        self.assertEqual([len(trace.events(kind)) for kind in kinds], [3, 3, 12, 12])
        self.assertEqual(
            {
                row["call"]: (row["window"], row["bytes_put"], row["bytes_got"])
                for row in self.table("windows")
                if row["bytes_put"] + row["bytes_got"]
            },
            {"MPI_Put": ("halo", 240, 0), "MPI_Get": ("halo", 0, 120), "MPI_Accumulate": ("halo", 48, 0)},
        )
        fences = trace.named("MPI_Win_fence")
        rounds = [
            [[each for each in fences if rank_of(each.location) == rank][i] for rank in range(3)]
            for i in (0, 1)
        ]
        lasts = [max(each.start for each in calls) for calls in rounds]
        expected = sum(
            last - each.start
            for calls, last in zip(rounds, lasts, strict=True)
            for each in calls
            if each.end >= last
        )
        self.assertAlmostEqual(self.waited("window_fence"), expected / 1e9, places=5)
        self.assert_blamed(1)
        self.assertGreater(self.saved_by("dawdle=inf"), LEAST_WAIT)

    def test_advice_on_communication_counts_one_sided_operations(self):
        self.call("gpucc", self.mpi.mpicc, "-O1", self.write("puts.c", SMALL_PUTS), "-o", "puts")
        self.launch(2, "./puts")
        words = "advise", self.output, "--window", "loop", "--format", "json"
        findings = json.loads(self.call("gpuprof", *words).stdout)["findings"]
        (finding,) = (each for each in findings if each["rule"] == "costly-communication")
        self.assertIn("There are 600000 one-sided operations of 8 B", finding["evidence"])

    def test_post_start_complete_and_wait(self):
        trace = self.scene("epochs")
        groups = Counter(
            (rank_of(location), *members(event.group)) for location, event in trace.events("RmaGroupSync")
        )
        self.assertEqual(groups, {(0, 1): 4, (1, 0): 4})
        self.assertGreater(self.waited("late_post"), LEAST_WAIT)
        self.assertGreater(self.waited("late_complete"), LEAST_WAIT)

    def test_locks(self):
        trace = self.scene("locks")
        self.assertEqual([len(trace.events(kind)) for kind in ("RmaRequestLock", "RmaReleaseLock")], [5, 5])
        self.assertGreater(self.waited("window_lock"), LEAST_WAIT)
        self.assertEqual(sum(row["bytes_got"] for row in self.table("windows")), 8 + 8 + 3 * 24)

    def test_files(self):
        trace = self.scene("files")
        (row,) = self.table("files")
        self.assertEqual(
            (row["file"], row["bytes_written"], row["bytes_read"]),
            (str(self.folder / "field.bin"), 2400, 3 * (80 + 32)),
        )
        self.assertEqual(
            {event.handle.io_paradigm.identification for _, event in trace.events("IoOperationBegin")},
            {"MPI-IO"},
        )

    def test_neighbourhood_collectives_are_their_messages(self):
        trace = self.scene("neighbours")
        expected = Counter(Message(rank, (rank + 1) % 3, NEIGHBOURS, 40, "") for rank in range(3))
        expected.update(Message(rank + 1, rank, NEIGHBOURS, 8, "") for rank in range(2))
        expected.update(Message(rank, rank + 1, NEIGHBOURS + 1, 16, "") for rank in range(2))
        self.assert_messages(trace, expected)
        self.assertGreater(self.waited("late_sender"), LEAST_WAIT)


class Mpich(OpenMpi):
    kind = "mpich"

    def test_isendrecv_and_partitioned_messages(self):
        trace = self.scene("version_4")
        sends = Counter(
            (rank_of(location), event.receiver, event.msg_length)
            for location, event in trace.events("MpiIsend")
        )
        self.assertEqual(sends, {(0, 1, 24): 1, (1, 2, 24): 1, (2, 0, 24): 1, (0, 1, 320): 2})
        self.assertEqual(len(trace.events("MpiIrecv")), 5)
        self.assertGreater(self.waited("late_sender"), LEAST_WAIT)
        self.assert_blamed(0)


if __name__ == "__main__":
    main()
