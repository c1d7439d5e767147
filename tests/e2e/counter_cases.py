"""Counters on kernels and over time. These cases hold on a GPU and on its recording."""

import json
from collections import defaultdict

import otf2

WARPS = 1024 * 256 // 32
FMAS = 1024 * 256 * 100
ONE_PASS = "cuda:::warps_launched,cuda:::warp_efficiency"
TWO_PASSES = "cuda:::warps_launched,cuda:::fma_fp32"


def members_of(event):
    return zip((member.name for member in event.metric.members), event.values, strict=True)


def counts_of(trace):
    """For each region on a stream, in the order of time, what the metrics around it say."""
    return [
        visit.counts for visit in trace.visits if visit.location.type == otf2.LocationType.ACCELERATOR_STREAM
    ]


def tracks_of(trace):
    tracks = defaultdict(list)
    for location, event in trace.events("Metric"):
        for name, value in members_of(event) if location.type == otf2.LocationType.METRIC else ():
            tracks[name].append((event.time, value))
    return tracks


def lines_of(trace, kernel):
    lines = {}
    for _, event in trace.events("Metric"):
        attributes = {key.name: value for key, value in (event.attributes or {}).items()}
        if "kernel" in attributes and attributes["kernel"].name.startswith(kernel):
            source = attributes.get("SOURCE_CODE_LOCATION")
            key = (source.file.rpartition("/")[2], source.line_number) if source else None
            line = lines.setdefault(key, {})
            for name, value in members_of(event):
                line[name] = line.get(name, 0) + value
    return lines


class CounterCases:
    def table(self, name):
        report = self.call("gpuprof", "report", "--format", "json", "--table", name, self.output).stdout
        return json.loads(report)[name]

    def test_each_kernel_has_its_counts_and_every_report_shows_them(self):
        trace = self.steps("launch*2", "thread", GPUPROF_METRICS=ONE_PASS)
        self.assertEqual(counts_of(trace), [{"warps_launched": WARPS, "warp_efficiency": 100}] * 3)
        rows = {
            row["counter"]: (row["launches_counted"], row["mean"]) for row in self.table("kernel_counters")
        }
        self.assertEqual(rows, {"warps_launched": (3, WARPS), "warp_efficiency": (3, 100)})
        report = self.call("gpuprof", "report", self.output, "--all").stdout
        self.assertRegex(
            report, rf"{3 * WARPS / 1e3:.3g} k warps +{WARPS / 1e3:.3g} k warps +3 of 3 +warps_launched"
        )
        self.assertIn("not those of an undisturbed run", report)

    def test_loading_a_module_is_not_counted_as_its_first_kernel(self):
        trace = self.steps("launch*2", GPUPROF_METRICS="warps_launched", REPLAY_LAZY_LOADING=1)
        self.assertEqual(counts_of(trace), [{"warps_launched": WARPS}] * 2)

    def test_the_tools_own_time_is_marked_inside_each_launch(self):
        trace = self.steps("launch*2", GPUPROF_METRICS=ONE_PASS)
        marks = trace.named("gpuprof: counting")
        self.assertEqual({mark.path[-2] for mark in marks}, {"cudaLaunchKernel"})
        self.assertEqual({mark.region.region_role for mark in marks}, {otf2.RegionRole.ARTIFICIAL})

    def test_there_is_no_cap_on_the_number_of_kernels(self):
        trace = self.steps("launch*1100", GPUPROF_METRICS="cuda:::warps_launched")
        self.assertEqual(counts_of(trace), [{"warps_launched": WARPS}] * 1100)

    def test_launches_are_picked_by_name_and_number_and_the_rest_run_concurrently(self):
        trace = self.steps("launch*100", GPUPROF_METRICS=ONE_PASS, GPUPROF_KERNELS="other, fma_*:2-3")
        self.assertEqual([number for number, counts in enumerate(counts_of(trace), 1) if counts], [2, 3])
        (_, began), (end, ended) = tracks_of(trace)["Kernels serialised for counting"]
        self.assertEqual((began, ended), (1, 0))
        self.assertLess(end, trace.kernels[-1].start)

    def test_a_selection_that_picks_nothing_says_so(self):
        self.steps("launch", GPUPROF_METRICS=ONE_PASS, GPUPROF_KERNELS="fma")
        self.assertIn("GPUPROF_KERNELS=fma picked no launch", self.result.stderr)

    def test_passes_take_turns_and_the_report_says_so(self):
        counts = counts_of(self.steps("launch*8", GPUPROF_METRICS=TWO_PASSES))
        self.assertEqual(
            {tuple(each.items()) for each in counts}, {(("warps_launched", WARPS),), (("fma_fp32", FMAS),)}
        )
        self.assertNotEqual(counts[0], counts[1])
        self.assertIn("take turns", self.result.stderr)
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout,
            rf"~{8 * FMAS / 1e6:.3g} M instructions +{FMAS / 1e6:.3g} M instructions +\d of 8 +fma_fp32",
        )

    def test_replay_counts_every_pass_on_every_launch_and_times_it(self):
        trace = self.steps("launch*3", GPUPROF_METRICS=TWO_PASSES, GPUPROF_REPLAY=1)
        self.assertEqual(counts_of(trace), [{"warps_launched": WARPS, "fma_fp32": FMAS}] * 3)
        self.assertTrue(all(1000 < kernel.end - kernel.start < 1e6 for kernel in trace.kernels))

    def test_a_graph_launch_is_counted_as_a_whole(self):
        trace = self.steps("launch", "capture", "graph*2", GPUPROF_METRICS="cuda:::warps_launched")
        wholes = trace.named("graph launch, counted as a whole")
        self.assertEqual([whole.counts for whole in wholes], [{"warps_launched": 3 * WARPS}] * 2)
        self.assertEqual([kernel.counts for kernel in trace.kernels], [{"warps_launched": WARPS}] + [{}] * 6)

    def test_the_programs_own_set_comes_first(self):
        trace = self.steps(
            "launch",
            "start_counting",
            "launch*2",
            "stop_counting",
            "sleep*12",
            "launch",
            GPUPROF_METRICS=ONE_PASS,
        )
        self.assertEqual(self.result.stdout, f"counted {2 * WARPS} warps\n")
        self.assertEqual([bool(counts) for counts in counts_of(trace)], [True, False, False, True])
        self.assertIn("the program's own event sets had the counters: 2", trace.notes)

    def test_counting_goes_on_across_a_reset_and_skips_a_pause(self):
        trace = self.steps(
            "launch",
            "reset",
            "launch",
            "pause",
            "launch",
            "resume",
            "launch",
            GPUPROF_METRICS=ONE_PASS,
        )
        self.assertEqual([counts["warps_launched"] for counts in counts_of(trace)], [WARPS] * 3)

    def test_the_profile_mode_has_the_same_counts(self):
        self.profile(self.program, "launch*5", **self.variables(), GPUPROF_METRICS=ONE_PASS)
        rows = {
            row["counter"]: (row["launches_counted"], row["mean"]) for row in self.table("kernel_counters")
        }
        self.assertEqual(rows, {"warps_launched": (5, WARPS), "warp_efficiency": (5, 100)})

    def test_what_cannot_be_served_is_explained_and_the_rest_is_counted(self):
        metrics = "cuda:::warps_launched,cuda:::warps_lunched,cuda:::sm__throughput,lines"
        trace = self.steps("launch", GPUPROF_METRICS=metrics, GPUPROF_SAMPLE="sm,powr")
        self.assertEqual(counts_of(trace), [{"warps_launched": WARPS}])
        for words in (
            "mean warps_launched?",
            "GPUPROF_REPLAY=1",
            "lines is left out",
            "has the counters",
            "mean power?",
        ):
            self.assertEqual(self.result.stderr.count(words), 1, self.result.stderr)
            self.assertIn(words, trace.notes)

    def test_a_sampled_rate_adds_up_to_the_count_and_lies_where_the_kernels_ran(self):
        trace = self.steps(
            "initialise", "sleep*4", "launch*50", "wait", "sleep*6", GPUPROF_SAMPLE="cuda:::warps_launched"
        )
        track = tracks_of(trace)["warps_launched"]
        spans = [
            (start, end, rate) for (start, rate), (end, _) in zip(track, track[1:], strict=False) if rate > 0
        ]
        self.assertAlmostEqual(
            sum((end - start) * rate / 1e9 for start, end, rate in spans) / (50 * WARPS), 1, delta=0.05
        )
        self.assertLess(spans[0][0], trace.kernels[0].end + 1e6)
        self.assertGreater(spans[-1][1], trace.kernels[-1].start - 1e6)

    def test_sensors_give_tracks_and_energy(self):
        trace = self.steps(
            "launch", "sleep", "phase", "launch", "sleep", GPUPROF_SAMPLE="power,temperature,clocks,throttle"
        )
        tracks = tracks_of(trace)
        self.assertLessEqual(
            {"GPU power", "GPU energy", "GPU temperature", "SM clock", "Memory clock", "Throttle reasons"},
            set(tracks),
        )
        watts = tracks["GPU power"][-1][1]
        rows = {row["name"]: row for row in self.table("energy")}
        (phase,) = trace.named("resting")
        self.assertAlmostEqual(
            rows["resting"]["joules"] / (watts * (phase.end - phase.start) / 1e9), 1, delta=0.3
        )
        self.assertEqual((rows["resting"]["too_short"], rows["fma_kernel()"]["too_short"]), (False, True))
        self.assertIn("too short for the sensor", self.call("gpuprof", "report", self.output, "--all").stdout)
