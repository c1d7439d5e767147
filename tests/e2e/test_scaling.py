"""POP's efficiencies, and `gpuprof scaling`."""

import csv
import io
import json
import re

from harness import SOURCE, main
from made_runs import ReportCase


class Efficiencies(ReportCase):
    def assert_efficiencies(self, **expected):
        found = {row["name"].removesuffix("_efficiency"): row["value"] for row in self.table("efficiencies")}
        self.assertEqual(found.keys(), expected.keys())
        for name, value in expected.items():
            self.assertAlmostEqual(found[name], value, 9, name)

    def test_those_of_mpi_leave_out_start_up_and_shutdown(self):
        with self.made() as run:
            for rank, work in zip(run.ranks(3), (200, 400, 900), strict=True):
                with run.inside(rank, "MPI_Init", 0, 5000):
                    run.visit(rank, "CUDA start-up", 10, 90)
                run.visit(rank, "gpuprof set-up", 5000, 6000)
                run.visit(rank, "MPI_Allreduce", 6000 + work, 7000)
                run.visit(rank, "MPI_Finalize", 7000, 9000)
        self.assert_efficiencies(mpi_parallel=0.5, mpi_load_balance=500 / 900, mpi_communication=0.9)
        self.assertEqual({row["group"] for row in self.table("efficiencies")}, {"mpi"})
        self.assertRegex(
            self.report("--table", "efficiencies"), r"55\.6% +MPI load balance +\(low if some ranks"
        )

    def two_ranks_with_kernels(self, shared):
        """Rank 0 computes for 300 ms on two streams and copies for 100 more. Rank 1 computes for 100 ms."""
        with self.made() as run:
            first, second = run.ranks(2)
            for rank in first, second:
                run.visit(rank, "CUDA start-up", 0, 500)
                run.launch(rank, 500, 1)
                run.wait(rank, 1301, 1500, 1)
            streams = [run.stream(first, "one"), run.stream(first, "two"), run.stream(first, "copies")]
            run.kernel(streams[0], "relax", 600, 800, 1)
            run.kernel(streams[1], "relax", 700, 900, 1)
            window = run.define.rma_win("copies", comm=run.world)
            streams[2].rma_put(850, window, 0, 8, 1)
            streams[2].rma_op_complete_blocking(1000, window, 1)
            run.kernel(run.stream(second, gpu=0 if shared else 1), "relax", 1100, 1200, 1)

    def test_those_of_gpus_count_kernels_that_overlap_once(self):
        self.two_ranks_with_kernels(shared=False)
        self.assert_efficiencies(
            mpi_parallel=1,
            mpi_load_balance=1,
            mpi_communication=1,
            gpu_parallel=0.2,
            gpu_load_balance=200 / 300,
            gpu_communication=300 / 400,
            gpu_orchestration=0.4,
            gpu_offload=0.8,
        )

    def test_ranks_that_share_a_gpu_fill_it_together(self):
        self.two_ranks_with_kernels(shared=True)
        self.assert_efficiencies(
            mpi_parallel=1,
            mpi_load_balance=1,
            mpi_communication=1,
            gpu_parallel=0.4,
            gpu_load_balance=1,
            gpu_communication=400 / 500,
            gpu_orchestration=0.5,
            gpu_offload=0.8,
        )

    def test_a_shared_gpu_is_at_most_full(self):
        with self.made() as run:
            for rank in run.ranks(3):
                run.launch(rank, 0, 1)
                run.kernel(run.stream(rank), "relax", 1, 100, 1)
        values = {row["name"]: row["value"] for row in self.table("efficiencies")}
        self.assertAlmostEqual(values["gpu_parallel_efficiency"], 1)

    def test_a_run_with_neither_has_none(self):
        with self.made() as run:
            run.visit(run.thread(), "main", 0, 10)
        self.assertEqual(self.table("efficiencies"), [])


class Scaling(ReportCase):
    def job(self, ranks, solve):
        """All ranks solve, and then wait for 200 ms while rank 0 writes."""
        with self.made(f"n{ranks}") as run:
            for number, rank in enumerate(run.ranks(ranks)):
                with run.inside(rank, "main", 0, solve + 200):
                    run.visit(rank, "solve(int)", 0, solve)
                    run.visit(rank, "MPI_Barrier" if number else "write(char*)", solve, solve + 200)
        return f"n{ranks}"

    def scaling(self, *words, **options):
        return self.call("gpuprof", "scaling", *words, **options)

    def json(self, *words):
        return json.loads(self.scaling(*words, "--format", "json").stdout)

    def assert_column(self, rows, field, expected):
        self.assertEqual([round(row[field], 9) for row in rows], [round(each, 9) for each in expected], field)

    def test_strong_scaling_follows_amdahl(self):
        runs = self.job(4, 240), self.job(1, 800), self.job(2, 400)
        report = self.json(*runs)
        self.assertEqual([row["run"] for row in report["runs"]], ["n1", "n2", "n4"])
        self.assert_column(report["runs"], "speed_up", [1, 1000 / 600, 1000 / 440])
        self.assert_column(report["runs"], "efficiency", [1, 500 / 600, 250 / 440])
        self.assert_column(report["runs"], "mpi_load_balance", [1, 500 / 600, 290 / 440])
        self.assert_column(report["runs"], "mpi_computation_scalability", [1, 1, 1000 / 1160])
        paths = [row for row in report["paths"] if row["size"] == 4]
        self.assertEqual([row["path"] for row in paths[:2]], ["main => MPI_Barrier", "main => solve(int)"])
        self.assert_column(paths[:2], "share", [150 / 190, 40 / 190])
        (write,) = (row for row in paths if row["name"] == "write(char*)")
        self.assert_column([write], "lost_s", [0])
        self.assert_column([write], "max_lost_s", [0.15])
        text = self.scaling(*runs).stdout
        self.assertIn(
            "From 1 rank to 4 ranks the program loses 190 ms, with a speed-up of 2.27 and an efficiency "
            "of 56.8%; the greatest loss is in MPI_Barrier (78.9%), "
            "while rank 0 spends 150 ms more than the mean in write.",
            text,
        )
        self.assertRegex(
            text, r"40.0 ms +21.1% +240 ms +200 ms +240 ms +rank 0 +40.0 ms +solve\(int\)  < main"
        )
        self.assertLessEqual(max(map(len, self.scaling(*runs, "--width", 60).stdout.splitlines())), 60)
        self.assert_column(self.json(*runs, "--window", "solve")["runs"], "speed_up", [1, 2, 800 / 240])
        self.scaling(*runs, "--format", "csv", "--table", "paths", "-o", "paths.csv")
        rows = csv.DictReader(io.StringIO((self.folder / "paths.csv").read_text()))
        self.assertEqual([row["path"] for row in rows], [row["path"] for row in report["paths"]])
        documented = set(re.findall(r"`(\w+)`", (SOURCE / "docs" / "scaling.md").read_text()))
        documented |= set(re.findall(r"`(\w+)`", (SOURCE / "docs" / "reports.md").read_text()))
        for table in ("runs", "paths", "scaling"):
            self.assertLessEqual(report[table][0].keys(), documented)

    def test_a_program_without_regions_loses_its_time_outside_them(self):
        for count in 1, 2:
            with self.made(f"n{count}") as run:
                for rank in run.ranks(count):
                    run.visit(rank, "MPI_Init", 0, 0)
                    run.visit(rank, "MPI_Finalize", 100, 100)
        self.assertIn("the greatest loss is outside every region (100.0%).", self.scaling("n1", "n2").stdout)

    def test_weak_scaling_wants_the_same_length(self):
        report = self.json(self.job(2, 800), self.job(8, 850), "--weak")
        self.assert_column(report["runs"], "efficiency", [1, 1000 / 1050])
        self.assert_column(report["runs"], "speed_up", [1, 4 * 1000 / 1050])
        self.assert_column(report["runs"], "mpi_computation_scalability", [1, 900 / 875])
        self.assertEqual(report["scaling"][0]["kind"], "weak")
        self.assertIn("scales well", report["scaling"][0]["verdict"])

    def test_threads_are_the_size_and_a_workers_part_is_no_loss(self):
        for count in 1, 4:
            with self.made(f"t{count}") as run:
                thread = run.thread()
                with run.inside(thread, "main", 0, 100 + 800 // count):
                    run.visit(thread, "loop", 100, 100 + 800 // count)
                for number in range(1, count):
                    worker = run.archive.event_writer(f"worker {number}", group=thread._location.group)
                    run.visit(worker, "loop", 100, 300)
        report = self.json("t1", "t4")
        self.assertEqual(report["scaling"][0]["size_unit"], "threads")
        self.assertEqual(
            [(row["path"], round(row["share"], 9)) for row in report["paths"] if row["lost_s"]], [("main", 1)]
        )

    def test_gpus_are_the_size_and_kernels_lose_time_too(self):
        for count, kernel in (1, 800), (2, 600):
            with self.made(f"g{count}") as run:
                thread = run.thread()
                run.launch(thread, 0, 1)
                for gpu in range(count):
                    run.kernel(run.stream(thread, f"stream {gpu}", gpu), "relax", 0, kernel, 1)
        report = self.json("g1", "g2")
        self.assertEqual(report["scaling"][0]["size_unit"], "gpus")
        self.assert_column(report["runs"], "gpu_computation_scalability", [1, 400 / 600])
        self.assert_column([row for row in report["paths"] if row["on_gpu"]], "lost_s", [0.2])

    def test_sizes_may_be_given_and_must_differ(self):
        one, two = self.job(1, 800), self.job(2, 300)
        self.assert_column(self.json(one, two, "--sizes", "10,40")["runs"], "efficiency", [1, 0.5])
        for words, status, message in (
            ((one,), 2, "two or more runs"),
            ((one, one), 1, "the same size (1 rank, 0 GPUs and 1 thread)"),
            ((one, two, two), 1, "n2 and n2 have the same size (2 ranks)"),
            ((one, two, "--sizes", "3,3"), 1, "the same size (3)"),
            ((one, two, "--sizes", "3"), 2, "each of the 2 runs"),
            ((one, two, "--sizes", "0,x"), 2, "above 0"),
            ((one, "absent"), 1, "absent does not exist"),
        ):
            self.assertIn(message, self.scaling(*words, status=status).stderr)


main()
