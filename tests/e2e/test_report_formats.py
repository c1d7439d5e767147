"""The formats of `gpuprof report`, and the saved profiles that it reads."""

import csv
import fcntl
import io
import json
import os
import re
import resource
import struct
import termios

import otf2
from harness import BUILT, SOURCE, Terminal, main
from made_runs import ReportCase, receive, send

ODD_NAMES = ['=cmd|"a",b', "two\nlines\r", "\x1b[2J\x9b", "a => b\\", "é漢", "'quoted"]


def saved(name="solve", pid=7, **fields):
    return {
        "format": "gpuprof profile",
        "version": 1,
        "ticks_per_second": 1000,
        "regions": [{"name": name}],
        "paths": [{}, {"region": 0}],
        "processes": [{"host": "host", "pid": pid}],
        "locations": [{"paths": [{"path": 1, "measures": {"calls": 100, "inclusive": 50, "exclusive": 50}}]}],
    } | fields


class Formats(ReportCase):
    def solver(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            cycles = run.define.metric_member("cy/cles", metric_mode=otf2.MetricMode.ACCUMULATED_START)
            counters = run.define.metric_class([cycles], occurrence=otf2.MetricOccurrence.SYNCHRONOUS_STRICT)
            residual = run.define.metric("residual", metric_mode=otf2.MetricMode.ABSOLUTE_POINT)
            run.throttle("step")
            for time, count, write, name in (
                (0, 1000, thread.enter, "main"),
                (10, 1100, thread.enter, "step"),
                (40, 1500, thread.leave, "step"),
            ):
                thread.metric(time, counters, [count])
                write(time, run.region(name))
            for value in (1.0, 3.0):
                thread.metric(40, residual, value)
            run.launch(thread, 50, 1)
            run.kernel(stream, "relax", 53, 80, 1)
            run.wait(thread, 60, 82, 1, stream)
            thread.metric(100, counters, [1700])
            thread.leave(100, run.region("main"))

    def test_text(self):
        self.solver()
        text = self.report()
        for pattern in (
            r"100 ms +47.0 ms +1 +700 +main\n",
            r"30.0 ms +30.0% +30.0 ms +>=1 +30.0 ms +step \[throttled\]\n",
            r"cy/cles\n.*\n +400 +400 +57.1% +step \[throttled\]\n +300 +700 +42.9% +main\n",
            r" 2 +2 +1 +3 +1 +residual\n",
            r"27.0 ms +1 +20.0 ms +3.00 ms +2.00 ms +relax  < main\n",
            r"73.0 ms idle \(73.0%\) and 27.0 ms busy\n.*\n +40.0 ms +54.8% +main\n",
            r"30.0 ms +41.1% +step \[throttled\]  < main\n",
        ):
            self.assertRegex(text, pattern)

    def test_csv_and_json_have_the_same_documented_fields(self):
        self.solver()
        count = {"values": {"count": 1, "least": 5, "greatest": 5, "mean": 5}, "sum": 5, "is_additive": True}
        kernel = {"calls": 1, "kernel_counts": [["warps", count]], "energy": {"joules": 2, "ticks": 9}}
        kernel["parts"] = [["file", [["data.bin", {"calls": 1, "ticks": 2, "sums": [["bytes read", 8]]}]]]]
        profile = saved(
            gaps=["lost"],
            processes=[{"sent": [{"messages": 1}]}],
            regions=[{"name": "solve", "kind": "kernel"}, {"name": "(blocked)", "paradigm": "sampling"}],
            paths=[{}, {"region": 0, "on_gpu": True}, {"region": 1}],
            locations=[
                {"kind": "stream", "paths": [{"path": 1, "measures": kernel}]},
                {"paths": [{"path": 2, "measures": {"inclusive": 3, "exclusive": 3}}]},
            ],
            host_lines=[{"region": 1, "source": {"file": "a.py", "line": 2}, "inclusive": 3, "blocked": 3}],
            lines=[{"source": {"file": "a.cu", "line": 3}, "counts": [["executions", 4]]}],
            blocks=[
                {"launches": 1, "blocks": 2, "span": 4, "durations": count["values"], "loads": [{"busy": 3}]}
            ],
        )
        self.write("run/profiles/p.json", json.dumps(profile))
        times = {"calls": 1, "inclusive": 9, "exclusive": 9}
        uses = [[name, [["one", {"calls": 1, "ticks": 2}]]] for name in ("window", "communicator")]
        master = [
            {"path": 1, "measures": times | {"forks": 1}},
            {"path": 2, "measures": times | {"parts": uses}},
        ]
        threads = saved(
            pid=8,
            regions=[
                {"name": "team", "kind": "construct", "paradigm": "openmp", "role": "parallel"},
                {"name": "(blocked)", "paradigm": "sampling"},
            ],
            paths=[{}, {"region": 0}, {"region": 1}],
            locations=[
                {"paths": master},
                {"creator": 0, "created_in": "main", "paths": [{"path": 1, "measures": times}]},
            ],
            host_lines=[{"source": {"file": "a.c", "line": 3}, "inclusive": 9, "exclusive": 9}],
        )
        self.write("run/profiles/q.json", json.dumps(threads))
        manual = (SOURCE / "docs" / "reports.md").read_text()
        whole = json.loads(self.report("--format", "json"))
        self.assertEqual((whole.pop("format"), whole.pop("version")), ("gpuprof report", 1))
        with self.made("trace") as run:
            first, second = run.ranks(2)
            run.visit(first, "solve", 0, 10)
            send(run, first, 10, 1)
            receive(run, second, 0, 12, 0)
        for name in [*whole, "locations"]:
            source = "trace" if name in ("bounds", "critical_path", "waits", "causes") else "run"
            rows = self.table(name, source)
            self.assertTrue(source == "trace" or whole.get(name, rows) == rows, name)
            lines = list(csv.reader(io.StringIO(self.report("--format", "csv", "--table", name, run=source))))
            self.assertTrue(rows, name)
            self.assertEqual(lines[0], ["version", *rows[0]])
            for line, row in zip(lines[1:], rows, strict=True):
                self.assertEqual(line, ["1", *map(self.as_in_csv, row.values())])
            self.assertEqual(
                [field for field in rows[0] if ":" not in field and f"`{field}`" not in manual], []
            )
        step = next(row for row in whole["paths"] if row["path"] == "main => step")
        self.assertEqual(
            (step["is_throttled"], step["inclusive_s"], step["exclusive:cy/cles"]), (True, 0.03, 400)
        )

    @staticmethod
    def as_in_csv(value):
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    def test_tau(self):
        self.solver()
        self.report("--format", "tau", "-o", "tau")
        lines = (self.folder / "tau/MULTI__TIME/profile.0.0.0").read_text().splitlines()
        self.assertEqual(lines[0], "7 templated_functions_MULTI_TIME")
        self.assertIn('"main" 1 3 47000 100000 0 GROUP="TAU_DEFAULT" ', lines)
        self.assertIn('"main => step [THROTTLED]" 1 0 30000 30000 0 GROUP="TAU_CALLPATH|TAU_DISABLE" ', lines)
        self.assertEqual(lines[9:11] + lines[12:], ["0 aggregates", "1 userevents", '"residual" 2 3 1 2 10'])
        self.assertIn(
            '"main => cudaLaunchKernel => relax" 1 0 27000 27000 0',
            (self.folder / "tau/MULTI__TIME/profile.0.0.1").read_text(),
        )
        self.assertIn('"main" 1 3 300 700 0', (self.folder / "tau/MULTI__cy_cles/profile.0.0.0").read_text())
        again = self.call("gpuprof", "report", "run", "--format", "tau", "-o", "tau", status=1)
        self.assertIn("tau holds TAU profiles already", again.stderr)

    def test_names_stay_text(self):
        with self.made() as run:
            thread = run.thread()
            for time, name in enumerate(ODD_NAMES):
                run.visit(thread, name, time, time + 1)
        self.write("run/profiles/p.json", json.dumps(saved({"hex": b"bad\xff\xc2".hex()})))
        self.assertCountEqual([row["name"] for row in self.table("regions")], [*ODD_NAMES, r"bad\xff\xc2"])
        self.assertCountEqual(
            [row["name"] for row in csv.DictReader(io.StringIO(self.report("--format", "csv")))],
            [
                '\'=cmd|"a",b',
                r"two\x0alines\x0d",
                r"\x1b[2J\xc2\x9b",
                "a => b\\",
                "é漢",
                "''quoted",
                r"bad\xff\xc2",
            ],
        )
        self.report("--format", "tau", "-o", "tau")
        tau = (self.folder / "tau/profile.1.0.0").read_text()
        self.assertEqual(len(re.findall(r'^"[^"\n]+" 1 0 1000 1000 0 GROUP', tau, re.M)), len(ODD_NAMES))
        self.assertNotIn(" => ", tau)
        diff = self.call("gpuprof", "diff", "run", "run").stdout
        for text in (self.report(), self.report("--format", "json"), tau, diff):
            self.assertTrue(text.replace("\n", "").isprintable(), text)

    def test_text_fits_the_terminal_and_names_stay_distinct(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            for level in range(40):
                thread.enter(level, run.region(f"a_function_with_a_long_name_{level}(std::vector<int>&)"))
            run.launch(thread, 50, 1)
            for size in (128, 256):
                name = f"void cub::DeviceReduceKernel<cub::Policy<float, long, {size}>::Chain, int*>(int*)"
                run.kernel(stream, name, size, size + 1, 1)
        terminal = Terminal()
        fcntl.ioctl(terminal.descriptor, termios.TIOCSWINSZ, struct.pack("4H", 24, 64, 0, 0))
        self.call(
            "gpuprof", "diff", "run", "run", prepare=lambda: os.dup2(terminal.descriptor, 1), COLUMNS=""
        )
        self.assertIn(max(map(len, terminal.close_and_read().splitlines())), range(55, 65))
        for width in (60, 80, 100):
            text = self.report(COLUMNS=width)
            self.assertEqual(text, self.report("--width", width))
            self.assertIn(max(map(len, text.splitlines())), range(width - 5, width + 1))
            self.assertRegex(text.split("Kernels by time")[1], r"DeviceRe.*128.*\n.*DeviceRe.*256")
        self.assertIn(name, self.report("--width", "0", COLUMNS=80))

    def test_options_that_do_not_go_together(self):
        for words in (
            "--format tau",
            "--table paths --format html",
            "--width 10",
            "--suggest-filter --format csv",
        ):
            self.report(*words.split(), status=2)

    def test_more_streams_than_open_files_are_merged_by_time(self):
        streams, rounds = 90, 4
        with self.made() as run:
            thread = run.thread()
            run.launch(thread, 0, 1)
            for number in range(streams):
                stream = run.stream(thread, f"stream {number}")
                for turn in range(rounds if number < streams - 1 else 0):
                    start = 3 * (turn * streams + number)
                    run.kernel(stream, "kernel", start, start + 2, 1)
                for _ in range(150 if number < streams - 1 else 0):
                    run.visit(stream, "kernel", start + 2, start + 2)
            # It has more events than are read at once, and starts when the others hold all the files.
            for turn in range(3000):
                run.kernel(stream, "kernel", 3 * streams - 3, 3 * streams - 3 + (turn == 2999), 1)
        (gpu,) = self.table("gpus", prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
        self.assertEqual(round(1000 * gpu["busy_s"]), 2 * rounds * (streams - 1) + 1)
        self.assertEqual(self.table("regions")[0]["calls"], (rounds + 150) * (streams - 1) + 3000)
        self.assertEqual(self.table("remarks"), [])


class Filter(ReportCase):
    def test_only_what_is_short_frequent_and_safe_is_left_out(self):
        names = [
            "hot()",
            "launcher()",
            "cudaLaunchKernel",
            "slow()",
            "rare()",
            "f::{lambda()#1}",
            "f::{lambda()#11}",
        ]
        kinds = {"cudaLaunchKernel": "api_call", "phase": "annotation"}
        calls = {"rare()": 9999, "f::{lambda()#11}": 1}
        names.append("phase")
        measures = [
            {"calls": calls.get(name, 10_000), "inclusive": 100 if name == "slow()" else 1} for name in names
        ]
        profile = saved(
            regions=[{"name": name, "kind": kinds.get(name, "function")} for name in names],
            paths=[{}] + [{"region": i, "parent": 2 if i == 2 else 0} for i in range(len(names))],
            locations=[
                {"events": 160_000, "paths": [{"path": i + 1, "measures": m} for i, m in enumerate(measures)]}
            ],
        )
        self.write("p.json", json.dumps(profile))
        text = self.report("--suggest-filter", run="p.json")
        self.assertEqual(
            re.findall(r"^[^#].*", text, re.M), ["BEGIN_EXCLUDE_LIST", '"hot()"', "END_EXCLUDE_LIST"]
        )
        self.assertIn("saves 20000 of 160000 events (12.5%)", text)

    def test_the_filter_saves_what_it_says(self):
        def events(run):
            return int(re.search(r"(\d+) events", self.call("gpuprof", "check", run).stdout)[1])

        self.call(BUILT / "host_gcc", "many", 50_000, status=5, GPUPROF_OUTPUT="run")
        said = self.call("gpuprof", "report", "run", "--suggest-filter", "-o", "select").stderr
        self.call(
            BUILT / "host_gcc", "many", 50_000, status=5, GPUPROF_OUTPUT="less", GPUPROF_FILTER="select"
        )
        self.assertIn(f"saves 100000 of {events('run')} events", said)
        self.assertEqual(events("run") - events("less"), 100_000)


class SavedProfiles(ReportCase):
    def test_a_process_with_a_profile_is_not_counted_from_the_trace(self):
        with self.made() as run:
            for pid in (7, 8):
                thread = run.thread(f"Process {pid}")
                thread.program_begin(0, "a.out", [], attributes={run.pid: pid})
                run.visit(thread, "solve", 0, pid)
        self.write("run/profiles/host-7.json", json.dumps(saved(pid=7)))
        killed = saved(processes=[{"host": "other", "pid": 8, "rank": 3, "is_cut_short": True}])
        self.write("run/profiles/other-8.json", "\ufeff" + json.dumps(killed, indent=1).replace("\n", "\r\n"))
        self.assertEqual(self.milliseconds("regions", "calls", "inclusive_s"), {201: 50 + 50 + 8})
        self.assertRegex(self.report(), r"Incomplete: cut short.* rank 3\n")
        for run, expected in (("run/traces.otf2", {2: 15}), ("run/profiles/host-7.json", {100: 50})):
            self.assertEqual(self.milliseconds("regions", "calls", "inclusive_s", run), expected)

    def test_of_two_programs_of_one_process_the_profile_stands_for_its_own(self):
        with self.made() as run:
            for start in (0, 100):
                thread = run.thread(f"From {start}")
                thread.program_begin(start, "a.out", [], attributes={run.pid: 7})
                run.visit(thread, "solve", start, 2 * start + 5)
        self.write(
            "run/profiles/p.json", json.dumps(saved(processes=[{"host": "host", "pid": 7, "begin": 99}]))
        )
        self.assertEqual(self.milliseconds("regions", "calls", "inclusive_s"), {101: 50 + 5})

    def test_spools_that_are_not_merged_are_a_gap(self):
        self.write("run/profiles/p.json", json.dumps(saved()))
        self.assertNotIn("Incomplete", self.report())
        self.write("run/spool/8.spool", "")
        self.assertRegex(self.report(), "Incomplete: .*gpuprof merge run")

    def test_a_bad_file_is_named_with_its_fault(self):
        self.write("run/profiles/a.json", json.dumps(saved()))
        for text, words in (
            (json.dumps(saved())[:90], "not JSON"),
            ("", "not JSON"),
            ("[" * 1_000_000, "nests deeper"),
            ("[1e999]", "out of range"),
            ("{}", "not a gpuprof profile"),
            (json.dumps(saved(version=2, paths=0)), "format 2"),
            (json.dumps(saved(length=-1)), '"length"'),
            (json.dumps(saved({"hex": "zz"})), '"name"'),
            (json.dumps(saved(ticks_per_second=0)), "no ticks"),
            (json.dumps(saved(ticks_per_second=5)), "5 ticks a second"),
            (json.dumps(saved(paths=[{}, {"parent": 1}])), "before its parent"),
            (json.dumps(saved(paths=[{}])), "names a path"),
            (json.dumps(saved(regions=[])), "names a region"),
            (json.dumps(saved(processes=[])), "names a process"),
        ):
            self.write("run/profiles/b.json", text)
            error = self.call("gpuprof", "report", "run", status=1).stderr
            self.assertRegex(error, rf"\Agpuprof: .*run/profiles/b.json.*{words}.*\n\Z")


main()
