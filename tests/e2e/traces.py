"""Reads a trace with python3-otf2 into plain values, and asserts that its regions nest."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import _otf2
import otf2
from harness import Case

START_UP = CUDA_START_UP, MODULE_LOADING, SET_UP = "CUDA start-up", "CUDA module loading", "gpuprof set-up"


@dataclass
class Visit:
    name: str
    region: object
    location: object
    path: tuple
    start: int
    attributes: dict
    end: int = -1
    parameters: dict = field(default_factory=dict)
    attributes_at_end: dict = field(default_factory=dict)
    # On a stream: the rise of each running total, and the value of each other metric.
    counts: dict = field(default_factory=dict)

    @property
    def line(self):
        source = self.attributes["SOURCE_CODE_LOCATION"]
        return Path(source.file).name, source.line_number


@dataclass
class Copy:
    location: object
    is_put: bool
    remote: object
    bytes: int
    start: int
    attributes: dict
    end: int = -1


def properties_of(anchor):
    reader = _otf2.Reader_Open(str(anchor))
    properties = {
        name: _otf2.Reader_GetProperty(reader, name) for name in _otf2.Reader_GetPropertyNames(reader)
    }
    _otf2.Reader_Close(reader)
    return properties


class Trace:
    def __init__(self, folder):
        anchor = Path(folder) / "traces.otf2"
        self.properties = properties_of(anchor)
        self.visits = []
        self.copies = []
        self.others = []
        self._stacks = defaultdict(list)
        self._open_copies = {}
        self._totals = {}
        with otf2.reader.open(str(anchor)) as reader:
            self.definitions = reader.definitions
            for location, event in reader.events:
                self._add(location, event)
        assert not any(self._stacks.values()), "regions are left open"
        assert not self._open_copies, "copies are left open"

    def _add(self, location, event):
        stack = self._stacks[location]
        attributes = {key.name: value for key, value in (event.attributes or {}).items()}
        if isinstance(event, otf2.events.Enter):
            path = (*(stack[-1].path if stack else ()), event.region.name)
            stack.append(Visit(event.region.name, event.region, location, path, event.time, attributes))
            self.visits.append(stack[-1])
        elif isinstance(event, otf2.events.Leave):
            assert stack[-1].region is event.region, f"{event.region.name} is left inside {stack[-1].name}"
            stack[-1].attributes_at_end = attributes
            stack.pop().end = event.time
        elif isinstance(event, otf2.events.ParameterUnsignedInt):
            stack[-1].parameters[event.parameter.name] = event.value
        elif isinstance(event, (otf2.events.RmaGet, otf2.events.RmaPut)):
            remote = event.win.comm.group.members[event.remote]
            is_put = isinstance(event, otf2.events.RmaPut)
            self.copies.append(Copy(location, is_put, remote, event.bytes, event.time, attributes))
            if location.type != otf2.LocationType.CPU_THREAD:
                self._open_copies[location, event.matching_id] = self.copies[-1]
        elif isinstance(event, otf2.events.RmaOpCompleteBlocking):
            self._open_copies.pop((location, event.matching_id)).end = event.time
        elif isinstance(event, otf2.events.Metric) and location.type == otf2.LocationType.ACCELERATOR_STREAM:
            for member, value in zip(event.metric.members, event.values, strict=True):
                accumulates = member.metric_mode == otf2.MetricMode.ACCUMULATED_START
                if stack:
                    stack[-1].counts[member.name] = (
                        value - self._totals[location, member] if accumulates else value
                    )
                self._totals[location, member] = value
        else:
            self.others.append((location, event))

    def named(self, start):
        return [visit for visit in self.visits if visit.name.startswith(start)]

    def events(self, kind):
        return [(location, event) for location, event in self.others if type(event).__name__ == kind]

    @property
    def kernels(self):
        return [visit for visit in self.visits if visit.region.source_file == "CUDA_KERNEL"]

    @property
    def host_visits(self):
        return [visit for visit in self.visits if visit.location.type == otf2.LocationType.CPU_THREAD]

    @property
    def paths(self):
        return Counter(visit.path for visit in self.host_visits)

    @property
    def own_times(self):
        """Of the host's regions, by name and without what lies inside them."""
        times = Counter()
        for visit in self.host_visits:
            times[visit.name] += visit.end - visit.start
            if len(visit.path) > 1:
                times[visit.path[-2]] -= visit.end - visit.start
        return times

    @property
    def launches(self):
        """The host calls that issue GPU work, by correlation id."""
        return {
            v.attributes["correlation id"]: v for v in self.host_visits if "correlation id" in v.attributes
        }

    def _numbered(self, prefix):
        return "\n".join(value for name, value in sorted(self.properties.items()) if name.startswith(prefix))

    @property
    def gaps(self):
        return self._numbered("GPUPROF::GAP_")

    @property
    def notes(self):
        return self._numbered("GPUPROF::NOTE_")


class TracingCase(Case):
    """`self.result` is the last traced run's."""

    def record(self, *command, status=0, gaps=False, **variables):
        self.runs = getattr(self, "runs", 0) + 1
        self.output = self.folder / f"run{self.runs}"
        self.result = self.call(*command, status=status, GPUPROF_OUTPUT=self.output, **variables)
        if self.result.returncode < 0:
            self.call("gpuprof", "merge", self.output)
        return self.sound_trace(self.output, gaps)

    def sound_trace(self, folder, gaps=False):
        self.call("gpuprof", "check", folder)
        trace = Trace(folder)
        self.assertEqual(bool(trace.gaps), gaps, trace.gaps)
        lacks_some = gaps or trace.named("MEASUREMENT OFF")
        self.assertEqual(
            trace.properties["OTF2::MPI_COMMUNICATION_COMPLETE"], "false" if lacks_some else "true"
        )
        return trace


def line_of(path, text):
    """The file's name and the number of its one line that contains `text`."""
    (number,) = [i for i, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line]
    return Path(path).name, number
