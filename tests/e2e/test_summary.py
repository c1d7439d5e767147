"""The default text report, and the findings on whole runs that it leads with."""

import json
import shlex
import shutil

import otf2
from harness import SOURCE, main, sample_trace
from made_runs import ReportCase, collective, receive, send


class Summary(ReportCase):
    def findings(self):
        advice = json.loads(self.call("gpuprof", "advise", "run", "--format", "json").stdout)
        return [(row["rule"], row["subject"], round(1000 * row["saved_s"])) for row in advice["findings"]]

    def test_it_fits_in_60_lines_at_any_width_and_its_commands_run(self):
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / "version_1.tar.xz", "--strip-components=1")
        self.hostile()
        runs = ["run", "profiles/gpu", *(f"traces/{name}" for name in ("mpi", "gpu", "counted", "killed"))]
        for run in [*runs, sample_trace("scorep-gpu"), sample_trace("scorep-mpi-papi")]:
            for width in (60, 80, 0):
                text = self.summary("--width", width, run=run)
                self.assertLessEqual(text.count("\n"), 60, text)
            for line in text.split("\nNext\n")[1].splitlines():
                if not {"PROGRAM", "COMPILER", "COMMAND"} & set(line.split()):
                    self.call(*shlex.split(line, comments=True))

    def test_a_depth_and_a_threshold_add_that_much_of_the_call_tree(self):
        with self.made() as run:
            thread = run.thread()
            with run.inside(thread, "main", 0, 1000):
                with run.inside(thread, "issue", 0, 2):
                    run.launch(thread, 0, 1)
                run.visit(thread, "brief", 2, 7)
                run.wait(thread, 7, 1000, 1)
            run.kernel(run.stream(thread), "solve", 1, 1000, 1)

        def tree(*words):
            lines = self.summary(*words).split("Call paths, summed")[1].split("\n\n")[0].splitlines()[2:]
            return [line.split()[-1] for line in lines]

        self.assertNotIn("Call paths, summed", self.summary())
        self.assertEqual(tree("--depth", 2), ["main", "cudaDeviceSynchronize", "brief", "issue"])
        self.assertEqual(
            tree("--threshold", 50), ["main", "cudaDeviceSynchronize", "issue", "cudaLaunchKernel", "solve"]
        )
        self.assertEqual(tree("--all", "--depth", 1), ["main"])
        for words in (("--depth", "0"), ("--threshold", "much"), ("--depth", "2", "--format", "json")):
            self.assertIn(words[0], self.call("gpuprof", "report", "run", *words, status=2).stderr)

    def test_launches_from_many_call_paths_are_one_finding(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            for number in range(200):
                with run.inside(thread, f"layer{number % 20}", 10 * number, 10 * number + 10):
                    run.linked(
                        thread, run.region("cudaLaunchKernel"), 10 * number, 10 * number + 8, number + 1
                    )
                run.kernel(stream, "scale", 10 * number + 8, 10 * number + 9, number + 1)
        ((rule, subject, saved),) = self.findings()
        self.assertEqual((rule, subject), ("launch-bound", "scale"))
        self.assertAlmostEqual(saved, 200 * 8, delta=200)
        self.assertIn("200 launches from 20 call paths", self.summary("--width", 0))

    def test_only_kernels_that_take_turns_could_be_fused(self):
        for order, pairs in (
            ("ab" * 200, ["a and b"]),
            ("a" * 200 + "b" * 200, []),
            ("ab" * 200 + "cd" * 200, ["a and b", "c and d"]),
        ):
            shutil.rmtree(self.folder / "run", ignore_errors=True)
            with self.made(ticks_per_second=10**6) as run:
                thread = run.thread()
                stream = run.stream(thread)
                grid = {
                    run.define.attribute(name, type=otf2.Type.UINT64): 256
                    for name in ("blocks per grid", "threads per block")
                }
                for link, name in enumerate(order, 1):
                    run.linked(thread, run.region("cudaLaunchKernel"), 10 * link, 10 * link + 8, link)
                    kernel = run.region(name, source_file="CUDA_KERNEL")
                    stream.enter(10 * link + 8, kernel, attributes={run.correlation: link} | grid)
                    stream.leave(10 * link + 9, kernel)
            self.assertEqual([each[1] for each in self.findings() if each[0] == "fusible-kernels"], pairs)

    def test_a_gpu_that_idles_while_its_thread_waits_for_another(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            run.region("pthread_cond_wait", paradigm=otf2.Paradigm.PTHREAD)
            with run.inside(thread, "main", 0, 200):
                for link, start in enumerate((0, 150), 1):
                    run.launch(thread, start, link)
                    run.kernel(stream, "solve", start + 1, start + 50, link)
                    run.wait(thread, start + 1, start + 50, link)
                    if start == 0:
                        run.visit(thread, "pthread_cond_wait", 50, 150)
        self.assertEqual(self.findings(), [("idle-gpu", "pthread_cond_wait", 100)])
        self.assertIn("It waits for another thread or process.", self.summary("--width", 0))

    def test_one_slow_rank_of_a_job_without_gpus_is_found_with_what_evening_gains(self):
        with self.made() as run:
            for thread, work in zip(run.ranks(4), (20, 20, 100, 20), strict=True):
                run.visit(thread, "relax", 0, work)
                collective(run, thread, "Allreduce", work, 101, run.world)
        self.assertEqual(self.findings(), [("load-imbalance", "relax", 60)])
        self.assertIn("rank 2 causes 100% of that", self.summary())
        self.assertNotIn("above the mean", self.summary("--width", 0))

    def test_a_gain_that_needs_more_than_the_named_function_evened_out_says_so(self):
        with self.made() as run:
            for thread, (first, second) in zip(run.ranks(2), ((20, 20), (80, 60)), strict=True):
                run.visit(thread, "assemble", 0, first)
                run.visit(thread, "sort", first, first + second)
                collective(run, thread, "Allreduce", first + second, 141, run.world)
        self.assertEqual(self.findings(), [("load-imbalance", "assemble", 50)])
        self.assertIn("That is 60% of what it has above the mean", self.summary("--width", 0))

    def test_an_excess_in_many_small_functions_is_laid_on_their_caller(self):
        with self.made() as run:
            for thread, each in zip(run.ranks(2), (1, 10), strict=True):
                end = 100 + 20 * each
                with run.inside(thread, "main", 0, 301):
                    run.visit(thread, "solve", 0, 100)
                    with run.inside(thread, "load", 100, end):
                        for part in range(20):
                            run.visit(thread, f"part{part}", 100 + part * each, 100 + (part + 1) * each)
                    collective(run, thread, "Allreduce", end, 301, run.world)
        self.assertEqual(self.findings(), [("load-imbalance", "load", 90)])
        self.assertIn("200 ms here and in the callees, and the mean rank 110 ms.", self.summary("--width", 0))

    def test_it_says_what_the_shares_are_of_if_tracing_took_much_of_the_run(self):
        # A traced call is taken to cost 25 ns.
        with self.made(ticks_per_second=10**9) as run:
            run.archive.creator = "gpuprof"
            for thread, calls in zip(run.ranks(2), (1, 2000), strict=True):
                for call in range(calls):
                    run.visit(thread, "tiny", 100 * call, 100 * call + 100)
                collective(run, thread, "Barrier", 100 * calls, 200_000, run.world)
        self.assertIn("of a run of 150 us, which took 200 us with tracing", self.summary("--width", 0))

    def test_ranks_that_do_equal_work_under_different_names_are_even(self):
        with self.made() as run:
            for thread, name in zip(run.ranks(2), ("ocean", "air"), strict=True):
                run.visit(thread, name, 0, 100)
                collective(run, thread, "Barrier", 100, 101, run.world)
        self.assertEqual(self.findings(), [])
        self.assertRegex(
            self.summary(),
            r"a fault in what it examined. Not examined: the speed of the host's own code \(99%",
        )

    def test_ranks_that_take_turns_are_found_though_their_totals_are_even(self):
        with self.made() as run:
            first, second = run.ranks(2)
            run.visit(first, "sweep", 0, 50)
            send(run, first, 50, 1)
            receive(run, second, 0, 51, 0)
            run.visit(second, "sweep", 51, 101)
        self.assertEqual(self.findings(), [("ranks-in-turn", "MPI_Recv", 25)])

    def test_and_a_little_more_work_on_one_of_them_is_no_imbalance(self):
        with self.made() as run:
            for thread, work in zip(run.ranks(2), ((31, 20), (20, 30)), strict=True):
                for start, length in zip((0, 32), work, strict=True):
                    run.visit(thread, "sweep", start, start + length)
                    collective(run, thread, "Barrier", start + length, start + 32, run.world)
        self.assertEqual([rule for rule, _, _ in self.findings()], ["ranks-in-turn"])

    def test_messages_that_cost_much_without_waiting_are_found(self):
        with self.made() as run:
            for thread in run.ranks(2):
                run.visit(thread, "relax", 0, 60)
                collective(run, thread, "Alltoall", 60, 100, run.world)
        self.assertEqual(self.findings(), [("costly-communication", "MPI_Alltoall", 40)])

    def test_the_costliest_function_of_mpi_is_named_though_it_has_many_callers(self):
        with self.made() as run:
            for thread in run.ranks(2):
                collective(run, thread, "Alltoall", 0, 20, run.world)
                for start in range(20, 100, 10):
                    with run.inside(thread, f"step{start}", start, start + 10):
                        collective(run, thread, "Allreduce", start, start + 10, run.world)
        self.assertEqual(self.findings(), [("costly-communication", "MPI_Allreduce", 100)])
        self.assertIn("this function 80%, in 8 call paths. There are 16 calls", self.summary("--width", 0))

    def test_tests_that_find_nothing_are_told_to_be_fewer(self):
        with self.made() as run:
            for rank, thread in enumerate(run.ranks(2)):
                thread.mpi_send(0, 1 - rank, run.world, 0, 8)
                for start in range(0, 100, 2):
                    run.visit(thread, "update", start, start + 1)
                    run.visit(thread, "MPI_Testany", start + 1, start + 2)
        self.assertEqual(self.findings(), [("costly-communication", "MPI_Testany", 50)])
        self.assertIn("do more work between two of them", self.summary("--width", 0))

    def test_a_fault_on_one_rank_of_many_has_its_whole_gain_and_start_up_is_no_fault(self):
        with self.made() as run:
            for rank, thread in enumerate(run.ranks(16)):
                with run.inside(thread, "set_up", 0, 500):
                    run.visit(thread, "CUDA start-up", 0, 500)
                start = 800 if rank == 5 else 500
                if rank == 5:
                    run.visit(thread, "checkpoint", 500, start)
                run.launch(thread, start, 1)
                run.kernel(run.stream(thread), "relax", start + 1, start + 200, 1)
                run.wait(thread, start + 1, start + 200, 1)
                collective(run, thread, "Barrier", start + 200, 1000, run.world)
        found = self.findings()
        self.assertEqual(found[0], ("idle-gpu", "checkpoint", 300))
        self.assertEqual({subject for _, subject, _ in found}, {"checkpoint"})
        self.assertIn("Apart from its start-up, the run is bound by host code.", self.summary())


main()
