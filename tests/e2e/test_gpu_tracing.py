"""CUDA tracing on a GPU."""

import importlib.util
import itertools
import signal
import sys
import unittest
from collections import Counter

from cuda_cases import MISSING, CudaCases
from harness import BUILT, SOURCE, has_gpu, main
from papi_user_cases import PapiUserCases
from profile_cases import ProfileCase
from traces import CUDA_START_UP, MODULE_LOADING, SET_UP, START_UP, TracingCase, line_of

ROUTES = SOURCE / "tests" / "programs" / "routes.cu"
JACOBI = SOURCE / "examples" / "jacobi.cu"
TORCH_MODEL = """
import torch
class Model(torch.nn.Linear):
    def forward(self, x):
        x = torch.nn.functional.gelu(super().forward(x))
        return torch.tanh(x)
model = Model(64, 64).cuda()
for _ in range(5):
    model(torch.ones(8, 64, device="cuda")).sum().backward()
torch.cuda.synchronize()
"""
WITH_TORCH_PROFILER = """
import torch
values = torch.empty(1000, device="cuda")
for _ in range(2):
    for _ in range(20):
        values.neg_()
    with torch.profiler.profile() as own:
        for _ in range(30):
            values.sin_()
    kernels = [event for event in own.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print(len(kernels), sum("sin" in kernel.name and 0 < kernel.device_time < 100 for kernel in kernels))
    print(sum(len(event.kernels) for event in own.events() if event.name == "aten::sin_"))
"""


@unittest.skipUnless(has_gpu(), "no GPU")
class OnGpu(CudaCases, PapiUserCases, ProfileCase, TracingCase):
    suffix = "gpu"
    program = BUILT / "steps_gpu"
    variables = staticmethod(dict)

    def steps(self, *steps, **options):
        return self.record(self.program, *steps, **options)

    def test_the_solvers_trace_holds_exactly_its_kernels_and_bytes(self):
        size, iterations, checks = 514, 60, 3
        trace = self.record(BUILT / "jacobi", size, iterations)
        on_gpu = self.result.stdout.splitlines()
        self.assert_tied(trace, 4 * iterations + checks)
        relax = trace.named("relax")
        self.assertEqual(list(Counter(kernel.location for kernel in relax).values()), [iterations] * 4)
        self.assertEqual({kernel.line for kernel in relax}, {line_of(JACOBI, "relax<<<")})
        self.assertEqual(
            {kernel.line for kernel in trace.named("largest_change")}, {line_of(JACOBI, "largest_change<<<")}
        )
        shape = [relax[0].parameters[f"{what} {axis}"] for what in ("grid", "block") for axis in "xyz"]
        self.assertEqual(shape, [512 // 16, 128 // 16, 1, 16, 16, 1])
        grid_bytes = 4 * size * size
        self.assertEqual(sum(copy.bytes for copy in trace.copies if not copy.is_put), 2 * grid_bytes)
        self.assertEqual(sum(copy.bytes for copy in trace.copies if copy.is_put), grid_bytes + 4 * checks)
        self.assertEqual([visit.parameters["bytes"] for visit in trace.named("memset")], [4] * checks)

        self.assertEqual(self.record(BUILT / "jacobi", size, iterations, CUDA_VISIBLE_DEVICES="").kernels, [])
        self.assertEqual(
            self.result.stdout.splitlines(), ["jacobi: no GPU found, so running the CPU path", on_gpu[1]]
        )
        self.assertIn("no GPU in this trace", self.result.stderr)

    def test_the_profile_mode_gives_what_the_trace_does(self):
        self.assert_profile_equals_trace(BUILT / "jacobi", 514, 60)
        calls = self.profile(BUILT / "jacobi", 514, 5000).total("calls")
        self.assertEqual(
            [count for path, count in calls.items() if path[-1].startswith("relax(")], [4 * 5000]
        )

    def routes(self, scenario, **options):
        """Once with the static runtime, and once with the shared one and a default stream for each thread."""
        for program in ("routes_static", "routes_shared"):
            with self.subTest(program):
                yield self.record(BUILT / program, scenario, **options)

    def test_fruitless_polls_are_one_wait_with_their_count_and_lookups_are_left_out(self):
        for trace in self.routes("polls"):
            for name, count in zip(
                ("cudaEventQuery", "cudaStreamQuery"), map(int, self.result.stdout.split()), strict=True
            ):
                visits = trace.named(name)
                self.assertEqual(sum(visit.attributes_at_end.get("calls", 1) for visit in visits), count)
                self.assertLess(len(visits), 10 + count / 20)
            self.assertEqual(trace.named("cudaGetDevice"), [])
            for name, kernel in zip(("cudaEventQuery", "cudaStreamQuery"), trace.kernels, strict=True):
                *fruitless, last = (poll.attributes_at_end.get("waited for") for poll in trace.named(name))
                self.assertEqual((set(fruitless), last), ({None}, kernel.attributes["correlation id"]))

    def test_polls_of_streams_that_have_ended_join_the_wait_for_the_rest(self):
        for trace in self.routes("polls_of_several"):
            count = int(self.result.stdout)
            for name in ("cudaStreamQuery", "cudaSetDevice"):
                visits = trace.named(name)
                self.assertEqual(sum(visit.attributes_at_end.get("calls", 1) for visit in visits), count)
                self.assertLess(len(visits), 20 + count / 20)
            self.assertEqual(
                {poll.attributes_at_end.get("waited for") for poll in trace.named("cudaStreamQuery")},
                {None} | {kernel.attributes["correlation id"] for kernel in trace.kernels},
            )

    def assert_only_start_up_takes_long(self, trace):
        times = trace.own_times
        self.assertGreater(times[CUDA_START_UP], 20e6)
        self.assertGreater(times[SET_UP], 0)
        self.assertEqual(
            {name: time for name, time in times.items() if time > 20e6 and name not in START_UP}, {}
        )

    def test_start_up_is_no_functions_own_time(self):
        for scenario in ("start_up", "start_up_on_threads"):
            for trace in self.routes(scenario):
                self.assert_only_start_up_takes_long(trace)
        plain = "--", BUILT / "plain_steps_gpu", "launch"
        self.assert_only_start_up_takes_long(self.record("gpuprof", "run", "--stacks=off", *plain))
        # Samples also see CUDA's runtime load the driver, and put that under the runtime's own function.
        times = self.record("gpuprof", "run", *plain).own_times
        self.assertGreater(times[CUDA_START_UP], 20e6)
        self.assertLess(times["main"] + times["work_launch"], 20e6)

    def test_a_librarys_modules_are_loaded_under_its_caller(self):
        loads = self.record(BUILT / "routes_static", "launches").named(MODULE_LOADING)
        self.assertIn(
            "(anonymous namespace)::multiply_with_cublas()", {name for load in loads for name in load.path}
        )

    def test_every_launch_route(self):
        names = [
            "cudaLaunchKernel",
            "cudaLaunchKernelExC",
            "cudaLaunchCooperativeKernel",
            "cuLaunchKernel",
            "cudaLaunchKernel",
        ]
        comments = ["// chevrons", "// extended", "// cooperative", "// driver", "// template"]
        for trace in self.routes("launches"):
            self.assert_tied(trace, 6)
            self.assertEqual(len(trace.launches), 6)
            ours = sorted(trace.kernels, key=lambda kernel: kernel.attributes["correlation id"])
            self.assertEqual([kernel.parameters["blocks per grid"] for kernel in ours[:5]], [1, 2, 3, 4, 5])
            self.assertEqual(
                [trace.launches[kernel.attributes["correlation id"]].name for kernel in ours[:5]], names
            )
            self.assertEqual(
                [kernel.line for kernel in ours],
                [line_of(ROUTES, text) for text in (*comments, '"cublasSscal_v2"')],
            )
            self.assertEqual(
                [
                    visit.name
                    for visit in trace.host_visits
                    if "routed" in visit.name or "numbered" in visit.name
                ],
                [],
            )

    def test_every_kind_of_copy(self):
        up, down, within = "host to device", "device to host", "device to device"
        expected = {1001: up, 1002: down, 1003: within, 1004: up, 1008: up, 1009: within, 1011: up}
        for trace in self.routes("copies"):
            self.assertEqual({copy.bytes: copy.attributes["copy kind"] for copy in trace.copies}, expected)
            self.assertEqual([visit.parameters["bytes"] for visit in trace.named("memset")], [1010, 1012])
            self.assertEqual([copy.bytes for copy in trace.copies if "pageable" in copy.attributes], [1002])
            in_graph = (
                max(trace.copies, key=lambda copy: copy.bytes),
                trace.named("memset")[1],
                trace.kernels[0],
            )
            self.assertEqual(
                {trace.launches[work.attributes["correlation id"]].name for work in in_graph},
                {"cudaGraphLaunch"},
            )

    def test_copies_between_contexts(self):
        trace = self.record(BUILT / "routes_static", "contexts")
        calls = {copy.bytes: trace.launches[copy.attributes["correlation id"]].name for copy in trace.copies}
        self.assertEqual(calls, {1001: "cuMemcpyDtoD", 1002: "cuMemcpyPeer"})

    def test_each_wait_is_tied_to_what_it_waited_for(self):
        for trace in self.routes("waits"):
            kernels = {kernel.attributes["correlation id"]: kernel for kernel in trace.kernels}
            seen = []
            for wait in trace.host_visits:
                if kernel := kernels.get(wait.attributes_at_end.get("waited for")):
                    seen.append((wait.name, kernel.parameters["blocks per grid"]))
                    self.assertIs(
                        wait.attributes_at_end.get("CUDA_STREAM_REF", kernel.location), kernel.location
                    )
                    self.assertTrue(wait.name == "cudaStreamWaitEvent" or kernel.end <= wait.end)
            on_stream = "cudaStreamSynchronize"
            self.assertEqual(
                seen,
                [
                    ("cudaStreamWaitEvent", 1),
                    ("cudaEventSynchronize", 1),
                    (on_stream, 2),
                    (on_stream, 4),
                    ("cudaDeviceSynchronize", 5),
                    *((on_stream, blocks) for blocks in range(6, 10)),
                ],
            )
            self.assertEqual(trace.kernels[0].location.name, "first stream")
            (third,) = (kernel for kernel in trace.kernels if kernel.parameters["blocks per grid"] == 3)
            self.assertIs(
                trace.named("cudaStreamWaitEvent")[0].attributes_at_end["waiting stream"], third.location
            )

    def test_kernels_that_overlap_on_one_stream(self):
        trace = self.record(BUILT / "routes_static", "overlap")
        self.assert_tied(trace, 3)
        lengths = [kernel.end - kernel.start for kernel in trace.kernels]
        self.assertLess(max(lengths), 1.2 * min(lengths))
        if all(first.end <= second.start for first, second in itertools.pairwise(trace.kernels)):
            self.skipTest("the kernels did not overlap on this GPU")
        self.assertIn("overlap 1", {kernel.location.name.partition(" ")[2] for kernel in trace.kernels})

    def test_a_program_with_variables_on_the_gpu_has_one_track_of_memory(self):
        trace = self.record(BUILT / "planted", "faults")
        (context,) = {location.group.name for location, _ in trace.events("Metric")}
        self.assertEqual(context, trace.kernels[0].location.group.name)

    def test_a_long_kernel_at_exit(self):
        (kernel,) = self.record(BUILT / "routes_static", "long_kernel").kernels
        self.assertGreater(kernel.end - kernel.start, 0.3e9)

    def test_a_hung_kernels_launch_shows(self):
        trace = self.record(BUILT / "routes_static", "hang", status=-signal.SIGKILL, gaps=True)
        self.assert_tied(trace, 1)
        self.assertEqual(trace.named("cudaLaunchKernel")[-1].line, line_of(ROUTES, "// hung"))
        self.assertIn(f"{MISSING}: 1", trace.gaps)

    def test_a_kill_with_the_gpu_always_busy_loses_under_a_second(self):
        trace = self.record(BUILT / "routes_static", "busy", status=-signal.SIGKILL, gaps=True)
        self.assertLess((2500 - len(trace.kernels)) * (trace.kernels[-1].end - trace.kernels[-1].start), 1e9)

    def test_every_kind_of_wait_saves_what_it_waited_for(self):
        for wait in ("stream", "event", "stream_query", "event_query", "free"):
            with self.subTest(wait):
                trace = self.after_death(
                    "gpuprof", "run", "--", BUILT / "hidden_work", wait, status=-signal.SIGTERM
                )
                self.assertEqual(len(trace.named("plain")), 50)

    def test_kernels_that_launch_kernels_are_a_gap(self):
        trace = self.record("gpuprof", "run", "--", BUILT / "hidden_work", "nested", gaps=True)
        self.assertEqual(Counter(kernel.name for kernel in trace.kernels), {"plain()": 5, "parent()": 3})
        self.assertRegex(trace.gaps, "^[^\n]*kernels that can launch others: 3$")

    def test_nested_conditional_nodes_on_changing_streams(self):
        trace = self.record("gpuprof", "run", "--", BUILT / "hidden_work", "conditions")
        work = {call.attributes["correlation id"]: Counter() for call in trace.named("cudaGraphLaunch")}
        for kernel in trace.kernels:
            work[kernel.attributes["correlation id"]][kernel.name.partition("(")[0]] += 1
        self.assertEqual(
            list(work.values()),
            [Counter(begin_loop=1, loop_round=rounds, plain=rounds // 2) for rounds in range(1, 21)],
        )

    @unittest.skipUnless(importlib.util.find_spec("torch"), "no PyTorch")
    def test_pytorchs_profiler_works_as_unwatched(self):
        trace = self.record("gpuprof", "run", "--", sys.executable, "-c", WITH_TORCH_PROFILER)
        self.assertEqual(self.result.stdout, "30 30\n30\n" * 2)
        self.assert_tied(trace, 2 * (20 + 30))

    @unittest.skipUnless(importlib.util.find_spec("torch"), "no PyTorch")
    def test_pytorchs_kernels_lie_under_the_lines_of_the_model(self):
        script = self.write("model.py", TORCH_MODEL)
        trace = self.record("gpuprof", "run", "--", sys.executable, script)
        launches = trace.launches

        def places(name):
            calls = (
                launches[kernel.attributes["correlation id"]]
                for kernel in trace.kernels
                if name in kernel.name
            )
            return Counter(
                (call.path[0], call.line) if call.location.name == "Master thread" else "autograd"
                for call in calls
            )

        self.assertEqual(
            places("GeluCUDAKernel"), {("<module> model", line_of(script, "functional.gelu")): 5}
        )
        self.assertEqual(places("tanh_kernel"), {("<module> model", line_of(script, "torch.tanh")): 5})
        self.assertEqual(places("GeluBackward"), {"autograd": 5})

    def test_a_launch_after_a_caught_exception(self):
        (launch,) = self.record(BUILT / "routes_static", "catch").named("cudaLaunchKernel")
        self.assertEqual(launch.path[-2], "(anonymous namespace)::launch_after_catch()")

    def test_the_papi_example_counts_exactly(self):
        self.assertIn(
            "counted 26214400 fused multiply-adds in 1 kernel", self.call(BUILT / "count_fma").stdout
        )

    def test_the_doctor_finds_nothing_wrong(self):
        self.assertIn("counters of GPU 0: permitted", self.call("gpuprof", "doctor").stdout)


main()
