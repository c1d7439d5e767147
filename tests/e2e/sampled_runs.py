"""Runs that are sampled, as their reports have them."""

import json
import platform
import unittest

from harness import SANITIZE
from traces import TracingCase

needs_samples = unittest.skipIf(
    SANITIZE or platform.machine() != "x86_64", "it needs x86-64, and a runtime that loads into any program"
)


class Report:
    """Each of its paths has `names`, from the outermost on."""

    def __init__(self, tables):
        self.tables = tables
        self.paths = tables["paths"]
        by_id = {}
        for row in self.paths:
            row["names"] = (*(by_id[row["parent"]]["names"] if row["parent"] else ()), row["name"])
            by_id[row["id"]] = row

    def ending(self, *names):
        return [row for row in self.paths if row["names"][-len(names) :] == names]

    def seconds(self, *names):
        """Of the paths that end so."""
        return sum(row["inclusive_s"] for row in self.ending(*names))

    def line(self, place, field):
        name, number = place
        rows = self.tables["host_lines"]
        return sum(row[field] for row in rows if row["file"].endswith(name) and row["line"] == number)


class SampledCase(TracingCase):
    """A busy machine stretches every time, so tests give lower bounds, and set times beside each other."""

    def sample(self, *command, launcher=(), **variables):
        return self.report_of(*launcher, "gpuprof", "run", "--", *command, **variables)

    def report_of(self, *command, **variables):
        self.runs = getattr(self, "runs", 0) + 1
        self.output = self.folder / f"run{self.runs}"
        self.result = self.call(*command, GPUPROF_OUTPUT=self.output, **variables)
        if variables.get("GPUPROF_MODE") != "profile":
            self.call("gpuprof", "check", self.output)
        return Report(json.loads(self.report("--format", "json")))

    def report(self, *words):
        return self.call("gpuprof", "report", self.output, *words).stdout

    def assert_spent(self, report, seconds, *names):
        """Most of that time lies on the path, and next to none of its last function's on any other."""
        here = report.seconds(*names)
        self.assertGreater(here, 0.7 * seconds, self.report("--table", "call_tree"))
        self.assertGreater(here, 0.9 * report.seconds(names[-1]), self.report("--table", "call_tree"))
