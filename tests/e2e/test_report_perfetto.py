"""The export for Perfetto, and what it shares with the page: windows and progress."""

import json
import subprocess
from collections import Counter, defaultdict

import otf2
from harness import BUILT, Terminal, environment, main, on_replay, sample_trace
from made_runs import HOSTILE_NAMES, ReportCase
from traces import TracingCase


class Perfetto(ReportCase, TracingCase):
    def events(self, *options, run="run"):
        by_phase = defaultdict(list)
        for event in json.loads(self.call("gpuprof", "report", run, "--format", "perfetto", *options).stdout)[
            "traceEvents"
        ]:
            by_phase[event["ph"]].append(event)
        return by_phase

    def test_it_has_what_python_reads_from_a_gpu_trace(self):
        steps = ("allocate", "copy_in", "launch*2", "memset", "capture", "graph", "wait")
        trace = self.record(
            BUILT / "steps_replay",
            *steps,
            GPUPROF_METRICS="warps_launched",
            GPUPROF_KERNELS="fma*",
            **on_replay(),
        )
        events = self.events(run=self.output)
        expected = [(visit.name, visit.end - visit.start) for visit in trace.visits]
        expected += [("copy host to device", copy.end - copy.start) for copy in trace.copies]
        self.assertEqual(
            Counter((each["name"], round(each["dur"] * 1000)) for each in events["X"]), Counter(expected)
        )
        starts = {each["id"]: each["ts"] for each in events["s"]}
        self.assertEqual(sorted(Counter(each["id"] for each in events["t"]).values()), [1, 1, 1, 1, 3])
        self.assertTrue(all(starts[each["id"]] <= each["ts"] for each in events["t"]))
        first = next(each["args"] for each in events["X"] if each["cat"] == "kernel")
        self.assertEqual(
            (first["blocks"], first["threads per block"], first["warps_launched"]), (1024, 256, 8192)
        )
        self.assertIn("CUDA Memory", {each["name"].split(" on ")[0] for each in events["C"]})

    def test_each_message_is_a_flow(self):
        self.exchange()
        events = self.events()
        ends = {each["id"]: (each["pid"], each["ts"]) for each in events["f"]}
        flows = [(each["pid"], each["ts"], *ends[each["id"]]) for each in events["s"]]
        self.assertEqual(flows, [(1, 10e3, 3, 40e3), (1, 20e3, 3, 50e3), (3, 60e3, 2, 70e3)])

    def test_score_ps_messages_all_meet(self):
        events = self.events(run=sample_trace("scorep-mpi-papi"))
        self.assertGreater(len(events["s"]), 0)
        self.assertCountEqual([each["id"] for each in events["s"]], {each["id"] for each in events["f"]})

    def test_a_window_has_what_meets_it_and_the_reading_before_it(self):
        with self.made() as run:
            thread = run.thread()
            level = run.define.metric("level", metric_mode=otf2.MetricMode.ABSOLUTE_POINT)
            with run.inside(thread, "main", 0, 100):
                for start in range(0, 100, 20):
                    thread.metric(start, level, float(start))
                    run.visit(thread, f"at {start}", start, start + 10)
        events = self.events("--from", "25ms", "--to", " 0.055")
        self.assertEqual([each["name"] for each in events["X"]], ["at 20", "at 40", "main"])
        self.assertEqual(
            [(each["ts"], each["args"]["value"]) for each in events["C"]], [(25e3, 20), (40e3, 40)]
        )

    def test_a_wrong_window_is_refused(self):
        self.exchange()
        for options, status, words in (
            ("perfetto --from soon", 2, "--from must be a time"),
            ("perfetto --from 2s --to 1s", 2, "before --to"),
            ("html --from 1min", 1, "after the end of the trace"),
            ("csv --to 1s", 2, "need --format html, perfetto"),
            ("text --counters run", 2, "needs --format html"),
        ):
            self.assertIn(
                words,
                self.call("gpuprof", "report", "run", "--format", *options.split(), status=status).stderr,
            )

    def test_the_users_names_stay_text(self):
        self.hostile()
        names = [each["name"] for each in self.events()["X"] if each["cat"] == "kernel"]
        self.assertEqual(names, [name.replace("@@", "\\xff\\xfe") for name in HOSTILE_NAMES])

    def test_a_slow_command_shows_progress_on_a_terminal_and_clears_it(self):
        self.call(BUILT / "host_gcc", "many", 100_000, status=5, GPUPROF_OUTPUT="run", GPUPROF_THROTTLE=0)
        terminal = Terminal()
        # Once its output has begun, that is not read for a second, which holds it up for as long.
        command = "gpuprof report run --format perfetto | (head -c 1; sleep 1; wc -l)"
        subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=environment(),
            stdout=subprocess.DEVNULL,
            stderr=terminal.descriptor,
            check=True,
        )
        self.assertRegex(terminal.close_and_read(), rb"^((gpuprof: [a-z ]+: \d+%\x1b\[K\r)+\x1b\[K\r)+$")
        self.assertEqual(self.call("sh", "-c", command).stderr, "")


main()
