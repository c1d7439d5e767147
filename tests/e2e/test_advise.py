"""`gpuprof advise`, on made runs whose ticks are microseconds."""

import json
import re

from harness import SOURCE, main, sample_trace
from made_profiles import EVENTS, Made, exactly, one_kernel
from made_runs import ReportCase

STALLS = "barrier membar long_scoreboard lg_throttle short_scoreboard mio_throttle wait branch_resolving"
# A kernel with nothing wrong, and with room on every unit.
CALM = (
    dict.fromkeys([*EVENTS, "shared_wavefronts", "bank_conflicts", "flops_fp64"], 0)
    | {f"stall_{reason}": 0 for reason in STALLS.split()}
    | dict.fromkeys(
        ["sm_activity", "busiest_sm", "load_efficiency", "store_efficiency", "warp_efficiency"], 100
    )
    | {"dram": 20, "issue_activity": 10, "occupancy": 90, "instructions": 1e9, "warps_launched": 1e6}
    | {"flops_fp32": 8e6, "dram_read_bytes": 3e6, "dram_write_bytes": 1e6, "l2_read_bytes": 3e6}
    | {
        "global_load_bytes": 3e6,
        "global_store_bytes": 1e6,
        "global_load_requests": 300,
        "global_store_requests": 100,
    }
)
UPLOAD, DOWNLOAD = "copy host to device", "copy device to host"


def sampled(run, parent, name, idle, file):
    path = run.add(parent, name, "function", 1, idle, gpu_idle=idle)
    run.regions[-1] |= {"paradigm": "sampling", "role": "function", "source": {"file": file, "line": 1}}
    return path


class AdviceCase(ReportCase):
    def files(self, runs):
        texts = [run.text() if isinstance(run, Made) else run for run in runs]
        return [self.write(f"{i}.json", text) for i, text in enumerate(texts)]

    def advise(self, *paths):
        return json.loads(self.call("gpuprof", "advise", *paths, "--format", "json").stdout)

    def advice(self, *runs):
        return self.advise(*self.files(runs))

    def savings(self, *runs):
        """Microseconds by rule, in the order of the ranking."""
        return [(row["rule"], round(1e6 * row["saved_s"])) for row in self.advice(*runs)["findings"]]


class HostRules(AdviceCase):
    def loop(self, call="cudaLaunchKernel", launches=1000, kernels=("k",), work=4000):
        run = Made()
        issuer = run.call(call, launches, 10 * launches, idle=6 * launches)
        for name in kernels:
            run.kernel(issuer, name, launches // len(kernels), work // len(kernels))
        return run

    def test_a_launch_bound_loop_wants_a_graph(self):
        self.assertEqual(self.savings(self.loop()), [("launch-bound", 6000 - 10)])
        self.assertEqual(self.savings(self.loop().text(ranks=4)), [("launch-bound", 6000 - 10)])
        for fine in self.loop("cudaGraphLaunch"), self.loop(launches=99, work=400), self.loop(work=24000):
            self.assertEqual(self.savings(fine), [])

    def test_fusing_short_kernels_saves_half_the_launches(self):
        run = self.loop(kernels=("a", "b"))
        self.assertEqual(self.savings(run), [("launch-bound", 5990), ("fusible-kernels", 5990 / 2)])
        self.assertEqual(self.advice(run)["findings"][1]["subject"], "a and b")
        run.gpu[1]["measures"]["blocks"] = exactly(999)
        self.assertEqual(self.savings(run), [("launch-bound", 5990)])

    def test_fusing_long_kernels_saves_a_write_and_a_read(self):
        def pair(counts=None):
            run = one_kernel(name="a", time=20000, counts=counts)
            return run.kernel(run.paths[-1]["parent"], "b", time=20000, counts=counts)

        self.assertEqual(self.savings(pair()), [])
        self.assertEqual(
            self.savings(pair(), pair(CALM | {"dram": 90})), [("fusible-kernels", 2 * 20000 / 4)]
        )

    def test_a_wait_for_a_result_is_not_needless(self):
        run = self.loop(launches=50, work=20000)
        run.call("cudaStreamSynchronize", 50, 21000, idle=1000)
        self.assertEqual(self.savings(run), [("needless-waits", 1000 + 300 - 10)])
        run.copy(run.call("cudaMemcpyAsync", 50, 50), DOWNLOAD, 50, 50, 400)
        self.assertEqual(self.savings(run), [])

    def test_allocation_in_a_loop_is_told_from_start_up(self):
        run = one_kernel(time=100)
        run.call("cudaMalloc", 50, 45000, idle=45000, duration={"least": 100, "greatest": 40000})
        self.assertEqual(self.savings(run), [])
        self.assertIn("cudaMalloc keeps the GPU idle for 40%", self.advice(run)["notes"][0]["text"])
        run.call("cudaFree", 50, 2500, idle=2500)
        self.assertEqual(self.savings(run), [("repeated-allocation", 5000 + 2450)])

    def test_an_idle_gpu(self):
        run = one_kernel(time=100)
        run.add(run.main, "assemble", "function", 1, 30000, gpu_idle=30000)
        run.add(run.main, "brief", "function", 1, 9000, gpu_idle=9000)
        run.add(run.main, "MPI_Init", "api_call", 1, 20000, gpu_idle=20000)
        run.add(run.main, "MPI_Waitall", "api_call", 9, 9000, gpu_idle=8000)
        self.assertEqual(self.savings(run), [("idle-gpu", 30000), ("idle-in-mpi", 8000)])

    def test_idle_time_that_is_spread_over_callees_is_their_callers(self):
        run = one_kernel(time=100)
        load = sampled(run, run.main, "load", 1000, "/src/train.py")
        for name, idle in ("decode", 15000), ("resize", 4000):
            sampled(run, load, name, idle, "/venv/site-packages/PIL/Image.py")
        prepare = run.add(run.main, "prepare", "function", 1, 0)
        for name, idle in ("assemble", 30000), ("sort", 6000), ("scale", 5000):
            run.add(prepare, name, "function", 1, idle, gpu_idle=idle)
        self.assertEqual(
            [(row["subject"], round(1e6 * row["saved_s"])) for row in self.advice(run)["findings"]],
            [("assemble", 30000), ("load", 20000), ("prepare", 11000)],
        )

    def test_imports_of_packages_are_no_work_for_the_gpu(self):
        run = one_kernel(time=100)
        torch = sampled(run, run.main, "import torch", 5000, "/venv/site-packages/torch/__init__.py")
        sampled(run, torch, "register", 15000, "/venv/site-packages/torch/ops.py")
        adam = sampled(run, run.main, "Adam.__init__", 1000, "/venv/site-packages/torch/optim/adam.py")
        sampled(run, adam, "import sympy", 12000, "/venv/site-packages/sympy/__init__.py")
        sampled(run, run.main, "import solve", 25000, "/src/solve.py")
        self.assertEqual(
            [
                (row["rule"], row["subject"], round(1e6 * row["saved_s"]))
                for row in self.advice(run)["findings"]
            ],
            [("slow-imports", "import torch", 32000), ("idle-gpu", "import solve", 25000)],
        )

    def test_nor_is_the_loading_or_unloading_of_libraries(self):
        run = one_kernel(time=100)
        for name in "library start-up", "library shutdown":
            sampled(run, sampled(run, run.main, name, 0, ""), "[libcublasLt.so.13]", 20000, "")
        sampled(run, run.main, "dlopen", 20000, "")
        [finding] = self.advice(run)["findings"]
        self.assertEqual(finding["subject"], "dlopen")
        self.assertIn("It loads a library", finding["change"])

    def test_the_time_of_tracing_many_calls_is_no_idle_gpu(self):
        run = one_kernel(time=100)
        caller = run.add(run.main, "reduce", "function", 1, 30000, gpu_idle=30000)
        run.add(caller, "cudaGetLastError", "api_call", 50000, 5000)
        self.assertEqual(self.savings(run), [])

    def test_uneven_gpus(self):
        run = json.loads(one_kernel().text(ranks=2))
        run["processes"][1] |= {"rank": 1, "gpus": [{"name": "GPU 3", "busy": 90000}]}
        [finding] = self.advice(json.dumps(run))["findings"]
        self.assertEqual((finding["rule"], finding["subject"]), ("uneven-gpus", "GPU 3 of rank 1"))
        self.assertAlmostEqual(finding["gain"], 0.9 - (0.5 + 0.9) / 2)

    def test_a_trace_of_a_loop_that_waits(self):
        with self.made(ticks_per_second=10**6) as run:
            thread = run.thread()
            stream = run.stream(thread)
            with run.inside(thread, "step", 0, 400):
                for i in range(40):
                    run.launch(thread, 10 * i, i + 1)
                    run.kernel(stream, "k", 10 * i + 2, 10 * i + 7, i + 1)
                    run.wait(thread, 10 * i + 1, 10 * i + 10, i + 1)
        [finding] = self.advise("run")["findings"]
        self.assertEqual((finding["rule"], finding["caller"]), ("needless-waits", "step"))
        # One launch in 40 may have started CUDA, and keeps its 2 us.
        self.assertAlmostEqual(finding["gain"], (40 * 5 - 2) / 400)

    def test_findings_with_one_caller_are_told_apart_by_the_callers_above(self):
        run = one_kernel(time=100)
        for phase in "forward", "backward":
            step = run.add(run.add(run.main, phase, "function", 1, 0), "step", "function", 1, 0)
            run.add(step, "assemble", "function", 1, 30000, gpu_idle=30000)
        self.assertEqual(
            [row["context"] for row in self.advice(run)["findings"]], ["under forward", "under backward"]
        )
        self.assertRegex(
            self.call("gpuprof", "advise", *self.files([run])).stdout,
            "2. idle-gpu: assemble.*, under backward",
        )

    def test_a_pause_is_neither_idle_time_nor_a_part_of_the_run(self):
        with self.made(ticks_per_second=10**6) as run:
            thread = run.thread()
            stream = run.stream(thread)
            run.visit(thread, "MEASUREMENT OFF", 0, 9000)
            run.visit(thread, "assemble", 9000, 9300)
            run.launch(thread, 9300, 1)
            run.kernel(stream, "k", 9300, 10000, 1)
            run.wait(thread, 9301, 10000, 1)
            run.visit(thread, "MEASUREMENT OFF", 10000, 20000)
        [finding] = self.advise("run")["findings"]
        self.assertEqual((finding["subject"], finding["gain"]), ("assemble", 300 / 1000))
        self.assertEqual(self.table("gpus")[0]["idle_s"], 300e-6)


class CopyRules(AdviceCase):
    def transfer(self, call="cudaMemcpy", blocked=30000, pinned=False, overlapped=0):
        run, size = one_kernel(time=20000), 3 * 10**8
        return run.copy(run.call(call, 3, blocked), UPLOAD, 3, 30000, size, overlapped, 0 if pinned else size)

    def test_pageable_memory_and_overlap(self):
        both = [("pageable-copies", 30000), ("missing-overlap", 20000)]
        self.assertEqual(self.savings(self.transfer()), both)
        self.assertIn("at 10 GB/s", self.advice(self.transfer())["findings"][0]["evidence"])
        self.assertEqual(self.savings(self.transfer("cudaMemcpyAsync", pinned=True)), both[1:])
        self.assertEqual(
            self.savings(self.transfer("cudaMemcpyAsync", 30, True, 3000)), [("missing-overlap", 17000)]
        )
        self.assertEqual(self.savings(self.transfer("cudaMemcpyAsync", 30, True, 7000)), [])

    def test_in_another_tools_trace_an_async_copy_that_blocks_is_pageable(self):
        for call, blocked, is_found in (
            ("cudaMemcpyAsync", 30000, 1),
            ("cudaMemcpyAsync", 30, 0),
            ("cudaMemcpy", 30000, 0),
        ):
            run = self.transfer(call, blocked, pinned=True)
            run.creator = "Score-P"
            self.assertEqual(self.savings(run).count(("pageable-copies", 30000)), is_found)

    def test_pageable_copies_of_middling_size_also_cost_their_calls(self):
        run, size = one_kernel(), 1000 * 200_000
        run.copy(run.call("cudaMemcpy", 1000, 30000, idle=20000), DOWNLOAD, 1000, 10000, size, 0, size)
        self.assertEqual(self.savings(run), [("pageable-copies", 10000 + 20000 - 30)])

    def test_small_copies(self):
        run = one_kernel()
        run.copy(run.call("cudaMemcpy", 1000, 10000, idle=8000), DOWNLOAD, 1000, 2000, 4000)
        self.assertEqual(self.savings(run), [("small-copies", 2000 + 8000 - 10)])

    def test_managed_memory(self):
        run = one_kernel().copy(0, "copy managed host to device", 500, 7000, 10**8)
        self.assertEqual(self.savings(run), [("managed-migration", 7000)])
        run.call("cudaMemPrefetchAsync", 1, 10)
        self.assertEqual(self.savings(run), [])


class Command(AdviceCase):
    def test_a_counted_run_gives_no_times(self):
        run = one_kernel(time=30000, counts=CALM | {"atomic": 70, "mean_atomic": 60})
        run.kernel(run.paths[-1]["parent"], "other", time=10000, blocks=500)
        run.copy(run.call("cudaMemcpy", 1, 30000), UPLOAD, 1, 30000, 10**8)
        advice = self.advice(run)
        [finding] = advice["findings"]
        self.assertAlmostEqual(finding["gain"], finding["kernel_gain"] * 0.75)
        self.assertEqual((finding["saved_s"], advice["run"][0]["length_s"]), (None, None))
        self.assertIsNone(advice["kernels"][0]["flops_per_second"])
        self.assertEqual(advice["missing"][0]["command"], "gpuprof run -- PROGRAM")

    def test_serialised_kernels_make_a_run_counted(self):
        run = one_kernel()
        run.copy(run.call("cudaMemcpy", 1, 30000), UPLOAD, 1, 30000, 10**8)
        run.gpu[0]["measures"]["serialised"] = 1
        self.assertEqual(self.advice(run)["findings"], [])

    def test_only_what_is_missing_is_asked_for(self):
        self.assertIn(
            " limits,memory,model,occupancy,roofline,stalls ",
            self.advice(one_kernel())["missing"][0]["command"],
        )
        counts = {name: value for name, value in CALM.items() if not name.startswith("stall")}
        missing = self.advice(one_kernel(), one_kernel(counts=counts))["missing"]
        self.assertEqual(
            [row["command"] for row in missing],
            [
                f"gpuprof run --metrics {item} --kernels 3 -- PROGRAM"
                for item in ("model,stalls --replay 1", "lines")
            ]
            + ["gpuprof calibrate"],
        )

    def test_text(self):
        files = self.files([one_kernel(name="k\x1b[2J{}", blocks=20, threads=48)])
        text = self.call("gpuprof", "advise", *files, "--above", "20%").stdout
        self.assertIn(
            "1. small-grid: k\\x1b[2J{}  a.cu:7\n  Gain: up to 40.0 ms, 40.0% of the run (80.0% of", text
        )
        self.assertIn("Not shown: 1 finding of 12.5% or less", text)
        narrow = self.call("gpuprof", "advise", *files, "--width", "60").stdout.splitlines()
        self.assertLessEqual(max(len(line) for line in narrow if "gpuprof run" not in line), 60)

    def test_bad_input(self):
        files = self.files([one_kernel(), one_kernel()])
        self.assertIn("only one of the runs", self.call("gpuprof", "advise", *files, status=1).stderr)
        self.assertIn("nowhere", self.call("gpuprof", "advise", "nowhere", status=1).stderr)
        self.assertIn("percentage", self.call("gpuprof", "advise", files[0], "--above", "x", status=2).stderr)
        empty = self.advice('{"format": "gpuprof profile", "version": 1}')
        self.assertEqual(empty["notes"], [{"text": "The run has no GPU work."}])
        counted = one_kernel(name="other", counts=CALM)
        other = self.advice(one_kernel(), counted.kernel(counted.paths[-1]["parent"]))
        self.assertIn("not in the run that gives the times: 1 kernel", other["notes"][0]["text"])
        self.assertEqual(self.savings(one_kernel(), one_kernel(counts=dict.fromkeys(CALM, "nan"))), [])

    def test_a_trace_of_score_p_with_two_gpus(self):
        trace = sample_trace("scorep-gpu")
        first, second = (row["busy_s"] for row in self.table("gpus", trace))
        [finding] = self.advise(trace)["findings"]
        self.assertEqual(finding["rule"], "uneven-gpus")
        self.assertAlmostEqual(finding["saved_s"], abs(first - second) / 2)

    def test_the_manual_has_every_rule(self):
        code = "".join(path.read_text() for path in (SOURCE / "src/analysis/advice").glob("*_rules.cpp"))
        manual = (SOURCE / "docs" / "advice.md").read_text()
        self.assertEqual(
            set(re.findall(r'\{"([a-z-]+)", "[A-Z]', code)),
            set(re.findall(r"(?m)^\| `([a-z-]+)` \| [A-Z]", manual.partition("## JSON")[0])),
        )


main()
