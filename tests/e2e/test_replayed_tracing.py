"""CUDA tracing on the recording of a GPU, with injected faults."""

import signal

from cuda_cases import MISSING, CudaCases
from harness import BUILT, NVCC, main, on_replay
from profile_cases import ProfileCase
from traces import CUDA_START_UP, MODULE_LOADING, SET_UP, TracingCase

NESTING = """
__global__ void child() {}
__device__ __noinline__ void launch_child() { child<<<1, 1>>>(); }
__device__ void (*pointer)() = POINTER;
__global__ void other() { launch_child(); }
__global__ void fma_kernel() { BODY; }
"""


class Replayed(CudaCases, ProfileCase, TracingCase):
    program = BUILT / "steps_replay"
    variables = staticmethod(on_replay)

    def steps(self, *steps, **options):
        return self.record(self.program, *steps, **on_replay(), **options)

    def test_a_clients_flush_and_ours_take_turns(self):
        _, trace = self.own_profiler("linked", REPLAY_SLOW_FLUSHES=1)
        self.assert_tied(trace, 500)

    def test_start_up_has_its_own_regions(self):
        plain = "gpuprof", "run", "--", BUILT / "plain_steps_replay"
        variables = on_replay() | {
            "REPLAY_START_UP": 200,
            "REPLAY_CUBIN": self.cubin("__global__ void k() {}"),
        }
        for command in (self.program,), plain:
            with self.subTest(command):
                trace = self.record(*command, "helper", "reset", "launch", "wait", **variables)
                self.assert_tied(trace, 2)
                times = trace.own_times
                # The driver and two contexts, and a module in each. That is all that the program sleeps.
                self.assertGreaterEqual(times[CUDA_START_UP], 600e6)
                self.assertGreaterEqual(times[MODULE_LOADING], 400e6)
                self.assertGreater(times[SET_UP], 0)
        profile = self.assert_profile_equals_trace(self.program, "helper", **variables)
        callers = {path[:-1] for path in profile.names if path[-1:] == (CUDA_START_UP,)}
        self.assertEqual({"(anonymous namespace)::launch_from_helper()" in path for path in callers}, {True})

    def test_start_up_before_a_window_is_left_out(self):
        trace = self.steps("launch", "region", GPUPROF_WINDOW="solve", REPLAY_START_UP=50)
        self.assertEqual(trace.named(CUDA_START_UP), [])

    def test_waits_of_streams_and_polls_that_succeed_name_their_work(self):
        trace = self.steps("order_streams")
        first, second = sorted(trace.kernels, key=lambda kernel: kernel.attributes["correlation id"])
        for_first, for_second = (
            {"waited for": kernel.attributes["correlation id"], "CUDA_STREAM_REF": kernel.location}
            for kernel in (first, second)
        )
        self.assertEqual(
            [wait.attributes_at_end for wait in trace.named("cudaStreamWaitEvent")],
            [for_first | {"waiting stream": second.location}, for_first],
        )
        *fruitless, last = (poll.attributes_at_end for poll in trace.named("cudaEventQuery"))
        self.assertIn(fruitless, ([{"calls": 2}], [{}, {}]))
        self.assertEqual(last, for_first)
        self.assertEqual([poll.attributes_at_end for poll in trace.named("cudaStreamQuery")], [for_second])

    def test_kernels_that_are_missing_from_a_graph_are_counted(self):
        variables = self.variables() | {"REPLAY_LOSE_GRAPH_NODE": 1}
        steps = self.program, "capture", "graph*5", "wait"
        trace = self.record(*steps, gaps=True, **variables)
        self.assertEqual(len(trace.kernels), 2 * 5)
        self.assertEqual(trace.gaps, "kernels of graphs that were not recorded: 5")
        self.assertEqual(self.profile(*steps, **variables).gaps, trace.gaps)

    def test_written_and_lost_kernels_add_up(self):
        for fate, words in (
            ("dropped", "that CUPTI dropped"),
            ("zero", "no valid times"),
            ("reversed", "no valid times"),
        ):
            with self.subTest(fate):
                trace = self.steps("launch*2500", gaps=True, REPLAY_RECORDS=fate)
                self.assertEqual((len(trace.kernels), len(trace.named("cudaLaunchKernel"))), (0, 2500))
                self.assertIn(f"{words}: 2500", trace.gaps)
                self.assertIn(f"{words}: 2500", self.result.stderr)

    def test_launches_are_set_against_their_work(self):
        steps = "launch*7", "copy_in*2", "memset", "nothing", "capture", "graph*5", "pause", "launch*9"
        for fate, count in (("vanished", 7 + 2 + 1 + 5), ("zero", None)):
            with self.subTest(fate):
                trace = self.steps(*steps, gaps=True, REPLAY_RECORDS=fate)
                profile = self.profile(self.program, *steps, REPLAY_RECORDS=fate, **on_replay())
                for gaps in (trace.gaps, profile.gaps):
                    found = [gap for gap in gaps.splitlines() if MISSING in gap]
                    self.assertEqual(found, [f"{MISSING}: {count}"] if count else [])

    def cubin(self, source, *flags):
        """With flags, it is compiled as relocatable code and linked."""
        self.write("kernel.cu", source)
        if flags:
            self.call(NVCC, "-arch=sm_90", "-dc", *flags, "kernel.cu")
        self.call(
            NVCC,
            "-arch=sm_90",
            "-cubin",
            *(("-dlink", "kernel.o") if flags else ("kernel.cu",)),
            "-o",
            "kernel.cubin",
        )
        return self.folder / "kernel.cubin"

    def test_kernels_that_can_launch_others_are_a_gap(self):
        graph = "__global__ void fma_kernel() { cudaGraphLaunch(nullptr, cudaStreamGraphTailLaunch); }"
        for source, flags, launches in (
            (NESTING, ("-DPOINTER=0", "-DBODY=launch_child()"), True),
            (NESTING, ("-DPOINTER=launch_child", "-DBODY=pointer()"), True),
            (NESTING, ("-DPOINTER=0", "-DBODY="), False),
            (graph, (), True),
        ):
            with self.subTest(flags):
                trace = self.steps("launch*3", gaps=launches, REPLAY_CUBIN=self.cubin(source, *flags))
                self.assertEqual("kernels that can launch others: 3" in trace.gaps, launches)

    def test_kernels_that_kernels_launch_are_recorded_where_cupti_gives_them(self):
        trace = self.steps("nested", REPLAY_CUBIN=self.cubin(NESTING, "-DPOINTER=0", "-DBODY=launch_child()"))
        self.assert_tied(trace, 3)
        self.assertEqual([child.parameters["blocks per grid"] for child in trace.named("child")], [7, 7])

    def test_managed_variables_have_their_migrations(self):
        for kind, expected in (("__managed__", [8192, 4096]), ("__device__", [])):
            cubin = self.cubin(f"{kind} int total; __global__ void fma_kernel() {{ ++total; }}")
            trace = self.steps("launch", "touch_managed", REPLAY_CUBIN=cubin)
            self.assertEqual([copy.bytes for copy in trace.copies], expected)

    def test_a_loop_whose_end_cannot_be_marked_is_a_gap(self):
        trace = self.steps("make_loop", "graph*2", gaps=True, REPLAY_FAIL="cuMemHostAlloc=2")
        self.assertEqual(len(trace.kernels), 6)
        self.assertIn("whose launch was not recorded: 6", trace.gaps)

    def test_a_kernel_timed_before_its_launch_is_moved_and_counted(self):
        trace = self.steps("launch*3", REPLAY_RECORDS="early")
        self.assert_tied(trace, 3)
        self.assertRegex(trace.notes, "moved by up to .*: 3")
        self.assertEqual(len({kernel.location for kernel in trace.kernels}), 1)

    def test_overlapping_kernels_of_one_stream_keep_their_times(self):
        trace = self.steps("launch*3", "wait", "launch", REPLAY_RECORDS="overlapping")
        self.assert_tied(trace, 4)
        lanes = [kernel.location.name.partition(" ")[2] for kernel in trace.kernels]
        self.assertEqual(lanes, ["", "overlap 1", "overlap 2", ""])
        for kernel in trace.kernels:
            self.assertAlmostEqual(kernel.end - kernel.start, 50e6, delta=0.5e6)

    def test_the_launch_of_a_hung_kernel_shows(self):
        trace = self.steps(
            "launch", "sleep*10", "sigkill", status=-signal.SIGKILL, gaps=True, REPLAY_RECORDS="unfinished"
        )
        self.assertEqual((len(trace.kernels), len(trace.named("cudaLaunchKernel"))), (0, 1))
        self.assertIn(f"{MISSING}: 1", trace.gaps)

    def test_another_tools_subscription_costs_one_warning_and_the_calls(self):
        trace = self.steps("launch*3", "copy_in", gaps=True, REPLAY_FAIL="cuptiSubscribe=39")
        self.assertEqual((len(trace.kernels), len(trace.copies), trace.launches), (3, 1, {}))
        self.assertEqual(self.result.stderr.count("warning"), 1, self.result.stderr)
        self.assertIn("another tool", trace.gaps)

    def test_faults_and_migrations_of_managed_memory(self):
        trace = self.steps("managed")
        migrations = [(copy.attributes["copy kind"], copy.is_put, copy.bytes) for copy in trace.copies]
        self.assertEqual(
            migrations, [("managed host to device", False, 8192), ("managed device to host", True, 4096)]
        )
        faults = [
            (visit.name, visit.parameters["faults"], visit.location.name)
            for visit in trace.visits
            if "page" in visit.name
        ]
        self.assertEqual(
            faults, [("GPU page faults", 3, "CUDA[0:managed]"), ("CPU page fault", 1, "CUDA[0:managed]")]
        )
        refused = self.steps(
            "managed", gaps=True, REPLAY_FAIL="cuptiActivityConfigureUnifiedMemoryCounter=28"
        )
        self.assertIn("managed memory are missing", refused.gaps)

    def test_copies_from_peers_are_asked_for_once_there_can_be_one(self):
        for steps, variables, expected in (
            ((), {"REPLAY_DEVICES": 2}, [512]),
            (("launch", "create_context"), {}, [512]),
            ((), {"REPLAY_FAIL": "cuptiSubscribe=39", "gaps": True}, [512]),
            ((), {"gaps": True}, []),
        ):
            with self.subTest(steps=steps, **variables):
                trace = self.steps(*steps, "copy_from_peer", **variables)
                self.assertEqual([copy.bytes for copy in trace.copies], expected)

    def test_two_gpus(self):
        trace = self.steps("launch", "second_gpu", "launch*2", REPLAY_DEVICES=2)
        self.assert_tied(trace, 3)
        self.assertEqual(
            [kernel.location.group.system_tree_parent.name for kernel in trace.kernels],
            ["GPU 0", "GPU 1", "GPU 1"],
        )

    def test_without_permission_to_count_the_trace_is_whole(self):
        trace = self.steps("start_counting", "launch", REPLAY_FAIL="cuptiRangeProfilerStart=35")
        self.assertIn("PAPI failed: Permission", self.result.stdout)
        self.assertIn("NVreg_RestrictProfilingToAdminUsers", self.result.stderr)
        self.assert_tied(trace, 1)

    def test_a_failing_cupti_costs_only_the_gpu_part(self):
        for fault, words in (
            ("cuptiActivityEnable=999", "kernels and copies are missing"),
            ("cuptiActivityFlushAll=999", "may be missing"),
        ):
            with self.subTest(fault):
                trace = self.steps("launch", gaps=True, REPLAY_FAIL=fault)
                self.assertIn(words, trace.gaps)
                self.assertEqual(len(trace.named("cudaLaunchKernel")), 1)

    def test_a_missing_cupti_is_named_with_its_remedy(self):
        trace = self.record(
            self.program, "launch", gaps=True, **on_replay() | {"GPUPROF_CUPTI": "/no/libcupti.so"}
        )
        self.assertRegex(trace.gaps, "no CUPTI.*Install")
        self.assertIn(("main",), trace.paths)


main()
