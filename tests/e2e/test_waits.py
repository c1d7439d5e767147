"""Waits, their causes and the critical path, on traces whose answers follow from arithmetic."""

import otf2
from harness import main, sample_trace
from made_runs import ReportCase, collective, receive, send
from simulated_runs import Simulator, random_program

MEGABYTE = 1_000_000
MICROSECONDS = 1_000_000


class WaitCase(ReportCase):
    ticks = 1000

    def rounded(self, table, field, *keys):
        found = {}
        for row in self.table(table):
            key = tuple(row[each] for each in keys) if len(keys) > 1 else row[keys[0]]
            found[key] = found.get(key, 0) + (row[field] or 0) * self.ticks
        return {key: round(value) for key, value in found.items() if round(value)}

    def waits(self):
        return self.rounded("waits", "wait_s", "kind", "name")

    def causes(self):
        return self.rounded("causes", "caused_wait_s", "rank", "name")

    def critical(self):
        return self.rounded("critical_path", "critical_s", "name")


class Ranks(WaitCase):
    def test_a_wait_is_passed_down_the_chain_to_the_function_that_began_it(self):
        # Rank 1 is busy for all of rank 0's wait, but with no more than rank 0 has done too.
        with self.made() as run:
            first, second, third = run.ranks(3)
            run.visit(third, "slow", 0, 50)
            send(run, third, 50, 1)
            receive(run, second, 0, 50, 2)
            run.visit(second, "relax", 50, 100)
            send(run, second, 100, 0)
            run.visit(first, "relax", 0, 50)
            receive(run, first, 50, 102, 1)
        self.assertEqual(self.causes(), {(2, "slow"): 100})
        self.assertEqual(self.rounded("causes", "indirect_s", "rank"), {2: 50})
        self.assertEqual(self.milliseconds("processes", "rank", "caused_wait_s"), {2: 100})
        self.assertEqual(self.critical(), {"slow": 50, "relax": 50, "MPI_Recv": 2})
        self.assertIn("Rank 2 causes 100% of that, most of all in slow.", self.summary())

    def test_the_cause_is_the_excess_and_not_what_ran_last(self):
        with self.made() as run:
            for thread, extra in zip(run.ranks(2), (0, 30), strict=True):
                for step in (0, 100):
                    run.visit(thread, "particles", step, step + 10 + extra)
                    run.visit(thread, "fields", step + 10 + extra, step + 70 + extra)
                    collective(run, thread, "Barrier", step + 70 + extra, step + 100, run.world)
        self.assertEqual(self.waits(), {("barrier", "MPI_Barrier"): 60})
        self.assertEqual(self.causes(), {(1, "particles"): 60})

    def test_a_rank_that_waits_for_its_gpu_is_late_by_its_kernel(self):
        with self.made() as run:
            for thread, length in zip(run.ranks(2), (20, 70), strict=True):
                run.launch(thread, 0, 1)
                run.kernel(run.stream(thread), "relax", 1, 1 + length, 1)
                run.wait(thread, 1, 1 + length, 1)
                collective(run, thread, "Allreduce", 1 + length, 72, run.world)
        self.assertEqual(self.causes(), {(1, "relax"): 50})
        self.assertEqual(self.critical(), {"cudaLaunchKernel": 1, "relax": 70, "MPI_Allreduce": 1})
        self.assertEqual(
            self.rounded("bounds", "critical_s", "bound"), {"gpu_calls": 1, "kernels": 70, "communication": 1}
        )

    def test_late_receivers_hold_up_blocking_sends_and_waits_but_no_buffered_send(self):
        with self.made() as run:
            first, second = run.ranks(2)
            with run.inside(first, "MPI_Send", 0, 42):
                first.mpi_send(0, 1, run.world, 0, MEGABYTE)
            receive(run, second, 40, 42, 0, MEGABYTE)
            with run.inside(first, "MPI_Isend", 50, 51):
                first.mpi_isend(50, 1, run.world, 0, MEGABYTE, 7)
            with run.inside(first, "MPI_Wait", 60, 92):
                first.mpi_isend_complete(92, 7)
            receive(run, second, 90, 92, 0, MEGABYTE)
            send(run, first, 100, 1)
            receive(run, second, 200, 201, 0)
        self.assertEqual(self.waits(), {("late_receiver", "MPI_Send"): 40, ("late_receiver", "MPI_Wait"): 30})
        self.assertEqual(self.milliseconds("processes", "rank", "late_receiver_s"), {0: 70})

    def test_a_receiver_that_posts_early_and_stays_out_of_mpi_is_late_too(self):
        with self.made() as run:
            first, second = run.ranks(2)
            with run.inside(second, "MPI_Irecv", 0, 1):
                second.mpi_irecv_request(0, 1)
            run.visit(second, "compute", 1, 80)
            with run.inside(second, "MPI_Wait", 80, 83):
                second.mpi_irecv(83, 0, run.world, 0, MEGABYTE, 1)
            with run.inside(first, "MPI_Send", 10, 83):
                first.mpi_send(10, 1, run.world, 0, MEGABYTE)
        self.assertEqual(self.waits(), {("late_receiver", "MPI_Send"): 70})

    def test_so_is_one_whose_return_to_any_call_lets_the_send_end(self):
        with self.made() as run:
            first, second = run.ranks(2)
            with run.inside(second, "MPI_Irecv", 0, 1):
                second.mpi_irecv_request(0, 1)
            run.visit(second, "compute", 1, 80)
            run.visit(second, "MPI_Sendrecv", 80, 90)
            with run.inside(second, "MPI_Wait", 90, 91):
                second.mpi_irecv(91, 0, run.world, 0, 2000, 1)
            with run.inside(first, "MPI_Send", 10, 81):
                first.mpi_send(10, 1, run.world, 0, 2000)
        self.assertEqual(self.waits(), {("late_receiver", "MPI_Send"): 70})
        self.assertEqual(self.causes(), {(1, "compute"): 69, (1, "MPI_Irecv"): 1})

    def test_probes_and_series_of_tests_wait_for_their_senders(self):
        with self.made() as run:
            first, second = run.ranks(2)
            send(run, first, 30, 1)
            run.visit(second, "MPI_Probe", 0, 31)
            run.visit(second, "allocate", 31, 40)
            receive(run, second, 40, 41, 0)
            with run.inside(second, "MPI_Irecv", 41, 42):
                second.mpi_irecv_request(41, 1)
            # Work between two tests is no waiting.
            run.visit(second, "MPI_Test", 42, 43)
            run.visit(second, "compute", 43, 50)
            for start in range(50, 70, 2):
                run.visit(second, "MPI_Test", start, start + 1)
            with run.inside(second, "MPI_Test", 70, 71):
                second.mpi_irecv(71, 0, run.world, 0, 8, 1)
            send(run, first, 70, 1)
        self.assertEqual(self.waits(), {("late_sender", "MPI_Probe"): 30, ("late_sender", "MPI_Test"): 20})

    def test_a_wait_that_begins_with_our_set_up_is_its_calls(self):
        with self.made() as run:
            first, second = run.ranks(2)
            send(run, first, 30, 1)
            with run.inside(second, "MPI_Recv", 0, 31):
                run.visit(second, "gpuprof set-up", 0, 2)
                second.mpi_recv(31, 0, run.world, 0, 8)
        self.assertEqual(self.waits(), {("late_sender", "MPI_Recv"): 30})

    def polled_wait(self, case, between):
        """In microseconds, of a loop of 100 us a turn for a message that is sent after 10 ms."""
        with self.made(case, MICROSECONDS) as run:
            first, second = run.ranks(2)
            send(run, first, 10_000, 1)
            with run.inside(second, "MPI_Irecv", 0, 0):
                second.mpi_irecv_request(0, 1)
            for start in range(0, 10_000, 100):
                name, length = between(start)
                run.visit(second, "MPI_Test", start, start + 100 - length)
                run.visit(second, name, start + 100 - length, start + 100)
            with run.inside(second, "MPI_Test", 10_000, 10_001):
                second.mpi_irecv(10_001, 0, run.world, 0, 8, 1)
        return round(sum(row["wait_s"] for row in self.table("waits", case)) * MICROSECONDS)

    def test_a_series_goes_on_through_other_polls_and_short_calls(self):
        for name, length in (("MPI_Iprobe", 50), ("cudaEventQuery", 50), ("MPI_Comm_rank", 5), ("helper", 5)):
            with self.subTest(name):
                self.assertEqual(self.polled_wait(name, lambda _, each=(name, length): each), 10_000)

    def test_a_series_outlasts_a_rare_delay_but_no_work(self):
        self.assertEqual(
            self.polled_wait("delay", lambda start: ("helper", 90 if start == 5000 else 1)), 10_000
        )
        self.assertEqual(self.polled_wait("work", lambda _: ("compute", 90)), 0)

    def test_a_lock_is_waited_for_though_its_holder_is_the_last_to_return_from_unlocking(self):
        with self.made() as run:
            third, holder, rival = run.ranks(3)
            run.visit(third, "work", 0, 1)
            window = run.define.rma_win("window", run.world)
            for thread, lock, unlock in (holder, (0, 1), (50, 70)), (rival, (10, 51), (52, 53)):
                with run.inside(thread, "MPI_Win_lock", *lock):
                    thread.rma_request_lock(lock[1], window, 0, 0, otf2.LockType.EXCLUSIVE)
                with run.inside(thread, "MPI_Win_unlock", *unlock):
                    thread.rma_release_lock(unlock[1], window, 0, 0)
        self.assertEqual(self.waits(), {("window_lock", "MPI_Win_lock"): 41})

    def test_each_kind_of_collective_has_its_own_wait(self):
        with self.made() as run:
            for thread, arrival in zip(run.ranks(3), (10, 30, 0), strict=True):
                run.visit(thread, "MPI_Init", arrival, 40)
                for step, name in enumerate(("Barrier", "Allgather", "Bcast", "Reduce", "Scan"), 1):
                    root = {"root": 0} if name in ("Bcast", "Reduce") else {}
                    collective(run, thread, name, 100 * step + arrival, 100 * step + 40, run.world, **root)
                run.visit(thread, "MPI_Finalize", 600 + arrival, 640)
        self.assertEqual(
            self.rounded("waits", "wait_s", "kind"),
            {
                "barrier": 50,
                "all_to_all": 50,
                "late_root": 10,
                "early_root": 20,
                "early_scan": 30,
                "finalize": 50,
            },
        )


class Gpus(WaitCase):
    ticks = MICROSECONDS

    def test_blocking_copies_frees_and_polls_wait_for_the_gpu(self):
        with self.made(ticks_per_second=MICROSECONDS) as run:
            thread = run.thread()
            stream = run.stream(thread)
            for link in (1, 3, 4):
                run.launch(thread, 1000 * link, link)
                run.kernel(stream, "solve", 1000 * link + 1, 1000 * link + 801, link)
                if link == 1:
                    run.linked(thread, run.region("cudaMemcpy"), 1101, 1905, 2)
                    run.copy(stream, 1802, 1902, 2)
                if link == 3:
                    run.visit(thread, "cudaFree", 3301, 3850)
            run.visit(thread, "cudaStreamQuery", 4401, 4800)
            run.wait(thread, 4800, 4802, 4, stream, "cudaStreamQuery")
        self.assertEqual(
            self.waits(),
            {
                ("implicit_synchronisation", "cudaMemcpy"): 700,
                ("implicit_synchronisation", "cudaFree"): 500,
                ("gpu_polling", "cudaStreamQuery"): 400,
            },
        )
        self.assertEqual([self.critical()[name] for name in ("solve", "copy device to host")], [2400, 100])

    def test_the_path_goes_through_the_stream_that_another_waits_for(self):
        with self.made(ticks_per_second=MICROSECONDS) as run:
            thread = run.thread()
            first, second = run.stream(thread, "first"), run.stream(thread, "second")
            run.launch(thread, 0, 1)
            run.kernel(first, "long", 1, 901, 1)
            run.launch(thread, 1, 2)
            run.kernel(second, "short", 2, 301, 2)
            run.wait_event(thread, 2, 3, 1, first, second)
            run.launch(thread, 3, 3)
            run.kernel(second, "last", 901, 1001, 3)
            run.wait(thread, 4, 1001, 3, second)
        self.assertEqual(
            self.waits(),
            {("stream_event", "last"): 600, ("gpu_synchronisation", "cudaStreamSynchronize"): 997},
        )
        self.assertEqual(self.critical(), {"cudaLaunchKernel": 1, "long": 900, "last": 100})

    def test_the_path_goes_through_a_thread_that_is_joined(self):
        with self.made(ticks_per_second=MICROSECONDS) as run:
            thread = run.thread()
            worker = run.archive.event_writer("worker", group=thread._location.group)
            with run.inside(thread, "main", 0, 10_000):
                run.visit(thread, "read", 0, 1000)
                run.visit(thread, "write", 8010, 10_000)
            run.visit(worker, "solve", 1010, 8000)
        self.assertEqual(self.critical(), {"read": 1000, "solve": 6990, "write": 1990, "main": 20})
        self.assertEqual(self.waits(), {("thread", "main"): 6990})


class WholeRuns(WaitCase):
    def assert_adds_up(self, run):
        length = self.table("run", run)[0]["length_s"]
        self.assertAlmostEqual(sum(row["critical_s"] for row in self.table("bounds", run)) / length, 1, 3)
        of_ranks = [row for row in self.table("waits", run) if row["name"].startswith("MPI_")]
        self.assertAlmostEqual(
            sum(row["caused_wait_s"] for row in self.table("causes", run)),
            sum(row["wait_s"] for row in of_ranks),
        )

    def test_the_path_has_the_length_of_the_run_and_the_causes_that_of_the_waits(self):
        for seed in range(10):
            with self.subTest(seed):
                with self.made(f"run{seed}", 10**9) as run:
                    Simulator(run, {}).play(random_program(seed))
                self.assert_adds_up(f"run{seed}")

    def test_the_same_holds_for_the_traces_of_score_p(self):
        for name in ("scorep-mpi-papi", "scorep-gpu"):
            with self.subTest(name):
                self.assert_adds_up(sample_trace(name))

    def test_a_function_that_calls_itself_is_one_row_and_so_is_what_it_calls(self):
        with self.made() as run:
            (thread,) = run.ranks(1)
            with run.inside(thread, "sort", 0, 100):
                with run.inside(thread, "sort", 10, 60), run.inside(thread, "sort", 20, 50):
                    run.visit(thread, "merge", 30, 45)
                run.visit(thread, "merge", 70, 90)
        self.assertEqual(
            self.rounded("critical_path", "critical_s", "path"), {"sort": 65, "sort => merge": 35}
        )

    def test_a_window_has_only_its_own_waits_and_part_of_the_path(self):
        with self.made() as run:
            for thread, slow in zip(run.ranks(2), ("early", "late"), strict=True):
                for step, name in ((0, "early"), (100, "late")):
                    run.visit(thread, name, step, step + (90 if name == slow else 20))
                    collective(
                        run, thread, "Barrier", step + (90 if name == slow else 20), step + 100, run.world
                    )
        window = ("--window", "150ms:")
        self.assertEqual(
            [(row["name"], row["critical_s"]) for row in self.table("critical_path", words=window)],
            [("late", 0.04), ("MPI_Barrier", 0.01)],
        )
        self.assertEqual(
            [(row["rank"], row["caused_wait_s"]) for row in self.table("causes", words=window)], [(1, 0.04)]
        )

    def test_ranks_whose_clocks_put_each_before_the_other_do_not_hang_it(self):
        with self.made() as run:
            for rank, thread in enumerate(run.ranks(2)):
                receive(run, thread, 0, 10, 1 - rank)
                with run.inside(thread, "MPI_Send", 20, 21):
                    thread(otf2.events.MpiSend(20, 1 - rank, run.world, 0, 8))
        self.assertEqual(sum(self.critical().values()), 21)


main()
