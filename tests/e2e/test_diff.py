"""`gpuprof diff`."""

import json

from harness import main
from made_runs import ReportCase


class Diff(ReportCase):
    def solver(self, name, relax=200, pack=100, tiny=2, line=1, extra=None):
        with self.made(name) as run:
            thread = run.thread()
            stream = run.stream(thread)
            run.region("pack", source_file="a.c", begin_line_number=line)
            run.throttle("hot")
            with run.inside(thread, "main", 0, 1000):
                run.launch(thread, 0, 1)
                run.kernel(stream, "relax", 1, 1 + relax, 1)
                run.visit(thread, "pack", 10, 10 + pack)
                run.visit(thread, "tiny", 500, 500 + tiny)
                run.visit(thread, "hot", 600, 600 + pack)
                if extra:
                    run.kernel(stream, extra, 900, 950, 1)

    def setUp(self):
        super().setUp()
        self.solver("a")

    def failures(self, *options, status=1):
        result = self.call("gpuprof", "diff", "a", "b", "--format", "json", *options, status=status)
        return {row["path"] or row["name"] for row in json.loads(result.stdout)["changes"] if row["fails"]}

    def test_kernels_and_paths_are_matched_by_name_though_lines_move(self):
        self.solver("b", relax=220, pack=75, line=40, extra="fresh")
        text = self.call("gpuprof", "diff", "a", "b").stdout
        self.assertRegex(
            text, r"\+35.0% +200 ms +270 ms +1 +2 +all kernels\n +new .* fresh\n +\+10.0% .* relax\n"
        )
        self.assertRegex(text, r"-25.0% +100 ms +75.0 ms +1 +1 +pack  < main\n")
        self.assertIn("hot [throttled]", text)
        self.assertRegex(self.call("gpuprof", "diff", "b", "a").stdout, r"gone .* fresh\n")

    def test_the_gate_fails_only_above_its_limit(self):
        self.solver("b", relax=220)
        self.assertEqual(self.failures("--fail-above", "10", status=0), set())
        self.assertEqual(
            self.failures("--fail-above", "9.9%"),
            {"relax", "all kernels", "main => cudaLaunchKernel => relax"},
        )
        result = self.call("gpuprof", "diff", "a", "b", "--fail-above", "5", status=1)
        self.assertIn("FAILS relax", result.stdout)
        self.assertIn("over 5% longer than A in 3 rows", result.stderr)
        self.call("gpuprof", "diff", "b", "a", "--fail-above", "0")

    def test_what_is_small_or_throttled_is_not_judged(self):
        self.solver("b", pack=150, tiny=8)
        self.assertEqual(self.failures("--fail-above", "5"), {"main => pack"})
        self.assertEqual(
            self.failures("--fail-above", "5", "--ignore-below", "0.5"), {"main => pack", "main => tiny"}
        )
        self.assertEqual(self.failures("--fail-above", "5", "--judge", "kernels", status=0), set())

    def test_a_new_kernel_fails_through_the_total(self):
        self.solver("b", extra="fresh")
        self.assertEqual(self.failures("--fail-above", "20"), {"all kernels"})

    def test_a_run_with_too_little_to_go_on_does_not_pass(self):
        profile = {"format": "gpuprof profile", "version": 1, "processes": [{"pid": 1}]}
        self.write("empty.json", json.dumps(profile))
        self.write("killed.json", json.dumps(profile | {"processes": [{"pid": 1, "is_cut_short": True}]}))
        for run, words in (("killed.json", "B was cut short"), ("empty.json", "B has no kernels")):
            result = self.call(
                "gpuprof", "diff", "a", run, "--fail-above", "5", "--judge", "kernels", status=1
            )
            self.assertIn(words, result.stderr)

    def test_a_run_with_no_calls_or_without_its_kernels_does_not_pass(self):
        with self.made("paused") as run:
            run.visit(run.thread(), "MEASUREMENT OFF", 0, 5000)
        with self.made("host") as run:
            run.visit(run.thread(), "main", 0, 1000)
        for before, after, words in (
            ("host", "paused", "B recorded no call"),
            ("paused", "host", "A recorded no call"),
            ("a", "host", "B has no kernels"),
        ):
            self.assertIn(
                words, self.call("gpuprof", "diff", before, after, "--fail-above", 5, status=1).stderr
            )

    def job(self, name, times, threads=1):
        with self.made(name) as run:
            for rank, time in zip(run.ranks(len(times)), times, strict=True):
                for number in range(1, threads):
                    run.visit(
                        run.archive.event_writer(str(number), group=rank._location.group), "solve", 0, time
                    )
                with run.inside(rank, "solve", 0, time):
                    run.launch(rank, 0, 1)
                for half in 0, 1:
                    run.kernel(run.stream(rank, str(half)), "relax", 1, 1 + time // 4, 1)

    def changes(self, before, after):
        result = self.call("gpuprof", "diff", before, after, "--format", "json")
        return {row["name"]: row for row in json.loads(result.stdout)["changes"]}

    def test_times_do_not_grow_with_the_numbers_of_ranks_and_threads(self):
        self.job("one", [1000])
        self.job("two", [1620, 1620], threads=3)
        changes = self.changes("one", "two")
        for name in "the whole run", "solve", "relax", "all kernels":
            self.assertAlmostEqual(changes[name]["change_percent"], 62, msg=name)
        self.assertEqual((changes["relax"]["time_b_s"], changes["solve"]["calls_b"]), (0.81, 6))
        self.assertAlmostEqual(changes["solve"]["total_b_s"], 6 * 1.62)

    def test_one_slow_rank_among_many_shows_in_full(self):
        self.job("even", [1000] * 20)
        self.job("uneven", [1000] * 19 + [1400])
        self.assertAlmostEqual(self.changes("even", "uneven")["solve"]["change_percent"], 40)

    def test_wrong_usage(self):
        for value in ("-1", "nan", "5x", "%"):
            self.assertIn(
                "percentage", self.call("gpuprof", "diff", "a", "a", f"--fail-above={value}", status=2).stderr
            )
        self.call("gpuprof", "diff", "a", status=2)
        self.call("gpuprof", "diff", "a", "a", "--judge", "paths", status=2)
        self.assertIn("absent", self.call("gpuprof", "diff", "a", "absent", status=1).stderr)

    def test_pauses_are_not_compared(self):
        for name, pause, work in ("quick", 90_000, 10), ("slow", 10_000, 20):
            with self.made(name) as run:
                thread = run.thread()
                with run.inside(thread, "main", 0, pause + work):
                    run.visit(thread, "MEASUREMENT OFF", 0, pause)
                    run.visit(thread, "work", pause, pause + work)
        gate = "--fail-above", 50, "--judge", "paths"
        self.assertIn("in 3 rows", self.call("gpuprof", "diff", "quick", "slow", *gate, status=1).stderr)
        self.call("gpuprof", "diff", "slow", "quick", *gate)
        report = self.report(run="quick")
        self.assertRegex(report, r"over 10\.0 ms(.|\n)*10\.0 ms +0 \S+ +1 +main")
        self.assertNotIn("MEASUREMENT", report)


main()
