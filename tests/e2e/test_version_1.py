"""What gpuprof 0.1.0 stored still opens, and gives the reports that it gave then.

The archive has the programs' sources, and in sources/make the commands that made the rest. It never changes.
"""

import csv
import io
import json
import math
import shutil

from harness import SOURCE, Case, main

GPU_RUNS = ("gpu", "probed", "counted", "modelled", "lines", "sampled")
RUNS = ("host", "killed", "mpi", *GPU_RUNS)
SCALE = "scale(float*, float)"
GPU_THREADS = 64 * 256
CORRECTED_IN_ROOT = ("inclusive_s", "exclusive_s")


def is_same(stored, now):
    """Sums of doubles may be made in another order."""
    if isinstance(stored, float) and isinstance(now, int | float):
        return math.isclose(stored, now, rel_tol=1e-12)
    return stored == now


def without_corrections(stored, now):
    """Path 0 had no time, and a row only if the GPU was idle there."""

    def is_root(row):
        return int(row["id"]) == 0

    kept = [
        {field: value for field, value in row.items() if not (is_root(row) and field in CORRECTED_IN_ROOT)}
        for row in stored
    ]
    return kept, [row for row in now if not is_root(row) or any(map(is_root, stored))]


class Version1(Case):
    def setUp(self):
        super().setUp()
        # The spools name their libraries by the current folder.
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / "version_1.tar.xz", "--strip-components=1")

    def stored(self, name):
        return (self.folder / "reports" / name).read_text()

    def report(self, run):
        return json.loads(self.call("gpuprof", "report", run, "--format", "json").stdout)

    def merged(self, name):
        shutil.copytree(self.folder / "spools" / name, self.folder / name)
        self.call("gpuprof", "merge", name)
        return name

    def assert_keeps_rows(self, stored, now, table):
        """Later releases may add fields. `caused_wait_s` named who came last, and now names the cause."""
        if table == "paths":
            stored, now = without_corrections(stored, now)
        self.assertEqual(len(now), len(stored), table)
        for number, (old, new) in enumerate(zip(stored, now, strict=True)):
            for field in old.keys() - {"creator", "caused_wait_s"}:
                place = f"{table}[{number}].{field}"
                self.assertIn(field, new, place)
                self.assertTrue(is_same(old[field], new[field]), f"{place}: {old[field]} became {new[field]}")

    def assert_keeps(self, name, now):
        for key, value in json.loads(self.stored(f"{name}.json")).items():
            if isinstance(value, list):
                self.assert_keeps_rows(value, now[key], key)
            else:
                self.assertEqual(now[key], value)

    def calls(self, report):
        return {row["name"]: row["calls"] for row in report["regions"]}

    def test_spools_merge_to_sound_traces_with_the_same_reports(self):
        for name in RUNS:
            with self.subTest(name):
                self.call("gpuprof", "check", self.merged(name))
                self.assert_keeps(name, self.report(name))

    def test_traces_are_sound_and_give_the_same_reports(self):
        for name in RUNS:
            with self.subTest(name):
                self.call("gpuprof", "check", f"traces/{name}")
                self.assert_keeps(name, self.report(f"traces/{name}"))

    def test_profiles_give_the_same_reports(self):
        for name in ("host", "gpu"):
            with self.subTest(name):
                self.assert_keeps(f"{name}-profile", self.report(f"profiles/{name}"))

    def test_the_csv_report_keeps_its_columns(self):
        now = self.call("gpuprof", "report", "traces/gpu", "--format", "csv").stdout
        old, new = (list(csv.DictReader(io.StringIO(text))) for text in (self.stored("gpu.csv"), now))
        self.assert_keeps_rows(old, new, "paths")
        self.assertEqual(list(new[0])[: len(old[0])], list(old[0]))

    def test_the_machine_file_gives_predictions_that_are_no_worse(self):
        command = ("gpuprof", "model", "traces/modelled", "--machine", "machine.json", "--format", "json")
        stored, now = json.loads(self.stored("model.json")), json.loads(self.call(*command).stdout)
        self.assertEqual(now["machine"], stored["machine"])
        self.assertLessEqual(stored["bounds"][0].keys(), now["bounds"][0].keys())
        for old, new in zip(stored["kernels"], now["kernels"], strict=True):
            self.assertLessEqual(old.keys(), new.keys())
            for field in ("name", "launches", "measured_s", "resident_warps"):
                self.assertTrue(is_same(old[field], new[field]), field)
            self.assertLessEqual(abs(new["error"]), abs(old["error"]))

    def test_four_threads_take_five_steps_of_four_cells(self):
        expected = {"run": 1, "solve": 1, "worker": 4, "step": 4 * 5, "sweep": 4 * 5, "cell": 4 * 5 * 4}
        for run in (self.merged("host"), self.merged("killed"), "profiles/host"):
            with self.subTest(run):
                report = self.report(run)
                self.assertEqual(self.calls(report), expected)
                self.assertEqual(any(row["kind"] == "gap" for row in report["remarks"]), run == "killed")

    def test_each_of_three_ranks_passes_four_messages_to_the_next(self):
        rows = self.report(self.merged("mpi"))["messages"]
        self.assertEqual(
            [(row["sender"], row["receiver"], row["messages"], row["bytes"]) for row in rows],
            [(rank, (rank + 1) % 3, 4, 4 * 256 * 8) for rank in range(3)],
        )

    def test_kernels_keep_their_launches_and_counts(self):
        reports = {name: self.report(self.merged(name)) for name in GPU_RUNS}
        for name, report in reports.items():
            self.assertEqual((self.calls(report)["fill(float*)"], self.calls(report)[SCALE]), (1, 6), name)
        means = {
            (row["kernel"], row["counter"]): row["mean"] for row in reports["counted"]["kernel_counters"]
        }
        self.assertEqual(means["fill(float*)", "flops_fp32"], GPU_THREADS)
        self.assertEqual(means[SCALE, "flops_fp32"], 2 * GPU_THREADS)
        self.assertEqual([row["blocks"] for row in reports["probed"]["blocks"]], [64, 64])


main()
