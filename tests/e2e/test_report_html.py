"""The HTML report, in a browser. Its traces have known answers, and their ticks are milliseconds."""

import atexit
import json
import re

from browser import Browser
from harness import BUILD, BUILT, PROGRAMS, SOURCE, main, needs
from made_runs import HOSTILE_NAMES, ReportCase, receive, send

# Of the timeline's canvas.
LABELS, AXIS, ROW, GAP = 170, 24, 17, 4


def one(value, is_additive=True):
    return {
        "values": {"count": 1, "least": value, "greatest": value, "mean": value},
        "sum": value,
        "ticks": 1,
        "weighted": value,
        "is_additive": is_additive,
    }


@needs("chromium")
class Page(ReportCase):
    browser = None

    def show(self, *options, run="run", scheme="light"):
        if Page.browser is None:
            Page.browser = Browser()
            atexit.register(Page.browser.close)
        self.page = self.folder / "page.html"
        self.call("gpuprof", "report", run, "--format", "html", "-o", self.page, *options)
        self.browser.open(self.page, scheme)
        self.assertEqual(self.browser.each(".failure") + self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(
            [each["request"]["url"] for each in self.browser.seen("Network.requestWillBeSent")],
            [self.page.as_uri()],
        )
        return json.loads(self.browser.each("#data")[0])

    def test_each_multiprocessor_has_a_bar_as_high_as_its_load_and_templates_stay_distinct(self):
        stand_in = BUILD / "tests" / "stand_in"
        self.call(BUILT / "probed_stand_in", "blocks", GPUPROF_OUTPUT="run", LD_LIBRARY_PATH=stand_in)
        self.show()
        heights = self.browser.each("#blocks .load", "height.baseVal.value")
        # As in test_probes_stand_in.py, on plots 80 high.
        self.assertEqual([round(height / 8) for height in heights], [10, 3, 3, 3, 10, 5, 5, 5])
        self.assertLessEqual({"spin‹1›", "spin‹2›"}, set(self.browser.each("#summary span")))
        self.assertIn("2.50", self.browser.each("#blocks td"))

    def solver(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            with run.inside(thread, "main", 0, 1000), run.inside(thread, "solve", 100, 900):
                for link, time in enumerate((200, 210, 220), 1):
                    run.launch(thread, time, link)
                run.wait(thread, 230, 800, 3)
            run.kernel(stream, "long_kernel", 300, 600, 1)
            run.kernel(stream, "short_kernel", 600, 650, 2)
            run.kernel(stream, "short_kernel", 700, 750, 3)

    def point(self, share, top):
        """In the window, of a share of the view's width and a height on the canvas."""
        self.browser.value("document.querySelector('canvas').scrollIntoView({block: 'center'})")
        (box,) = self.browser.each("canvas", "getBoundingClientRect().toJSON()")
        return box["x"] + LABELS + share * (box["width"] - LABELS), box["y"] + top

    def is_painted(self, share, top):
        x = f"{LABELS} + {share} * (each.width - {LABELS})"
        pixel = f"getContext('2d').getImageData({x}, {top}, 1, 1).data[3]"
        return self.browser.each("canvas", pixel)[0] > 0

    def span(self):
        return self.browser.each("#timeline output")[0]

    def test_it_begins_with_where_the_time_went_and_the_findings_of_advise(self):
        self.solver()
        self.show()
        self.assertEqual(
            self.browser.each("nav a"), ["Summary", "Timeline", "Call paths", "Critical path", "Kernels"]
        )
        self.assertEqual(self.browser.each(".figures b"), ["1 s", "host code, 40.0%", "40.0%"])
        bars = self.browser.each(".bar")
        self.assertEqual(
            bars[:3] + bars[-2:],
            [
                "cudaDeviceSynchronize570 ms",
                "solve227 ms",
                "main200 ms",
                "long_kernel300 ms",
                "short_kernel100 ms",
            ],
        )
        advised = json.loads(self.call("gpuprof", "advise", "run", "--format", "json").stdout)["findings"]
        self.assertEqual(self.browser.each(".finding b")[0], advised[0]["rule"])

    def test_the_timeline_draws_selects_zooms_and_pans(self):
        self.solver()
        self.show()
        stream = AXIS + 3 * ROW + GAP + 3
        self.assertEqual(
            [self.is_painted(share, stream) for share in (0.25, 0.5, 0.675, 0.725, 0.8)],
            [False, True, False, True, False],
        )
        self.browser.click(*self.point(0.5, stream))
        self.assertEqual(
            self.browser.each(".selection"),
            ["long_kernel · 300 ms at 0.300000 s · began 100 ms after its cudaLaunchKernel"],
        )
        self.browser.click(*self.point(0.5, stream), count=2)
        self.assertEqual(self.span(), "330 ms from 0.285000 s")
        self.browser.press("#timeline button", "All")
        self.browser.mouse("mouseWheel", *self.point(0.5, stream), deltaX=0, deltaY=-100, modifiers=2)
        self.assertRegex(self.span(), r"^500 ms from 0\.2(49|50)")
        self.browser.mouse("mousePressed", *self.point(0.6, stream), button="left", clickCount=1)
        self.browser.mouse("mouseMoved", *self.point(0.4, stream), button="left", buttons=1)
        self.browser.mouse("mouseReleased", *self.point(0.4, stream), button="left")
        self.assertRegex(self.span(), r"^500 ms from 0\.3(49|50)")

    def test_gpu_work_lies_under_its_host_path_in_the_flame_graph(self):
        self.solver()
        self.show()

        def flames():
            return dict(
                zip(
                    self.browser.each(".flames button"),
                    self.browser.each(".flames button", "style.cssText"),
                    strict=True,
                )
            )

        self.assertRegex(flames()["long_kernel"], r"top: 80px.*width: 21\.42")
        self.browser.press(".flames button", "cudaLaunchKernel")
        self.assertRegex(flames()["long_kernel"], r"width: 74\.44")

    def test_the_kernel_table_sorts(self):
        self.solver()
        self.show()
        orders = [self.browser.each("#kernels td.text")]
        for _ in range(2):
            self.browser.press("#kernels th button", "Calls")
            orders.append(self.browser.each("#kernels td.text"))
        by_time = ["long_kernel", "short_kernel"]
        self.assertEqual(orders, [by_time, by_time[::-1], by_time])

    def test_text_stands_out_in_light_and_in_dark(self):
        self.solver()
        lightness = {}
        for scheme in ("light", "dark"):
            self.show(scheme=scheme)
            colours = [
                self.browser.value(f"getComputedStyle(document.body).{name}")
                for name in ("color", "backgroundColor")
            ]
            lightness[scheme] = [sum(map(int, re.findall(r"\d+", colour))) // 384 for colour in colours]
        self.assertEqual(lightness, {"light": [0, 1], "dark": [1, 0]})

    def test_the_critical_path_is_drawn_from_rank_to_rank_until_it_is_turned_off(self):
        with self.made() as run:
            first, second = run.ranks(2)
            run.visit(first, "solve", 0, 400)
            send(run, first, 400, 1)
            receive(run, second, 0, 402, 0)
            run.visit(second, "write", 402, 1000)
        self.assertEqual(self.show()["timeline"]["critical"], [[0, 0, 400e6], [1, 400e6, 1000e6]])
        feet = [AXIS + lane * (2 * ROW + 2 * GAP) - GAP + 1 for lane in (1, 2)]

        def bars():
            return [[self.is_painted(share, foot) for share in (0.2, 0.7)] for foot in feet]

        self.assertEqual(bars(), [[True, False], [False, True]])
        self.browser.value("document.querySelector('label.critical input').click()")
        self.assertEqual(bars(), [[False, False], [False, False]])
        self.assertEqual(self.browser.each(".critical_path td.text")[:2], ["write", "solve"])

    def test_copies_keep_their_names_though_freed_memory_is_overwritten(self):
        with self.made() as run:
            thread = run.thread()
            run.linked(thread, run.region("cudaMemcpy"), 0, 10, 1)
            run.copy(run.stream(thread), 2, 9, 1)
        spoil = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        timeline = self.report("--format", "html", **spoil).split('"timeline":')[1]
        self.assertIn('{"name":"copy device to host","kind":"copy"', timeline)

    def test_messages_join_their_ends_and_fill_the_matrix(self):
        self.exchange()
        messages = self.show()["timeline"]["messages"]
        self.assertCountEqual(
            messages, [[0, 10e6, 2, 40e6, 100], [0, 20e6, 2, 50e6, 300], [2, 60e6, 1, 70e6, 8]]
        )
        strengths = self.browser.each(".cell", "getAttribute('fill-opacity')")
        self.assertEqual([round(float(each), 3) for each in strengths], [1, 0.167])
        self.assertEqual(self.browser.each("#ranks .processes tbody tr td:first-child"), ["0", "1", "2"])

    def test_a_large_trace_is_summed_says_so_and_gives_a_window_in_full(self):
        calls = 450_000
        self.call(BUILT / "host_gcc", "many", calls, status=5, GPUPROF_OUTPUT="run", GPUPROF_THROTTLE=0)
        timeline = self.show()["timeline"]
        leaves = timeline["lanes"][0]["rows"][2]
        self.assertEqual(sum(leaves[3::6]), calls)
        self.assertLessEqual(len(leaves) / 6, 200_000)
        self.assertRegex(self.browser.each("#timeline p")[1], rf"Of {calls + 2} calls.* are summed")
        start = leaves[0] + sum(leaves[6 : len(leaves) // 12 * 6 : 6])
        timeline = self.show("--from", f"{start}ns", "--to", f"{start + 100_000}ns")["timeline"]
        self.assertEqual((timeline["summary"], set(timeline["lanes"][0]["rows"][2][3::6])), ([], {1}))
        self.assertIn("a window of the run", self.browser.each("#timeline p")[1])

    def test_the_users_names_stay_text(self):
        self.hostile()
        self.show()
        shown = self.browser.each("#kernels td.text")
        self.assertCountEqual(
            shown,
            [
                name.replace("\n", "\\x0a").replace("\x1b", "\\x1b").replace("@@", "\\xff\\xfe")
                for name in HOSTILE_NAMES
            ],
        )
        for name in shown:
            self.browser.press("#kernels td.text", name)
            self.assertEqual(self.browser.each(".kernel .whole"), [name])
        self.assertEqual((self.browser.each("img"), self.browser.value("window.ran")), ([], None))
        self.assertEqual(len(self.browser.each("script")), 2)

    def test_counted_runs_bring_the_roofline_and_the_source(self):
        self.solver()
        counts = {
            "flops_fp32": one(6e9),
            "flops_fp64": one(0),
            "flops_fp16": one(0),
            "tensor_instructions": one(0),
            "dram_read_bytes": one(2e9),
            "dram_write_bytes": one(1e9),
            "dram__throughput.avg.pct_of_peak_sustained_elapsed": one(50, False),
        }
        for unit in (
            "lts__t_sectors.avg",
            "l1tex__data_pipe_lsu_wavefronts.avg",
            "sm__pipe_alu_cycles_active.avg",
            "sm__pipe_fp64_cycles_active.avg",
            "sm__pipe_tensor_cycles_active.avg",
            "sm__inst_executed_pipe_xu.avg",
            "lts__d_atomic_input_cycles_active.max",
        ):
            counts[f"{unit}.pct_of_peak_sustained_elapsed"] = one(1, False)
        counts["issue_activity"] = one(1, False)
        source = PROGRAMS / "planted.cu"
        line = {"source": {"file": str(source), "line": 7}, "counts": [["stall_long_scoreboard", 30]]}
        self.write(
            "counted.json",
            json.dumps(
                {
                    "format": "gpuprof profile",
                    "version": 1,
                    "ticks_per_second": 1000,
                    "processes": [{}],
                    "lines": [line],
                    "regions": [{"name": "long_kernel", "kind": "kernel"}],
                    "paths": [{}, {"on_gpu": True}],
                    "locations": [
                        {
                            "kind": "stream",
                            "paths": [
                                {
                                    "path": 1,
                                    "measures": {
                                        "calls": 1,
                                        "inclusive": 900,
                                        "exclusive": 900,
                                        "kernel_counts": list(counts.items()),
                                    },
                                }
                            ],
                        }
                    ],
                }
            ),
        )
        self.show("--counters", "counted.json")
        # 3 GB in the 300 ms of the run that was not counted, at half of the peak.
        self.assertIn("DRAM, 20 GB/s", self.browser.each("#roofline text"))
        self.browser.value("document.querySelector('circle').scrollIntoView({block: 'center'})")
        (box,) = self.browser.each("circle", "getBoundingClientRect().toJSON()")
        self.browser.mouse("mouseMoved", box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.assertEqual(
            self.browser.each("#tooltip"), ["long_kernel\n20 Gflop/s, mostly FP32, at 2 flop/B of DRAM"]
        )
        self.assertEqual(self.browser.each("#source .code"), source.read_text().splitlines()[4:9])
        self.assertIn("mostly long_scoreboard", self.browser.each("#source tbody tr")[2])
        self.browser.press("#kernels td.text", "long_kernel")
        self.assertEqual(self.browser.each(".kernel .code"), source.read_text().splitlines()[4:9])
        self.assertIn("2.00 GB2.00 GB1 of 1dram_read_bytes", self.browser.each(".kernel tr"))
        self.browser.press("#kernels td.text", "short_kernel")
        self.assertEqual(self.browser.each(".kernel table"), [])

    def test_a_kernels_row_opens_its_findings_and_counters(self):
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / "h100_advice.tar.xz", "--strip-components=1")
        runs = "short-threads/before/plain", "short-threads/before/counted"
        self.show("--counters", runs[1], run=runs[0])
        (name,) = self.browser.each(".kernels td.text", "title")
        advised = json.loads(self.call("gpuprof", "advise", *runs, "--format", "json").stdout)["findings"]
        rules = [finding["rule"] for finding in advised if finding["subject"] == name]
        self.assertTrue(rules)
        self.assertEqual(self.browser.each(".kernel, .kernel_counters"), [])
        self.browser.value("document.querySelector('.kernels tbody tr').focus()")
        self.browser.key("Enter")
        self.assertEqual(self.browser.each(".kernel .finding b"), rules)
        groups = ["arithmetic", "instructions", "memory", "occupancy", "stalls"]
        self.assertEqual(self.browser.each(".kernel h4"), groups)
        self.assertEqual(
            len(self.browser.each(".kernel tbody tr")), len(self.table("kernel_counters", runs[1]))
        )
        self.browser.press(".kernel button", "Close")
        self.assertEqual(self.browser.each(".kernel"), [])
        self.assertEqual(self.browser.each(".kernels tbody tr", "ariaExpanded"), ["false"])

    def test_long_kernel_names_are_short_and_distinct_and_whole_when_opened(self):
        names = [f"void lib::gemm<{'lib::Tile<64>, ' * 100}{size}>(float*)" for size in (128, 256)]
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            for link, name in enumerate(names):
                run.launch(thread, 10 * link, link)
                run.kernel(stream, name, 10 * link + 1, 9 * link + 9, link)
            run.visit(thread, "step(int) [OpenMP region 1]", 20, 30)
        self.show()
        self.assertEqual(self.browser.each(".kernels td.text"), ["lib::gemm‹128›", "lib::gemm‹256›"])
        self.assertEqual(self.browser.each(".kernels td.text", "title"), names)
        self.browser.press(".kernels td.text", "lib::gemm‹256›")
        self.assertEqual(self.browser.each(".kernel .whole"), names[1:])
        for shown in self.browser.each(".flames button"), self.browser.each(".bar span"):
            self.assertLessEqual({"step [OpenMP region 1]", "(outside every region)"}, set(shown))

    def test_a_profile_has_no_timeline_and_says_so(self):
        self.call(BUILT / "host_gcc", "nested", status=5, GPUPROF_OUTPUT="run", GPUPROF_MODE="profile")
        self.show()
        self.assertIn("no timeline", self.browser.each("#timeline p")[0])
        self.assertIn("main", self.browser.each(".flames button"))


main()
