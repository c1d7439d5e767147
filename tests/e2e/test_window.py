"""`--window`, and the time outside every region."""

import json

import otf2
from harness import main, sample_trace
from made_runs import ReportCase

OUTSIDE = "(outside every region)"
SOLVE = "void app::Grid<double>::solve(int, std::pair<int, int>) const"


class Windows(ReportCase):
    def json(self, window, run="run"):
        return json.loads(self.report("--format", "json", "--window", window, run=run))

    def paths(self, window):
        """The calls, and the inclusive and exclusive milliseconds."""
        return {
            row["path"] or row["name"]: (
                row["calls"],
                round(1000 * row["inclusive_s"]),
                round(1000 * row["exclusive_s"]),
            )
            for row in self.json(window)["paths"]
        }

    def length(self, window):
        return round(1000 * self.json(window)["run"][0]["length_s"])

    def steps(self, name="run", solve=60):
        """Ten steps of 100 ms."""
        with self.made(name) as run:
            thread = run.thread()
            with run.inside(thread, "main", 0, 1000):
                for start in range(0, 1000, 100):
                    with run.inside(thread, SOLVE, start, start + solve):
                        run.visit(thread, "inner", start + 10, start + 30)
                    run.visit(thread, "output", start + solve, start + 100)

    def test_a_span_clips_the_calls_at_its_edges_and_keeps_their_callers(self):
        self.steps()
        self.assertEqual(
            self.paths("220ms:0.48s"),
            {
                "main": (1, 260, 0),
                f"main => {SOLVE}": (3, 40 + 60 + 60, 30 + 40 + 40),
                f"main => {SOLVE} => inner": (3, 10 + 20 + 20, 50),
                "main => output": (3, 40 + 40 + 20, 100),
            },
        )
        self.assertEqual(self.length("220ms:0.48s"), 260)
        rows = {row["name"]: row for row in self.json("220ms:0.48s")["regions"]}
        self.assertEqual((rows["output"]["shortest_s"], rows["output"]["longest_s"]), (0.02, 0.04))
        self.assertEqual(rows["main"]["longest_s"], 0.26)

    def test_a_call_that_only_touches_an_edge_is_outside(self):
        self.steps()
        self.assertEqual(self.paths("160ms:200ms"), {"main": (1, 40, 0), "main => output": (1, 40, 40)})

    def test_a_span_may_be_open_or_reach_past_the_end(self):
        self.steps()
        self.assertEqual([self.length(span) for span in (":300ms", "0.9:", "900ms:1min")], [300, 100, 100])
        whole = json.loads(self.report("--format", "json"))
        self.assertEqual(self.json("0:")["paths"][0]["inclusive_s"], whole["paths"][0]["inclusive_s"])
        self.assertEqual(self.json("0:")["regions"], whole["regions"])

    def test_a_function_is_named_with_or_without_its_parameters_and_scopes(self):
        self.steps()
        expected = {
            "main": (1, 600, 0),
            f"main => {SOLVE}": (10, 600, 400),
            f"main => {SOLVE} => inner": (10, 200, 200),
        }
        for name in ("solve", "Grid::solve", "app::Grid<double>::solve", "region:solve", SOLVE):
            with self.subTest(name):
                self.assertEqual(self.paths(name), expected)
                self.assertEqual(self.length(name), 600)
        text = self.report("--window", "inner")
        self.assertIn("over 200 ms", text)
        self.assertNotIn("MEASUREMENT", text + self.report("--window", "inner", "--format", "csv"))

    def test_a_region_holds_for_all_threads_of_its_process_only(self):
        with self.made() as run:
            first, other = run.thread("first"), run.thread("other")
            worker = run.archive.event_writer("worker", group=first._location.group)
            run.visit(first, "busy", 0, 1000)
            run.visit(other, "elsewhere", 0, 1000)
            with run.inside(worker, "phase", 100, 300):
                run.visit(worker, "phase", 150, 200)
            run.visit(worker, "phase", 600, 650)
        self.assertEqual(
            self.paths("phase"),
            {"busy": (1, 250, 250), "phase": (2, 250, 200), "phase => phase": (1, 50, 50)},
        )
        self.assertEqual([row["length_s"] for row in self.json("phase")["processes"]], [0.25, 0])

    def test_gpu_work_counts_if_it_was_launched_inside(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            with run.inside(thread, "main", 0, 1000):
                run.launch(thread, 10, 1)
                with run.inside(thread, "phase", 100, 200):
                    run.launch(thread, 110, 2)
                    run.launch(thread, 190, 3)
            run.kernel(stream, "early", 120, 130, 1)
            run.kernel(stream, "within", 130, 150, 2)
            run.kernel(stream, "late", 400, 470, 3)
        for window in ("phase", "100ms:200ms"):
            report = self.json(window)
            kernels = {row["name"]: row["inclusive_s"] for row in report["regions"] if row["on_gpu"]}
            self.assertEqual(kernels, {"within": 0.02, "late": 0.07})
            self.assertEqual([(row["busy_s"], row["idle_s"]) for row in report["gpus"]], [(0.09, 0.08)])
            self.assertIn("main => phase => cudaLaunchKernel => late", self.paths(window))
            advice = self.call("gpuprof", "advise", "run", "--window", window, "--format", "json")
            self.assertEqual(json.loads(advice.stdout)["run"][0]["length_s"], 0.1)

    def test_messages_stay_matched_and_only_waits_inside_count(self):
        with self.made() as run:
            sender, receiver = run.ranks(2)
            for start, late in ((0, 50), (100, 20), (200, 70)):
                with run.inside(sender, "MPI_Send", start + late, start + late + 1):
                    sender.mpi_send(start + late, 1, run.world, 0, 8)
                with run.inside(receiver, "MPI_Recv", start, start + late + 2):
                    receiver.mpi_recv(start + late + 2, 0, run.world, 0, 8)
        report = self.json("90ms:190ms")
        self.assertEqual([row["late_sender_s"] for row in report["processes"]], [0, 0.02])
        self.assertEqual([row["caused_wait_s"] for row in report["processes"]], [0.02, 0])
        self.assertEqual([row["messages"] for row in report["messages"]], [1])

    def test_counters_and_values_are_those_of_the_window(self):
        with self.made() as run:
            thread = run.thread()
            member = run.define.metric_member("cycles", metric_mode=otf2.MetricMode.ACCUMULATED_START)
            cycles = run.define.metric_class([member], occurrence=otf2.MetricOccurrence.SYNCHRONOUS_STRICT)
            residual = run.define.metric("residual", metric_mode=otf2.MetricMode.ABSOLUTE_POINT)
            for time, step, name in (
                (0, thread.enter, "main"),
                (10, thread.enter, "phase"),
                (30, thread.leave, "phase"),
                (100, thread.leave, "main"),
            ):
                thread.metric(time, cycles, [7 * time])
                step(time, run.region(name))
                thread.metric(time + 1, residual, time)
        report = self.json("phase")
        self.assertEqual(
            {row["name"]: row["inclusive:cycles"] for row in report["paths"]}, {"main": 140, "phase": 140}
        )
        self.assertEqual([(row["samples"], row["mean"]) for row in report["values"]], [(1, 10)])

    def test_the_programs_own_pause_is_left_out_too(self):
        with self.made() as run:
            thread = run.thread()
            with run.inside(thread, "main", 0, 1000):
                run.visit(thread, "MEASUREMENT OFF", 200, 500)
        self.assertEqual(self.paths("400ms:700ms"), {"main": (1, 200, 200)})
        self.assertEqual(self.length("400ms:700ms"), 200)

    def test_other_commands_take_it(self):
        self.steps()
        self.steps("slower", solve=90)
        changes = self.call("gpuprof", "diff", "run", "slower", "--window", "solve", "--format", "json")
        self.assertAlmostEqual(json.loads(changes.stdout)["changes"][0]["change_percent"], 50)
        self.assertIn(
            "is called absent", self.call("gpuprof", "model", "run", "--window", "absent", status=1).stderr
        )
        self.assertEqual(
            self.report("--format", "perfetto", "--window", "100ms:300ms"),
            self.report("--format", "perfetto", "--from", "100ms", "--to", "300ms"),
        )

    def test_a_window_with_nothing_in_it_is_an_error_that_says_why(self):
        self.steps()
        with self.made("gpu") as run:
            thread = run.thread()
            run.region("unused")
            run.launch(thread, 0, 1)
            run.kernel(run.stream(thread), "relax(float*)", 2, 9, 1)
        self.write("p.json", json.dumps({"format": "gpuprof profile", "version": 1}))
        for run, window, status, words in (
            ("run", "solver", 1, "nearest names are: solve, "),
            ("run", "olve", 1, "is called olve"),
            ("run", "2s:3s", 1, "holds nothing of run, which lasts 1 s"),
            ("run", "2s:1s", 2, "FROM before TO"),
            ("run", " ", 2, "needs a span"),
            ("gpu", "relax", 1, "relax runs on the GPU"),
            ("gpu", "unused", 1, "no thread entered unused"),
            ("p.json", "solve", 1, "needs a trace"),
        ):
            self.assertIn(
                words, self.call("gpuprof", "report", run, "--window", window, status=status).stderr
            )
        self.report("--format", "perfetto", "--window", "solve", status=2)

    def test_the_halves_of_a_trace_of_score_p_add_up(self):
        trace = sample_trace("scorep-gpu")
        whole = json.loads(self.report("--format", "json", run=trace))
        middle = whole["run"][0]["length_s"] / 2
        halves = [self.json(span, trace)["regions"] for span in (f":{middle:.9f}", f"{middle:.9f}:")]
        for row in whole["regions"]:
            parts = [part["exclusive_s"] for half in halves for part in half if part["name"] == row["name"]]
            self.assertAlmostEqual(sum(parts), row["exclusive_s"], 9, row["name"])


class OutsideRegions(ReportCase):
    def setUp(self):
        super().setUp()
        with self.made() as run:
            ranks = run.ranks(2)
            for rank, sends in zip(ranks, (400, 640), strict=True):
                run.visit(rank, "MPI_Init", 0, 0)
                run.visit(rank, "MPI_Send", 100, 100 + sends)
                run.visit(rank, "MPI_Finalize", 1000, 1000)
            helper = run.archive.event_writer("helper", group=ranks[0]._location.group)
            run.visit(helper, "poll", 0, 0)
            run.visit(helper, "poll", 1000, 1000)

    def test_it_is_a_row_and_part_of_the_whole_but_not_on_helper_threads(self):
        shares = {row["name"]: row["share"] for row in self.table("host_profile")}
        self.assertEqual(shares, {"MPI_Send": 0.52, OUTSIDE: 0.48})
        self.assertEqual([row["name"] for row in self.table("call_tree")][:2], ["MPI_Send", OUTSIDE])
        (root,) = (row for row in self.table("paths") if row["id"] == 0)
        self.assertEqual(
            (root["name"], root["exclusive_s"], root["exclusive_min_s"], root["exclusive_max_rank"]),
            (OUTSIDE, 0.96, 0.36, 0),
        )
        self.assertEqual(self.milliseconds("region_ranks", "name", "max_s"), {"MPI_Send": 640, OUTSIDE: 600})
        self.assertEqual(self.table("run")[0]["outside_regions_s"], 0.96)

    def test_a_window_has_its_part_of_it(self):
        report = json.loads(self.report("--format", "json", "--window", "0.45:0.85"))
        self.assertEqual(report["run"][0]["outside_regions_s"], 0.46)


main()
