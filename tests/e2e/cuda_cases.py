"""Tracing cases that hold both on a GPU and on its recording. A subclass provides `steps`."""

import os
import signal
import sys
from collections import Counter

import otf2
from harness import BUILT, PROGRAMS, SANITIZE
from traces import Trace, line_of

COPY_BYTES = 1 << 20
WARPS = 1024 * 256 // 32
MISSING = "launches whose kernels or copies were not recorded"
BY_PIDFD = f'{sys.executable} -c "import os, signal; signal.pidfd_send_signal(os.pidfd_open($!), 15)"'


def has_pidfds():
    try:
        with open(os.pidfd_open(os.getpid())) as own:
            signal.pidfd_send_signal(own.fileno(), 0)
    except (AttributeError, OSError):
        return False
    return True


def signalled(command, sender, told=2000):
    """A shell that starts the command, and has `sender` end it when it has written that many bytes."""
    script = f"""
        : > told; "$@" >> told &
        while kill -0 $! && [ $(wc -c < told) -lt {told} ]; do sleep 0.01; done
        {sender}; wait $!
    """
    return ["bash", "-c", script, "bash", *command]


class CudaCases:
    def assert_tied(self, trace, kernels):
        self.assertEqual(len(trace.kernels), kernels)
        launches = trace.launches
        for kernel in trace.kernels:
            launch = launches[kernel.attributes["correlation id"]]
            self.assertEqual(kernel.parameters["callsite id"], launch.parameters["callsite id"])
            self.assertLessEqual(launch.start, kernel.start)

    def test_a_kernel_is_tied_to_its_launch_with_its_geometry(self):
        trace = self.steps("launch*2", "helper", "wait")
        self.assert_tied(trace, 3)
        kernel = trace.kernels[0]
        self.assertEqual((kernel.name, kernel.region.canonical_name), ("fma_kernel()", "_Z10fma_kernelv"))
        self.assertEqual(kernel.region.paradigm, otf2.Paradigm.CUDA)
        sizes = [
            kernel.parameters[name] for name in ("blocks per grid", "threads per block", "threads per kernel")
        ]
        self.assertEqual(sizes, [1024, 256, 1024 * 256])
        first, second, third = (kernel.parameters["callsite id"] for kernel in trace.kernels)
        self.assertEqual(first, second)
        self.assertNotEqual(first, third)
        launch = trace.launches[trace.kernels[2].attributes["correlation id"]]
        self.assertEqual(launch.name, "cudaLaunchKernel")
        self.assertIn("(anonymous namespace)::launch_from_helper()", launch.path)
        self.assertEqual(launch.region.source_file, "CUDART")

    def test_a_stream_lies_under_its_context_and_gpu(self):
        stream = self.steps("launch").kernels[0].location
        self.assertRegex(stream.name, r"^CUDA\[\d+:\d+\]$")
        self.assertEqual(stream.type, otf2.LocationType.ACCELERATOR_STREAM)
        self.assertRegex(stream.group.name, r"^CUDA Context \d+$")
        self.assertEqual(stream.group.creating_location_group.name, "Process")
        self.assertEqual(stream.group.system_tree_parent.class_name, "CUDA Device")
        self.assertEqual(stream.group.system_tree_parent.parent.class_name, "node")

    def test_copies_are_rma_with_the_issuing_thread(self):
        trace = self.steps("copy_in*2", "memset", "copy_out")
        seen = [
            (copy.is_put, copy.bytes, copy.remote.name, copy.attributes["copy kind"]) for copy in trace.copies
        ]
        into = (False, COPY_BYTES, "Master thread", "host to device")
        self.assertEqual(seen, [into, into, (True, COPY_BYTES, "Master thread", "device to host")])
        self.assertEqual(
            {trace.launches[copy.attributes["correlation id"]].name for copy in trace.copies}, {"cudaMemcpy"}
        )
        self.assertEqual([visit.parameters["bytes"] for visit in trace.named("memset")], [COPY_BYTES])

    def test_a_graph_of_three_replayed_five_times(self):
        for steps in (
            ["slow_capture", "graph*5"],
            ["launch", "start_counting", "capture", "graph*5", "stop_counting"],
        ):
            with self.subTest(steps):
                trace = self.steps(*steps)
                self.assert_tied(trace, 15 + steps.count("launch"))
                per_launch = Counter(kernel.attributes["correlation id"] for kernel in trace.kernels)
                graphs = [
                    count
                    for key, count in per_launch.items()
                    if trace.launches[key].name == "cudaGraphLaunch"
                ]
                self.assertEqual(graphs, [3] * 5)

    def test_synchronised_kernels_lie_between_launch_and_wait(self):
        trace = self.steps(*["launch_and_wait*50", "sleep"] * 8)
        self.assert_tied(trace, 400)
        self.assertNotIn("moved", trace.notes)
        for kernel, wait in zip(trace.kernels, trace.named("cudaDeviceSynchronize"), strict=True):
            self.assertLessEqual(kernel.end, wait.end)

    def test_kernels_survive_a_device_reset_and_contexts_that_come_and_go(self):
        trace = self.steps(
            "launch", "reset", "launch*2", "create_context", "launch*3", "destroy_context", "launch"
        )
        self.assert_tied(trace, 7)
        self.assertEqual(
            sorted(Counter(kernel.location.group.name for kernel in trace.kernels).values()), [1, 3, 3]
        )

    def test_another_threads_launch_is_on_that_thread(self):
        trace = self.steps("initialise", "thread")
        self.assert_tied(trace, 1)
        self.assertRegex(
            trace.launches[trace.kernels[0].attributes["correlation id"]].location.name, "Pthread thread"
        )

    def test_exit_from_deep_in_the_stack_keeps_queued_kernels(self):
        trace = self.steps("launch*200", "deep_exit", status=3)
        self.assert_tied(trace, 200)
        self.assertEqual(trace.events("ProgramEnd")[0][1].exit_status, 3)

    def test_exit_while_another_thread_launches(self):
        self.result = self.call(
            self.program, "initialise", "launch_for_ever", GPUPROF_OUTPUT="run", **self.variables()
        )
        self.call("gpuprof", "check", "run")
        self.assertRegex(
            self.call("gpuprof", "report", "run", "--all").stdout, r"100\.0% +\d{3,} .* fma_kernel"
        )

    def test_a_launch_in_an_exit_handler(self):
        self.assert_tied(self.steps("launch", "launch_at_exit"), 2)

    def test_the_main_thread_may_end_with_pthread_exit(self):
        self.assertEqual(self.steps("pthread_exit").events("ProgramEnd")[0][1].exit_status, 0)

    def test_children_neither_hang_nor_touch_the_trace(self):
        children = ["fork_exit", "fork_exec", "system"]
        trace = self.steps(*children, "launch", *children, "launch")
        self.assert_tied(trace, 2)
        self.assertEqual(self.result.stdout, "child status 7\nchild status 8\nsystem status 9\n" * 2)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["run1"])

    def test_cuda_is_not_initialised_for_a_program_that_does_not_use_it(self):
        trace = self.steps("sleep*4", "is_initialised")
        self.assertEqual(self.result.stdout, "initialised 0\n")
        self.assertIn("no GPU in this trace", trace.notes)

    def test_a_killed_program_keeps_its_fate_and_all_but_its_last_second(self):
        for step, number in (
            ("sigkill", signal.SIGKILL),
            ("sigterm", signal.SIGTERM),
            ("sigsegv", signal.SIGSEGV),
        ):
            with self.subTest(step):
                trace = self.steps("launch*5", "copy_in", "sleep*10", step, status=-number, gaps=True)
                self.assert_tied(trace, 5)
                self.assertEqual(len(trace.copies), 1)
                self.assertIn("cut short", trace.gaps)

    def after_death(self, *command, status):
        """The trace of a run that may have been cut short."""
        self.runs = getattr(self, "runs", 0) + 1
        output = self.folder / f"run{self.runs}"
        self.call(*command, status=status, GPUPROF_OUTPUT=output, **self.variables())
        if not (output / "traces.otf2").exists():
            self.call("gpuprof", "merge", output)
        self.call("gpuprof", "check", output)
        return Trace(output)

    def test_work_that_was_waited_for_survives_any_death(self):
        for step, status in (("_exit", 4), ("sigterm", -signal.SIGTERM), ("sigkill", -signal.SIGKILL)):
            for wait, copies in (("wait", 0), ("copy_out", 1)):
                with self.subTest(step=step, wait=wait):
                    trace = self.after_death(self.program, "launch*50", wait, step, status=status)
                    self.assertEqual((len(trace.kernels), len(trace.copies)), (50, copies))
                    self.assertNotIn(MISSING, trace.gaps)

    def test_a_worker_keeps_all_however_often_it_waits(self):
        plain = self.program.with_name("plain_" + self.program.name)
        trace = self.after_death("gpuprof", "run", "--", plain, "worker", status=0)
        self.assertEqual(len(trace.kernels), 2000)

    def test_a_signal_from_another_process_of_the_run_loses_nothing_that_was_waited_for(self):
        run = ["gpuprof", "run", "--"]
        plain = self.program.with_name("plain_" + self.program.name)
        steps = "launch_and_tell*1000000"
        for name, command, number in (
            ("term", run + signalled([plain, steps], "kill $!"), signal.SIGTERM),
            ("kill", run + signalled([plain, steps], "kill -KILL $!"), signal.SIGKILL),
            ("pidfd", run + signalled([plain, steps], BY_PIDFD), signal.SIGTERM),
            ("group", run + signalled(["setsid", plain, steps], "kill -ALRM -- -$!"), signal.SIGALRM),
            ("busy GPU", run + signalled([plain, "launch", "aside", steps], "kill $!"), signal.SIGTERM),
            ("passed on", signalled([*run, plain, steps], "kill $!"), signal.SIGTERM),
        ):
            with self.subTest(name):
                if SANITIZE and name != "passed on":
                    self.skipTest("a sanitized runtime cannot be loaded into the shell")
                if name == "pidfd" and not has_pidfds():
                    self.skipTest("the kernel has no pidfds")
                trace = self.after_death(*command, status=128 + number)
                told = (self.folder / "told").stat().st_size
                self.assertIn(len(trace.copies), (told, told + 1))
                self.assertIn(len(trace.kernels) - (name == "busy GPU"), (told, told + 1))

    def test_a_process_that_waits_all_the_time_loses_only_its_last_moments(self):
        trace = self.after_death(
            self.program, "launch_and_wait*2000", "sleep", "sigkill", status=-signal.SIGKILL
        )
        self.assertEqual(len(trace.kernels), 2000)

    def test_a_signal_that_it_sends_itself_loses_nothing(self):
        for step, number in (("sigkill", signal.SIGKILL), ("abort", signal.SIGABRT)):
            with self.subTest(step):
                trace = self.after_death(self.program, "launch_and_wait*2000", step, status=-number)
                self.assertEqual(len(trace.kernels), 2000)

    def test_a_kill_keeps_the_work_before_a_kernel_that_still_runs_and_declares_the_rest(self):
        trace = self.after_death(
            self.program,
            "launch*5",
            "aside",
            "launch*2",
            "copy_out",
            "sleep*6",
            "sigkill",
            status=-signal.SIGKILL,
        )
        self.assert_tied(trace, 5)
        self.assertIn(f"{MISSING}: 4", trace.gaps)

    def test_an_abrupt_exit_also_keeps_the_work_behind_that_kernel(self):
        trace = self.after_death(self.program, "launch*5", "aside", "launch*2", "copy_out", "_exit", status=4)
        self.assertEqual((len(trace.kernels), len(trace.copies)), (7, 1))
        self.assertIn("kernels left out because CUPTI gave them no valid times: 1", trace.gaps)
        self.assertNotIn(MISSING, trace.gaps)

    def test_launches_that_issue_nothing_are_no_gap(self):
        steps = "launch", "nothing", "capture", "graph", "wait"
        self.assert_tied(self.steps(*steps), 1 + 3)
        self.assertEqual(self.profile(self.program, *steps, **self.variables()).gaps, "")

    def test_the_body_of_a_while_node_is_tied_to_its_launch(self):
        steps = "make_loop", "graph*200", "wait", "graph"
        trace = self.steps(*steps)
        self.assert_tied(trace, 3 * 201)
        launches = [call.attributes["correlation id"] for call in trace.named("cudaGraphLaunch")]
        self.assertEqual(
            [kernel.attributes["correlation id"] for kernel in trace.kernels],
            [launch for launch in launches for _ in range(3)],
        )
        self.assertEqual(
            trace.named("memset") + trace.named("cuMem"), [], "gpuprof's own work is in the trace"
        )
        self.assert_profile_equals_trace(self.program, *steps, **self.variables())

    def own_profiler(self, way, **options):
        """What the program prints bare, and its trace."""
        program = BUILT / self.program.name.replace("steps", "own_profiler")
        bare = self.call(program, way, **self.variables()).stdout
        self.assertEqual(bare, "100 kernels and 1 copy on time, 0 others, 100 callbacks\n" * 2)
        return bare, self.record("gpuprof", "run", "--", program, way, **options, **self.variables())

    def test_the_programs_own_profiler_works_as_unwatched_and_takes_nothing(self):
        for way in ("linked", "dlsym", "own_clock"):
            with self.subTest(way):
                bare, trace = self.own_profiler(way)
                self.assertEqual(self.result.stdout, bare)
                self.assert_tied(trace, 500)
                self.assertEqual(len(trace.copies), 2)

    def test_what_a_client_takes_behind_our_back_is_declared_and_the_rest_is_recorded(self):
        _, trace = self.own_profiler("early_dlsym", gaps=True)
        self.assertEqual(self.result.stdout.count("100 kernels and 1 copy"), 2)
        self.assert_tied(trace, 300)
        self.assertIn(f"{MISSING}: 202", trace.gaps)
        self.assertIn("another client of CUPTI took", trace.gaps)

    def test_a_profiler_that_began_before_gpuprof_is_told_why_it_gets_nothing(self):
        _, trace = self.own_profiler("early_buffers")
        self.assert_tied(trace, 500)
        self.assertEqual(self.result.stderr.count("gave CUPTI its buffers before gpuprof was loaded"), 1)

    def test_counting_is_exact_and_marked_in_a_whole_trace(self):
        trace = self.steps("launch", "start_counting", "launch*3", "stop_counting", "launch", "wait")
        self.assertEqual(self.result.stdout, f"counted {3 * WARPS} warps\n")
        self.assert_tied(trace, 5)
        marks = [event for _, event in trace.events("Metric") if "serialised" in event.metric.members[0].name]
        self.assertEqual([mark.values[0] for mark in marks], [1, 0])
        self.assertEqual(
            [marks[0].time <= kernel.start <= marks[1].time for kernel in trace.kernels[1:]], [1, 1, 1, 0]
        )
        self.assertEqual(len(trace.named("cuCtx")), 0, "gpuprof's own calls are in the trace")

    def test_replayed_kernels_are_in_the_trace_under_their_launches(self):
        trace = self.steps(
            "launch", "start_counting", "launch", "helper*2", "stop_counting", "launch", GPUPROF_REPLAY=1
        )
        self.assertEqual(self.result.stdout, f"counted {3 * WARPS} warps\n")
        sites = [launch.parameters["callsite id"] for launch in trace.named("cudaLaunchKernel")]
        self.assertEqual([kernel.parameters["callsite id"] for kernel in trace.kernels], sites)
        self.assertEqual(
            [kernel.end > kernel.start for kernel in trace.kernels], [True, False, False, False, True]
        )
        self.assertIn("kernels shown with no length: 3", trace.notes)

    def test_memory_in_use_is_a_track(self):
        trace = self.steps("initialise", "allocate*2", "free", "allocate", "reset")
        track = [
            event for _, event in trace.events("Metric") if event.metric.members[0].name == "CUDA Memory"
        ]
        self.assertEqual([event.values[0] / COPY_BYTES for event in track][:4], [1, 2, 1, 2])
        self.assertEqual(track[-1].values[0], 0)
        self.assertRegex(trace.events("Metric")[0][0].group.name, "CUDA Context")

    def test_a_wait_names_the_last_work_that_it_covers(self):
        trace = self.steps("initialise", "wait", "launch*2", "wait", "launch")
        waited = [wait.attributes_at_end.get("waited for") for wait in trace.named("cudaDeviceSynchronize")]
        self.assertEqual(waited, [None, trace.kernels[1].attributes["correlation id"]])

    def test_pauses_and_windows_keep_the_work_launched_outside_and_inside_them(self):
        trace = self.steps("launch", "pause", "launch*2", "copy_in", "resume", "launch", "pause", "launch")
        self.assert_tied(trace, 2)
        self.assertEqual(trace.copies, [])
        self.assertIn("outside GPUPROF_WINDOW: 2", trace.notes)
        trace = self.steps("launch", "region", "launch", "region", GPUPROF_WINDOW="solve")
        self.assert_tied(trace, 2)
        self.assertTrue(
            all(launch.path[0] == "main" and "solve" in launch.path for launch in trace.launches.values())
        )

    def test_a_forked_child_that_is_first_to_use_cuda_joins_the_run(self):
        kernels = self.steps("child_launches", "launch").kernels
        self.assertEqual(self.result.stdout, "child status 6\n")
        processes = Counter(kernel.location.group.creating_location_group for kernel in kernels)
        self.assertEqual(sorted(processes.values()), [1, 2])

    def test_run_records_unmodified_programs_and_their_children(self):
        plain = self.program.with_name("plain_" + self.program.name)
        script = f"{plain} launch*3 copy_in launch_at_exit; {plain} child_launches launch deep_exit"
        trace = self.record("gpuprof", "run", "--", "sh", "-c", script, status=3, **self.variables())
        processes = Counter(kernel.location.group.creating_location_group for kernel in trace.kernels)
        self.assertEqual(sorted(processes.values()), [1, 2, 4])
        self.assertEqual(len(trace.copies), 1)
        self.assertEqual(sorted(event.exit_status for _, event in trace.events("ProgramEnd")), [0, 3, 6])

    def test_calls_of_an_unmodified_program_lie_under_their_callers(self):
        plain = self.program.with_name("plain_" + self.program.name)
        trace = self.record("gpuprof", "run", "--", plain, "helper*3", "launch", "wait", **self.variables())
        self.assert_tied(trace, 4)
        helper = "(anonymous namespace)::launch_from_helper()"
        launches = trace.named("cudaLaunchKernel")
        self.assertEqual(
            [(call.path[0], helper in call.path) for call in launches],
            [("main", True)] * 3 + [("main", False)],
        )
        self.assertEqual(launches[0].line, line_of(PROGRAMS / "steps.cpp", "void launch_from_helper"))
        self.assertEqual([name for name in launches[0].path[:-1] if "cuda" in name or "kernel" in name], [])
        lines = self.call(
            "gpuprof", "report", self.output, "--format=folded", "--table=kernels"
        ).stdout.splitlines()
        self.assertEqual(sorted(helper in line for line in lines if "fma_kernel" in line), [False, True])

    def test_the_report_puts_gpu_work_under_its_host_path(self):
        self.steps("helper*2", "copy_in")
        report = self.call("gpuprof", "report", self.output, "--all").stdout
        name, line = line_of(PROGRAMS / "steps.cpp", "void launch_from_helper")
        self.assertRegex(
            report,
            rf" 2 +\(anonymous namespace\)::launch_from_helper\(\)  {name}:{line}\n"
            r"(.*\n){1,10}.* 2 +\[GPU\] fma_kernel",
        )
        self.assertRegex(report, r"100\.0% +2 .* 1024 +256 +\d+  fma_kernel\(\)")
        self.assertRegex(report, rf" 1 +{COPY_BYTES} .* copy host to device")
