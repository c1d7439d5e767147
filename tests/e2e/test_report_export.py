"""Perfetto's protobuf and the SQLite database."""

import contextlib
import json
import re
import sqlite3
import struct
from collections import Counter, defaultdict

import otf2
from harness import BUILT, SOURCE, main, on_replay
from made_runs import HOSTILE_NAMES, ReportCase
from traces import TracingCase

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
SPELLED_OUT = [
    name.replace("@@", "\\xff\\xfe").replace("\n", "\\x0a").replace("\x1b", "\\x1b") for name in HOSTILE_NAMES
]


def fields_of(message):
    """The values of a protobuf message, by field number."""
    rest, fields = iter(message), defaultdict(list)

    def varint(first):
        return first if first < 128 else first - 128 + 128 * varint(next(rest))

    for first in rest:
        number, kind = divmod(varint(first), 8)
        size = 8 if kind == 1 else varint(next(rest))
        fields[number].append(size if kind == 0 else bytes(next(rest) for _ in range(size)))
    return fields


class ExportCase(ReportCase, TracingCase):
    def gpu_run(self):
        """Its slices, as Python's OTF2 reads them."""
        steps = ("allocate", "copy_in", "launch*2", "memset", "capture", "graph", "wait")
        trace = self.record(BUILT / "steps_replay", *steps, **on_replay())
        return Counter(
            [(visit.name, visit.end - visit.start) for visit in trace.visits]
            + [("copy host to device", copy.end - copy.start) for copy in trace.copies]
        )


class Protobuf(ExportCase):
    def read(self, *options, run="run"):
        """As Perfetto does: sorted by time, and with a stack for each track."""
        self.call("gpuprof", "report", run, "--format", "pftrace", "-o", "out", *options)
        names, events = {}, []
        for packet in map(fields_of, fields_of((self.folder / "out").read_bytes())[1]):
            for interned in packet[12]:
                names |= {
                    entry[1][0]: entry[2][0].decode() for entry in map(fields_of, fields_of(interned)[2])
                }
            events += [(packet[8][0], fields_of(event)) for event in packet[11]]
        stacks, self.slices, self.flows, self.readings = defaultdict(list), [], defaultdict(list), []
        for time, event in sorted(events, key=lambda each: each[0]):
            stack = stacks[event[11][0]]
            for flow in event[47]:
                self.flows[flow].append((names[event[10][0]], time))
            if event[9] == [BEGIN]:
                stack.append((names[event[10][0]], time))
            elif event[9] == [END]:
                self.slices.append((*stack.pop(), time, len(stack)))
            elif event[9] == [COUNTER]:
                self.readings.append((time, *struct.unpack("<d", event[44][0])))
        self.assertFalse(any(stacks.values()))

    def test_it_has_what_python_reads_from_a_gpu_trace(self):
        expected = self.gpu_run()
        self.read(run=self.output)
        self.assertEqual(Counter((name, end - start) for name, start, end, _ in self.slices), expected)
        self.assertEqual(sorted(len(flow) for flow in self.flows.values() if flow[1:]), [2, 2, 2, 2, 4])

    def test_slices_that_share_a_moment_keep_their_places_in_a_window(self):
        with self.made(ticks_per_second=10**9) as run:
            thread = run.thread()
            level = run.define.metric("level", metric_mode=otf2.MetricMode.ABSOLUTE_POINT)
            thread.metric(0, level, 1.5)
            with run.inside(thread, "main", 0, 9000):
                run.visit(thread, "early", 0, 500)
                with run.inside(thread, "outer", 2000, 5000):
                    run.visit(thread, "empty", 2000, 2000)
                    run.visit(thread, "inner", 2000, 5000)
                run.visit(thread, "next", 5000, 9000)
        self.read("--from", "1us")
        self.assertEqual(
            self.slices,
            [
                ("empty", 2000, 2000, 2),
                ("inner", 2000, 5000, 2),
                ("outer", 2000, 5000, 1),
                ("next", 5000, 9000, 1),
                ("main", 0, 9000, 0),
            ],
        )
        self.assertEqual(self.readings, [(1000, 1.5)])

    def test_each_message_is_a_flow(self):
        self.exchange()
        self.read()
        self.assertEqual(
            list(self.flows.values()),
            [
                [("send", sent * 10**6), ("receive", got * 10**6)]
                for sent, got in ((10, 40), (20, 50), (60, 70))
            ],
        )

    def test_the_users_names_stay_text(self):
        self.hostile()
        self.read()
        self.assertEqual([name for name, *_ in self.slices if name != "cudaLaunchKernel"], SPELLED_OUT)


class Database(ExportCase):
    def opened(self, run="run", name="run.db"):
        self.call("gpuprof", "report", run, "--format", "sqlite", "-o", name)
        return self.enterContext(contextlib.closing(sqlite3.connect(self.folder / name))).execute

    def example(self, number):
        return re.findall(r"```sql\n(.*?)```", (SOURCE / "docs" / "export.md").read_text(), re.S)[number]

    def test_it_has_the_slices_of_a_gpu_trace_and_every_table_of_the_json_report(self):
        expected = self.gpu_run()
        query = self.opened(self.output)
        self.assertEqual(Counter(query("SELECT name, duration_ns FROM slices")), expected)
        report = json.loads(self.report("--format", "json", run=self.output))
        self.assertGreater(len(report["paths"]), 5)
        for name, rows in report.items():
            if isinstance(rows, list) and rows:
                stored = query(f'SELECT * FROM "{name}"')
                columns = [column[0] for column in stored.description]
                self.assertEqual([dict(zip(columns, row, strict=True)) for row in stored], rows, name)

    def test_the_manuals_queries_of_kernels(self):
        with self.made(ticks_per_second=10**9) as run:
            thread = run.thread()
            stream = run.stream(thread)
            for link, (name, start, end) in enumerate((("even", 5, 15), ("odd", 20, 23), ("odd", 40, 90))):
                run.launch(thread, 2 * link, link)
                run.kernel(stream, name, start, end, link)
        query = self.opened()
        self.assertEqual(list(query(self.example(0))), [("odd", 2, 3, 50), ("even", 1, 10, 10)])
        self.assertEqual(list(query(self.example(1))), [("odd", 36), ("odd", 18), ("even", 5)])

    def test_the_manuals_query_of_messages(self):
        self.exchange()
        self.assertEqual(list(self.opened()(self.example(2))), [(0, 2, 2, 30e6), (2, 1, 1, 10e6)])

    def test_the_users_names_stay_text(self):
        self.hostile()
        query = self.opened(name="file:a?mode=memory")
        self.assertEqual(
            [name for (name,) in query("SELECT name FROM slices WHERE kind = 'kernel'")], SPELLED_OUT
        )

    def test_a_failure_leaves_the_old_file_and_nothing_else(self):
        self.exchange()
        self.opened()
        before = (self.folder / "run.db").read_bytes()
        words = ("gpuprof", "report", "run", "--format", "sqlite")
        self.call(*words, "-o", "run.db", "--window", "nowhere", status=1)
        self.assertEqual([file.read_bytes() for file in self.folder.glob("run.db*")], [before])
        self.assertIn("needs -o FILE", self.call(*words, status=2).stderr)
        self.assertIn("regular file", self.call(*words, "-o", "run", status=1).stderr)


main()
