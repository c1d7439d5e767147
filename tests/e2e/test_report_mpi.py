"""What `gpuprof report` says about ranks."""

from collections import Counter, defaultdict

import otf2
from harness import main, sample_trace
from made_runs import NO_ROOT, ReportCase, collective, send
from otf2 import CollectiveOp


class Ranks(ReportCase):
    def waits(self, field):
        rows = self.table("locations")
        return {(row["rank"], row["name"]): round(1000 * row[field]) for row in rows if row[field]}

    def test_the_slow_rank_is_named_and_one_that_was_not_recorded_is_left_out(self):
        with self.made() as run:
            for thread, work in zip(run.ranks(5), (10, 20, 70, 20), strict=False):
                run.visit(thread, "relax", 0, work)
                collective(run, thread, "Allreduce", work, 75, run.world)
        text = self.report()
        self.assertIn("the slowest is MPI Rank 2", text)
        self.assertIn("rank 2 takes 70.0 ms, which is 133.3% above the mean", text)
        self.assertRegex(text, r"10.0 ms +30.0 ms +70.0 ms +rank 2 +133.3% +relax")
        self.assertRegex(text, r"160 ms +100.0% +rank 2")
        self.assertEqual(self.milliseconds("processes", "rank", "collective_wait_s"), {0: 60, 1: 50, 3: 50})
        self.assertEqual([(row["ranks"], row["slowest_rank"]) for row in self.table("run")], [(4, 2)])

    def test_a_rank_that_never_ran_a_region_counts_with_no_time(self):
        with self.made() as run:
            for rank, thread in enumerate(run.ranks(2)):
                run.visit(thread, f"only {rank}", 0, 30)
        row = self.table("paths")[0]
        self.assertEqual([row[f"inclusive_{what}_s"] for what in ("min", "mean", "max")], [0, 0.015, 0.03])

    def test_late_senders_by_tag_order_of_posting_and_communicator(self):
        with self.made() as run:
            first, second, third = run.ranks(3)
            backwards = run.communicator(2, 1, 0)
            send(run, first, 5, 1, size=100, tag=7)
            send(run, first, 30, 1, size=200)
            with run.inside(second, "MPI_Recv", 10, 33):
                second.mpi_recv(33, 0, run.world, 0, 200)
            with run.inside(second, "MPI_Recv", 40, 41):
                second.mpi_recv(41, 0, run.world, 7, 100)

            # The receive that was posted second is finished first, and waits for the second send.
            with run.inside(first, "MPI_Isend", 40, 41):
                first.mpi_isend(40, 2, run.world, 0, 0, 9)
                first.mpi_request_cancelled(41, 9)
            send(run, first, 50, 2)
            send(run, first, 60, 2)
            for request in (1, 2, 3, 4):
                with run.inside(third, "MPI_Irecv", request, request):
                    third.mpi_irecv_request(request, request)
            for request, start, end in ((2, 45, 62), (1, 62, 63)):
                with run.inside(third, "MPI_Wait", start, end):
                    third.mpi_irecv(end, 0, run.world, 0, 8, request)

            # One call waits once for two late senders.
            send(run, first, 80, 0, communicator=backwards)
            send(run, second, 95, 0, communicator=backwards)
            with run.inside(third, "MPI_Waitall", 70, 99):
                third.mpi_irecv(99, 1, backwards, 0, 8, 3)
                third.mpi_irecv(99, 2, backwards, 0, 8, 4)
        self.assertEqual(
            self.waits("late_sender_s"), {(1, "MPI_Recv"): 20, (2, "MPI_Wait"): 15, (2, "MPI_Waitall"): 25}
        )
        # For 20 of the 76 ms that rank 1 is behind rank 2, it has itself waited for rank 0.
        passed_on = 25 * 20 / 76
        caused = {0: round(35 + passed_on, 6), 1: round(25 - passed_on, 6)}
        self.assertEqual(self.milliseconds("processes", "rank", "caused_wait_s"), caused)
        self.assertEqual(
            [(row["sender"], row["receiver"], row["bytes"]) for row in self.table("messages")],
            [(0, 1, 300), (0, 2, 24), (1, 2, 8)],
        )
        self.assertRegex(
            self.report(), r"to 0 +to 1 +to 2 +From\n +- +300 B +24 B +rank 0\n +- +- +8 B +rank 1"
        )

    def test_each_kind_of_collective_waits_for_whom_it_must(self):
        with self.made() as run:
            threads = run.ranks(3)
            pair = run.communicator(2, 0)
            for thread, arrival in zip(threads, (0, 10, 30), strict=True):
                collective(run, thread, "Bcast", arrival, 40, run.world, root=1)
                collective(run, thread, "Reduce", 100 + arrival, 140, run.world, root=1)
                if thread is not threads[1]:
                    collective(run, thread, "Barrier", 200 + arrival, 240, pair)
                with run.inside(thread, "MPI_Iallreduce", 300 + arrival, 301 + arrival):
                    thread(otf2.events.NonBlockingCollectiveRequest(300 + arrival, 5))
                with run.inside(thread, "MPI_Wait", 305 + arrival, 340):
                    thread(
                        otf2.events.NonBlockingCollectiveComplete(
                            340, CollectiveOp.ALLREDUCE, run.world, NO_ROOT, 8, 8, 5
                        )
                    )
        self.assertEqual(
            self.waits("collective_wait_s"),
            {(0, "MPI_Bcast"): 10, (1, "MPI_Reduce"): 20, (0, "MPI_Barrier"): 30}
            | {(0, "MPI_Wait"): 25, (1, "MPI_Wait"): 15},
        )

    def test_idle_time_is_blamed_on_mpi_and_nccl_is_communication(self):
        with self.made() as run:
            for thread, computing in zip(run.ranks(2), (20, 50), strict=True):
                stream = run.stream(thread)
                run.launch(thread, 0, 1)
                run.launch(thread, 1, 2)
                run.kernel(stream, "relax", 0, computing, 1)
                run.kernel(stream, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", computing, 60, 2)
                run.wait(thread, 2, 60, 2)
                with run.inside(thread, "MPI_Barrier", 60, 100):
                    run.visit(thread, "cudaStreamQuery", 70, 80)
        for field, expected in {
            "gpu_idle_in_mpi_s": {0: 40, 1: 40},
            "nccl_s": {0: 40, 1: 10},
            "kernels_s": {0: 20, 1: 50},
            "work_s": {0: 20, 1: 50},
        }.items():
            self.assertEqual(self.milliseconds("processes", "rank", field), expected, field)
        self.assertRegex(self.report(), r"40.0 ms +rank 0 +0.0% +GPU idle, blamed on MPI")

    def test_many_ranks_get_their_heaviest_pairs(self):
        with self.made() as run:
            for rank, thread in enumerate(run.ranks(24)):
                send(run, thread, 0, (rank + 1) % 24, size=100 + rank)
                send(run, thread, 1, (rank + 2) % 24)
        self.assertRegex(
            self.report(), r"Ranks\n +123 B +1 +rank 23 to rank 0\n(.*\n){22} +100 B +1 +rank 0 to rank 1\n"
        )
        self.assertEqual(len(self.table("messages")), 48)

    def test_score_ps_trace_as_python_reads_it(self):
        folder = sample_trace("scorep-mpi-papi")
        calls, seconds, counts, sent, late = Counter(), Counter(), Counter(), Counter(), Counter()
        stacks, readings, sends = defaultdict(list), {}, defaultdict(list)
        with otf2.reader.open(str(folder / "traces.otf2")) as reader:
            for location, event in reader.events:
                rank, stack = int(location.group.name.split()[-1]), stacks[location]
                if isinstance(event, otf2.events.Metric):
                    names = [member.name for member in event.metric.members]
                    readings[rank] = dict(zip(names, event.values, strict=True))
                elif isinstance(event, otf2.events.Enter):
                    stack.append((event.time, readings[rank]))
                elif isinstance(event, otf2.events.Leave):
                    start, first = stack.pop()
                    calls[rank, event.region.name] += 1
                    seconds[rank, event.region.name] += (event.time - start) / reader.timer_resolution
                    for name, value in first.items():
                        counts[rank, event.region.name, name] += readings[rank][name] - value
                elif isinstance(event, otf2.events.MpiSend):
                    sent[rank, event.receiver] += event.msg_length
                    sends[rank, event.msg_tag].append(stack[-1][0])
                elif isinstance(event, otf2.events.MpiRecv):
                    wait = sends[event.sender, event.msg_tag].pop(0) - stack[-1][0]
                    late[rank] += max(wait, 0) / reader.timer_resolution
        rows = {(row["rank"], row["name"]): row for row in self.table("locations", folder) if row["id"]}
        self.assertEqual({key: row["calls"] for key, row in rows.items()}, calls)
        for key, expected in seconds.items():
            self.assertAlmostEqual(rows[key]["inclusive_s"], expected, delta=1e-12)
        self.assertEqual({key: rows[key[:2]][f"inclusive:{key[2]}"] for key in counts}, counts)
        self.assertEqual(
            {(r["sender"], r["receiver"]): r["bytes"] for r in self.table("messages", folder)}, sent
        )
        self.assertGreater(sum(late.values()), 0)
        for row in self.table("processes", folder):
            self.assertAlmostEqual(row["late_sender_s"], late[row["rank"]], delta=1e-12)


main()
