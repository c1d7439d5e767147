"""What self-timed kernels must give, on a GPU and on the stand-in. probed.cu asks for these times."""

import json
import signal
import unittest
from collections import Counter

from cuda_cases import signalled
from harness import PROGRAMS, SANITIZE
from traces import Trace, line_of

MILLISECOND = 1_000_000


def number_of(kernel):
    return int(kernel.name[kernel.name.index("<") + 1])


class ProbeCases:
    """A subclass has `program` and `variables`."""

    def scene(self, name, **options):
        return self.record(self.program, name, **self.variables, **options)

    def tables(self, folder=None):
        return json.loads(self.call("gpuprof", "report", folder or self.output, "--format", "json").stdout)

    def assert_lasts(self, kernel, milliseconds):
        self.assertAlmostEqual(kernel.end - kernel.start, milliseconds * MILLISECOND, delta=50_000)

    def test_each_kernel_is_on_its_stream_and_tied_to_its_launch(self):
        trace = self.scene("streams")
        self.assertEqual(Counter(map(number_of, trace.kernels)), {1: 3, 2: 3, 3: 2})
        streams = {(number_of(kernel), kernel.location.name) for kernel in trace.kernels}
        self.assertEqual(len(streams), 3)
        self.assertEqual(len({stream for _, stream in streams}), 3)
        self.assertIn((2, "second"), streams)
        times = {1: [2] * 3, 2: [0.5] * 3, 3: [1, 30]}
        for kernel in trace.kernels:
            self.assert_lasts(kernel, times[number_of(kernel)].pop(0))
            launch = trace.launches[kernel.attributes["correlation id"]]
            self.assertEqual(launch.name, "cudaLaunchKernel")
            self.assertLess(launch.start, kernel.start)
        self.assertNotIn("moved", trace.notes)

        first = next(kernel for kernel in trace.kernels if number_of(kernel) == 1)
        self.assertEqual(first.line, line_of(PROGRAMS / "probed.cu", "the first stream's"))
        geometry = {"blocks per grid": 4, "grid y": 2, "threads per block": 64, "dynamic shared memory": 128}
        self.assertLessEqual(geometry.items(), first.parameters.items())

    def test_waits_and_copies_are_on_the_host_and_the_report_says_what_is_not_seen(self):
        trace = self.scene("streams")
        kernels = {kernel.attributes["correlation id"]: kernel for kernel in trace.kernels}
        for call, number in ("cudaStreamSynchronize", 1), ("cudaMemcpy", 3):
            (wait,) = trace.named(call)
            awaited = kernels[wait.attributes_at_end["waited for"]]
            self.assertEqual(number_of(awaited), number)
            self.assertLessEqual(awaited.end, wait.end)
        (copied,) = (row for row in self.tables()["values"] if row["name"] == "Bytes copied device to host")
        self.assertEqual(copied["mean"], 100)
        for command in "report", "advise":
            self.assertIn("--gpucc-probe", self.call("gpuprof", command, self.output).stdout)

    def test_every_route_is_timed_and_a_bad_launch_fails_as_it_would(self):
        trace = self.scene("routes")
        calls = {
            kernel.parameters["blocks per grid"]: trace.launches[kernel.attributes["correlation id"]].name
            for kernel in trace.kernels
        }
        plain = "cudaLaunchKernel"
        self.assertEqual(
            calls,
            {
                1: plain,
                2: "cudaLaunchCooperativeKernel",
                3: "cudaLaunchKernelExC",
                4: plain,
                6: plain,
                7: plain,
            },
        )

    def test_kernels_are_timed_after_a_reset_that_was_not_wrapped(self):
        kernels = self.scene("unseen_reset").kernels
        self.assertEqual(Counter(map(number_of, kernels)), {1: 8, 2: 4})
        for kernel in kernels:
            self.assert_lasts(kernel, number_of(kernel))

    def test_replays_of_a_graph_are_told_apart_also_after_updates(self):
        trace = self.scene("graphs")
        launches = [visit.attributes["correlation id"] for visit in trace.named("cudaGraphLaunch")]
        expected = [[(1, 1), (2, 2)]] * 4 + [[(1, 3), (2, 6)], [(3, 5), (2, 6)]]
        self.assertEqual(len(trace.kernels), 12)
        for launch, pair in zip(launches, expected, strict=True):
            kernels = [kernel for kernel in trace.kernels if kernel.attributes["correlation id"] == launch]
            for kernel, (number, milliseconds) in zip(kernels, pair, strict=True):
                self.assertEqual(number_of(kernel), number)
                self.assert_lasts(kernel, milliseconds)
        self.assertEqual(sorted(Counter(kernel.location.name for kernel in trace.kernels).values()), [4, 8])

    def test_the_slots_of_graphs_are_used_again_and_keep_no_old_stamps(self):
        trace = self.scene("stale", gaps=True)
        self.assertEqual(Counter(map(number_of, trace.kernels)), {1: 100, 2: 101 * 200})
        self.assertIn("were disabled: 1", trace.gaps)

    def test_threads_that_launch_one_kernel_at_once_keep_their_own(self):
        trace = self.scene("threads")
        launches = trace.launches
        owners = Counter(
            (
                k.parameters["blocks per grid"],
                k.location.name,
                launches[k.attributes["correlation id"]].location.name,
            )
            for k in trace.kernels
        )
        self.assertEqual(list(owners.values()), [500] * 4)

    def test_a_full_ring_is_a_counted_loss_and_is_used_again(self):
        self.call(self.program, "overflow", GPUPROF_OUTPUT="full", **self.variables)
        tables = self.tables("full")
        (gap,) = (row["text"] for row in tables["remarks"] if row["kind"] == "gap")
        self.assertIn("ring of stamps was full", gap)
        lost = int(gap.split()[-1])
        (row,) = (row for row in tables["regions"] if "spin<1>" in row["name"])
        self.assertEqual(row["calls"], 1000 * (41 - lost))
        # 32 MiB hold 33 launches of 1000 slots of 1008 bytes.
        self.assertEqual(lost, 40 - 33)

    def test_launches_of_a_kernel_without_probes_are_counted(self):
        trace = self.scene("unprobed", gaps=True)
        self.assertEqual(trace.gaps, "launches of kernels that have no probes: 2")
        self.assertEqual(list(map(number_of, trace.kernels)), [1])

    def test_a_killed_run_keeps_what_had_ended_and_shows_the_last_launch(self):
        trace = self.scene("killed", status=-signal.SIGKILL, gaps=True)
        self.assertEqual(list(map(number_of, trace.kernels)), [1] * 10)
        self.assertEqual(len(trace.named("cudaLaunchKernel")), 11)

    def test_an_abrupt_exit_keeps_what_was_waited_for_and_declares_the_rest(self):
        trace = self.scene("end_abruptly", gaps=True)
        self.assertEqual(list(map(number_of, trace.kernels)), [1] * 10)
        self.assertEqual(trace.gaps, "launches whose kernels or copies were not recorded: 1")

    def test_a_killed_worker_keeps_what_it_waited_for(self):
        self.assertEqual(list(map(number_of, self.scene("kill_worker").kernels)), [1] * 10)

    @unittest.skipIf(SANITIZE, "a sanitized runtime cannot be loaded into the shell")
    def test_a_signal_from_another_process_of_the_run_loses_nothing_that_was_waited_for(self):
        shell = signalled([self.program, "launch_and_tell"], "kill -KILL $!")
        output = self.folder / "run"
        self.call("gpuprof", "run", "-o", output, "--", *shell, status=128 + signal.SIGKILL, **self.variables)
        told = (self.folder / "told").stat().st_size
        self.assertIn(len(Trace(output).kernels), (told, told + 1))

    def test_a_child_that_is_the_first_to_use_cuda_is_recorded(self):
        self.call(self.program, "forked", **self.variables)
        self.assertEqual(sorted(len(Trace(run).kernels) for run in self.folder.glob("gpuprof-*")), [1])

    def test_the_blocks_of_the_selected_launches_are_in_the_trace(self):
        trace = self.scene("blocks", GPUPROF_KERNELS="spin<1>:2-3")
        launches = [kernel for kernel in trace.kernels if number_of(kernel) == 1]
        rows = [
            dict(zip((m.name for m in event.metric.members), event.values, strict=True))
            for _, event in trace.events("Metric")
        ]
        self.assertEqual(
            sorted((row["launch of block"], row["block"]) for row in rows),
            [(kernel.attributes["correlation id"], block) for kernel in launches[1:3] for block in range(10)],
        )
        for row in rows:
            asked = MILLISECOND * (10 if row["block"] == 0 else 1)
            self.assertAlmostEqual(row["block end"] - row["block start"], asked, delta=50_000)
        advice = json.loads(self.call("gpuprof", "advise", self.output, "--format", "json").stdout)
        (finding,) = (row for row in advice["findings"] if row["rule"] == "long-tail")
        self.assertIn("longest blocks first", finding["change"])

    def test_a_profile_has_the_same_kernels_and_blocks(self):
        self.call(self.program, "blocks", GPUPROF_MODE="profile", GPUPROF_OUTPUT="sums", **self.variables)
        tables = self.tables("sums")
        self.assertEqual([row["calls"] for row in tables["regions"] if "spin<" in row["name"]], [5, 5])
        self.assertEqual([(row["launches"], row["blocks"]) for row in tables["blocks"]], [(3, 10), (3, 5)])
