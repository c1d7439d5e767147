"""Reads saved profiles with Python's own JSON reader, and compares them with traces."""

import json
import struct
import subprocess
from collections import Counter, defaultdict

from harness import environment


class Profile:
    def __init__(self, folder):
        (file,) = (folder / "profiles").glob("*.json")
        self.saved = json.loads(file.read_text())
        self.gaps = "\n".join(self.saved.get("gaps", []))
        self.is_cut_short = self.saved["processes"][0].get("is_cut_short", False)
        self.names = [()]
        for path in self.saved["paths"][1:]:
            region = self.saved["regions"][path.get("region", 0)]
            self.names.append((*self.names[path.get("parent", 0)], region["name"]))

    def total(self, measure):
        totals = Counter()
        for location in self.saved["locations"]:
            for entry in location.get("paths", []):
                totals[self.names[entry.get("path", 0)]] += entry["measures"].get(measure, 0)
        return +totals


def calls_and_times(trace):
    """By call path, with GPU work under its launch."""
    calls, times = Counter(), defaultdict(int)
    launches = trace.launches
    host = set(map(id, trace.host_visits))
    for work in trace.visits + trace.copies:
        path = work.path if id(work) in host else ()
        if id(work) not in host:
            launch = launches.get(work.attributes.get("correlation id"))
            name = "copy " + work.attributes["copy kind"] if "copy kind" in work.attributes else work.name
            path = (*(launch.path if launch else ()), name)
        calls[path] += (work.attributes | getattr(work, "attributes_at_end", {})).get("calls", 1)
        times[path] += work.end - work.start
    return +calls, times


def by_last_name(totals):
    summed = Counter()
    for path, total in totals.items():
        summed[path[-1:]] += total
    return summed


class ProfileCase:
    def profile(self, *command, status=0, **variables):
        self.runs = getattr(self, "runs", 0) + 1
        self.output = self.folder / f"run{self.runs}"
        variables = {"GPUPROF_OUTPUT": self.output, "GPUPROF_MODE": "profile"} | variables
        self.result = self.call(*command, status=status, **variables)
        return Profile(self.output)

    def assert_profile_equals_trace(self, *command, status=0, gaps=False, by_name=False, **variables):
        """Makes both from the spool of one run. `by_name` sums the paths that end in one region."""
        self.runs = getattr(self, "runs", 0) + 1
        output = self.folder / f"run{self.runs}"
        self.call(*command, status=status, GPUPROF_OUTPUT=output, GPUPROF_MERGE="later", **variables)
        (spool,) = (output / "spool").glob("*.spool")
        length = struct.pack("<Q", spool.stat().st_size)
        subprocess.run(
            ["gpuprof", "follow", spool], input=length, env=environment(), capture_output=True, check=True
        )
        profile = Profile(output)
        self.call("gpuprof", "merge", output)
        calls, times = calls_and_times(self.sound_trace(output, gaps))
        profiled, inclusive = profile.total("calls"), profile.total("inclusive")
        if by_name:
            # A caller's time in the profile has that of the threads which it has forked.
            callers = {name for path in calls for name in path[:-1]}
            times = {path: time for path, time in times.items() if path[-1] not in callers}
            calls, times, profiled, inclusive = map(by_last_name, (calls, times, profiled, inclusive))
        self.assertEqual(profiled, calls)
        for path, time in times.items():
            # Each converts ticks along its own line through the clock's samples.
            self.assertAlmostEqual(
                inclusive[path], time, delta=2 * calls[path] + 2000 + time / 1000, msg=path
            )
        return profile
