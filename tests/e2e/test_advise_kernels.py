"""The rules on kernels, on made counts. A gain must be what `gpuprof model` says of the changed kernel."""

import json

from harness import main
from made_kernels import MACHINE, WARPS, counted, reading
from made_profiles import EVENTS, Made, one_kernel
from made_runs import ReportCase

USES = dict.fromkeys(
    ["dram", "l2", "l1", "integer", "fp64", "tensor", "special", "atomic", "issue_activity"], 5
)
TENSOR_MACHINE = {"version": 2, "l2_bytes": 1e7} | {
    f"tensor_{name}_ops_per_cycle": rate
    for name, rate in {"fp64": 256, "tf32": 2048, "fp16": 4096, "bf16": 4096, "fp8": 0, "int8": 8192}.items()
}
# Of a kernel that only computes, in 4,000 instructions a warp.
BUSY = {"instructions": 4000 * WARPS, "fma_pipe_instructions": 4000 * WARPS, "branches": 100 * WARPS}


def shared(conflicts):
    passes = (1000 + conflicts) * WARPS
    counts = {"shared_wavefronts": passes, "l1_wavefronts": passes, "bank_conflicts": conflicts * WARPS}
    return {"instructions": 2000 * WARPS, "shared_loads": 1000 * WARPS} | counts


def chasing(blocks, **more):
    """Each warp of 256 threads waits for 1,000 loads in turn, of which 100 reach DRAM."""
    warps = 8 * blocks
    counts = {"instructions": 4000 * warps, "branches": 3001 * warps, "l2_read_requests": 100 * warps}
    counts |= dict.fromkeys(["l2_read_bytes", "dram_read_bytes"], 100 * 128 * warps)
    return reading(warps=warps, loads=1000, blocks=blocks, **counts | more)


class KernelCase(ReportCase):
    def ask(self, command, *runs, options=("--format", "json"), status=0, **machine):
        files = [self.write(f"{i}.json", run.text()) for i, run in enumerate(runs)]
        file = self.write("machine.json", json.dumps(MACHINE | machine))
        return self.call("gpuprof", command, *files, "--machine", file, *options, status=status)

    def advice(self, *runs, **machine):
        return json.loads(self.ask("advise", *runs, **machine).stdout)

    def predicted(self, run):
        return json.loads(self.ask("model", run).stdout)["kernels"][0]["predicted_s"]

    def timed(self, run, factor=1.0):
        """The same run, taking as long as the model says."""
        measures = run.gpu[0]["measures"]
        measures["inclusive"] = measures["exclusive"] = round(1e6 * factor * self.predicted(run))
        return run

    def gains(self, *runs):
        return {row["rule"]: row["kernel_gain"] for row in self.advice(*runs)["findings"]}


class Gains(KernelCase):
    def test_a_gain_is_the_models_prediction_without_the_cause(self):
        half_busy = {name: count / 2 for name, count in BUSY.items()}
        doubles = {"fma_pipe_instructions": 2000 * WARPS, "fp64_pipe_instructions": 2000 * WARPS}
        atomics = {"l2_reduction_sectors": 1024e4, "busiest_slice_reductions": 1024e4}
        local = {"local_loads": 400 * WARPS, "local_load_sectors": 1600 * WARPS, "l1_wavefronts": 400 * WARPS}
        for rule, before, after in (
            ("uncoalesced-access", reading(sectors=32, load_efficiency=12.5), reading()),
            ("bank-conflicts", counted(**shared(3000)), counted(**shared(0))),
            ("partial-warps", counted(blocks=WARPS, threads=16, **BUSY), counted(blocks=40_000, **half_busy)),
            (
                "few-warps",
                reading(blocks=20 * WARPS, threads=32, warps=20 * WARPS, loads=0),
                reading(blocks=20 * 80_000, warps=20 * WARPS, loads=0),
            ),
            ("small-grid", counted(blocks=10, **BUSY), counted(blocks=100, **BUSY)),
            ("divergence", counted(warp_efficiency=50, **BUSY), counted(**half_busy)),
            ("mixed-precision", counted(flops_fp32=1, flops_fp64=1, **BUSY | doubles), counted(**BUSY)),
            (
                "slow-functions",
                counted(
                    **BUSY
                    | {"fma_pipe_instructions": 2000 * WARPS, "special_pipe_instructions": 2000 * WARPS}
                ),
                counted(**BUSY),
            ),
            ("contended-atomics", counted(**atomics), counted(**dict.fromkeys(atomics, 1e4))),
            ("local-memory", counted(instructions=800 * WARPS, **local), counted(instructions=400 * WARPS)),
            ("many-registers", chasing(8000, registers=96), chasing(8000, registers=64)),
            ("much-shared-memory", chasing(8000, shared=50000), chasing(8000, shared=25000)),
        ):
            with self.subTest(rule):
                gains = self.gains(self.timed(before))
                self.assertEqual(max(gains, key=gains.get), rule)
                self.assertAlmostEqual(
                    gains[rule], 1 - self.predicted(after) / self.predicted(before), delta=0.01
                )

    def test_what_limits_the_occupancy_is_blamed_and_nothing_else(self):
        self.assertEqual(list(self.gains(self.timed(chasing(100, registers=96)))), ["small-grid"])
        self.assertEqual(list(self.gains(self.timed(chasing(8000, registers=96)))), ["many-registers"])
        (row,) = self.advice(chasing(100, registers=96))["kernels"]
        self.assertIn("8 of 64 warps to hide that with, because of the kernel's grid", row["verdict"])

    def test_tuning_is_not_credited_with_what_a_cause_costs(self):
        stalls = {"stall_long_scoreboard": 90, "stall_lg_throttle": 0}
        naive = reading(sectors=32, load_efficiency=12.5, **stalls)
        self.assertEqual(list(self.gains(self.timed(naive))), ["uncoalesced-access"])
        self.assertEqual(list(self.gains(self.timed(chasing(8000, **stalls)))), ["memory-latency"])

    def test_a_kernel_near_its_roof_is_said_to_be_and_gets_no_finding(self):
        plain = one_kernel(blocks=80_000, registers=16, time=round(WARPS * 512 / 1250e3 / 0.9))
        advice = self.advice(plain, reading(stall_long_scoreboard=90))
        self.assertEqual(advice["findings"], [])
        self.assertIn("near its roof, at 90% of the measured DRAM ceiling", advice["kernels"][0]["verdict"])

    def test_a_librarys_kernel_is_named_and_gets_no_finding(self):
        for name, library in (
            ("void cub::CUB_300001_SM_900::detail::scan::DeviceScanKernel<int>(int*)", "CUB"),
            ("void gen_sequenced<curandStateXORWOW, float>(float*)", "cuRAND"),
            ("sm90_xmma_gemm_f64f64_f64f64_f64_nn_n", "cuBLAS"),
            ("void cuds_symv_stage2_kernel<int, float>(int)", "cuBLAS"),
            ("void cub::CUB_300001_SM_900::detail::for_each::static_kernel<mine>(mine)", None),
            ("void scan<cub::Sum>(int*)", None),
        ):
            with self.subTest(name):
                run = self.timed(reading(sectors=32, load_efficiency=12.5))
                run.regions[-1]["name"] = name
                advice = self.advice(run)
                self.assertEqual(
                    (advice["kernels"][0]["library"], bool(advice["findings"])), (library, not library)
                )

    def test_full_issue_slots_are_a_finding_without_the_code_too(self):
        (finding,) = self.advice(self.timed(counted(**BUSY | {"alu_pipe_instructions": 1000 * WARPS})))[
            "findings"
        ]
        self.assertEqual((finding["rule"], finding["is_upper_bound"]), ("instruction-bound", True))
        self.assertIn("25% integer", finding["evidence"])

    def test_time_that_the_model_does_not_explain_is_not_promised(self):
        explained = self.gains(self.timed(counted(**shared(3000))))["bank-conflicts"]
        slower = self.gains(self.timed(counted(**shared(3000)), 3))["bank-conflicts"]
        self.assertAlmostEqual(slower, explained / (3 * 0.75), places=3)

    def test_a_broadcast_is_not_uncoalesced(self):
        self.assertEqual(
            self.gains(self.timed(reading(sectors=1, load_efficiency=12.5, loads=400))).get(
                "uncoalesced-access"
            ),
            None,
        )

    def test_counts_that_are_no_numbers_give_nothing(self):
        self.assertEqual(self.gains(one_kernel(counts=dict.fromkeys([*EVENTS, "instructions"], "nan"))), {})


class WithoutCounts(KernelCase):
    def test_a_small_grid(self):
        run = one_kernel(blocks=20)
        self.assertEqual(self.gains(run), {"small-grid": 0.8})
        run.metadata = []
        self.assertEqual(self.gains(run), {})
        self.assertIn("how many multiprocessors", self.advice(run)["notes"][0]["text"])

    def test_a_launchs_start_and_end_are_never_promised(self):
        for microseconds, gains in (3, {}), (8, {"small-grid": 0.5}):
            self.assertEqual(self.gains(one_kernel(blocks=1, calls=1000, time=1000 * microseconds)), gains)

    def test_the_program_gains_only_what_held_it_up(self):
        (finding,) = self.advice(one_kernel(blocks=20, waited=3000))["findings"]
        self.assertAlmostEqual(finding["saved_s"], 3000e-6)

    def test_a_great_gain_of_the_kernels_is_shown_though_the_run_hides_it(self):
        text = self.ask("advise", one_kernel(blocks=20, time=500), options=()).stdout
        self.assertIn("0.4% of the run (80.0% of this kernel's)", text)

    def test_faults_are_placed_on_their_lines(self):
        lines = one_kernel()
        lines.line(3, executions=10, thread_executions=320, global_sectors=100, ideal_global_sectors=100)
        lines.line(4, executions=10, thread_executions=320, global_sectors=700, ideal_global_sectors=100)
        lines.line(5, executions=20, thread_executions=160, divergent_branch_targets=8)
        lines.line(6, shared_wavefronts=10, ideal_shared_wavefronts=8)
        advice = self.advice(one_kernel(), lines)
        self.assertEqual(
            [(row["rule"], row["line"], round(row["kernel_gain"], 9)) for row in advice["findings"]],
            [("uncoalesced-access", 4, 0.75), ("divergence", 5, 1 - 800 / 1280), ("bank-conflicts", 6, 0.2)],
        )
        self.assertEqual(
            [(row["line"], row["share"]) for row in advice["instructions"]], [(5, 0.5), (3, 0.25), (4, 0.25)]
        )


class Roofline(KernelCase):
    def place(self, counts, **machine):
        advice = self.advice(one_kernel(time=1000), one_kernel(counts=USES | counts), **machine)
        return advice["kernels"][0], advice["ceilings"][0]

    def test_each_level_has_its_intensity_and_its_ceiling(self):
        traffic = {"dram_read_bytes": 5e8, "dram_write_bytes": 0, "l2_bytes": 1e9, "l1_bytes": 3e9}
        row, ceilings = self.place(
            traffic | {"shared_wavefronts": 1e9 / 128, "flops_fp32": 1e9, "flops_fp64": 0}
        )
        self.assertEqual([row[f"flops_per_{level}byte"] for level in ("", "l2_", "l1_")], [2, 1, 0.25])
        for level, share in ("", 5e8 / 1250e6), ("l2_", 1e9 / 4000e6), ("l1_", 4e9 / 12800e6):
            self.assertAlmostEqual(row[f"share_of_{level}roof"], share)
        self.assertEqual(ceilings["fp32_flops_per_second"], 100 * 4 * 64 * 1e9)

    def test_tensor_cores_work_is_flops_under_a_ceiling_of_its_type(self):
        base = {"dram_read_bytes": 1e6, "dram_write_bytes": 0, "flops_fp32": 0, "flops_fp64": 1e3}
        for counts, name, rate in (
            ({"tensor_ops_fp64": 2e10}, "FP64", 256),
            ({"tensor_ops_bf16": 2e10}, "BF16", 4096),
            ({"tensor_ops_fp16_of_wgmma": 1.5e10, "tensor_ops_fp16_of_mma_to_fp32": 0.5e10}, "FP16", 4096),
        ):
            row, _ = self.place(base | counts, **TENSOR_MACHINE)
            self.assertEqual((row["precision"], row["roof"]), (f"{name} tensor",) * 2)
            self.assertAlmostEqual(row["flops_per_second"] / 2e13, 1, places=6)
            self.assertAlmostEqual(row["share_of_roof"], 2e10 / (100 * rate * 1e6))

    def test_no_roof_is_given_without_the_tensor_cores_count_or_their_ceiling(self):
        base = {
            "dram_read_bytes": 1e6,
            "dram_write_bytes": 0,
            "flops_fp32": 0,
            "flops_fp64": 1e3,
            "tensor": 90,
        }
        row, _ = self.place(base, **TENSOR_MACHINE)
        self.assertEqual((row["flops_per_second"], row["share_of_roof"]), (None, None))
        row, ceilings = self.place(base | {"tensor_ops_fp64": 2e10})
        self.assertEqual((ceilings["tensor_fp64_ops_per_second"], row["share_of_roof"]), (None, None))

    def test_the_page_takes_a_machine_file(self):
        files = [
            self.write(f"{i}.json", run.text())
            for i, run in enumerate([one_kernel(), one_kernel(counts=USES)])
        ]
        options = (
            "--counters",
            files[1],
            "--machine",
            self.write("m.json", json.dumps(MACHINE | TENSOR_MACHINE)),
        )
        page = self.call("gpuprof", "report", files[0], "--format", "html", *options).stdout
        self.assertIn("FP64 tensor 25600", page)
        self.assertIn(
            "html or text",
            self.call("gpuprof", "report", files[0], "--format", "csv", *options[2:], status=2).stderr,
        )


class Geometries(KernelCase):
    def with_groups(self, *runs, counts=True):
        """One run, in which the kernel has the geometries of all these."""
        whole = Made()
        whole.kernel(whole.call("cudaLaunchKernel", 1, 0), registers=16)
        parts = [run.gpu[0]["measures"] for run in runs]
        groups = [
            {"geometry": {name: part[name]["least"] for name in ("blocks", "threads_per_block", "registers")}}
            | {
                "calls": 1,
                "ticks": part["inclusive"],
                "kernel_counts": part["kernel_counts"] if counts else [],
            }
            for part in parts
        ]
        whole.gpu[0]["measures"] |= {
            "calls": len(runs),
            "inclusive": sum(part["inclusive"] for part in parts),
            "geometries": groups,
        }
        whole.gpu[0]["measures"]["kernel_counts"] = parts[0]["kernel_counts"] if counts else []
        return whole

    def test_each_geometry_is_predicted_and_advised_apart(self):
        small, large = self.timed(chasing(10)), self.timed(chasing(8000))
        runs = self.with_groups(small, large, counts=False), self.with_groups(small, large)
        rows = json.loads(self.ask("model", *runs).stdout)["kernels"]
        self.assertEqual(
            [(row["blocks"], row["predicted_s"]) for row in rows],
            [(8000, self.predicted(large)), (10, self.predicted(small))],
        )
        (finding,) = self.advice(*runs)["findings"]
        share = rows[1]["measured_s"] / (rows[0]["measured_s"] + rows[1]["measured_s"])
        self.assertAlmostEqual(finding["kernel_gain"], share * self.gains(small)["small-grid"])
        self.assertIn("launches with 10 blocks of 256 threads", finding["evidence"])

    def test_runs_that_do_not_belong_together_are_refused(self):
        elsewhere = counted()
        elsewhere.metadata[-1][1] = "Square GPU"
        stranger = counted()
        stranger.regions[-1]["name"] = "other"
        plain = one_kernel(blocks=80_000, registers=16)
        plain.metadata.append(["GPU name", MACHINE["name"]])
        for run, difference in (
            (counted(blocks=40_000), "k has 80000 blocks of 256 threads"),
            (counted(shared=4096), "shared memory"),
            (counted(registers=40), "k has 16 registers in one and 40 in another"),
            (elsewhere, "one was on Round GPU and another on Square GPU"),
            (stranger, "no kernel in common"),
        ):
            for command in "advise", "model":
                with self.subTest(command=command, difference=difference):
                    error = self.ask(command, plain, run, status=1).stderr
                    self.assertRegex(error, f"do not belong together: .*{difference}")

    def test_other_arguments_are_pointed_out(self):
        plain, other = one_kernel(blocks=80_000, registers=16), counted()
        plain.arguments = other.arguments = "-n 100"
        self.assertNotIn("arguments", self.ask("advise", plain, other).stdout)
        other.arguments = "-n 7"
        self.assertRegex(self.ask("advise", plain, other).stdout, "arguments .*-n 100.*-n 7")

    def test_a_twin_that_counts_itself_may_have_other_registers(self):
        counts = {"instructions": 100 * WARPS, "warp_efficiency": 25, "global_read_bytes": 0}
        twin = one_kernel(blocks=80_000, registers=48, counts=counts)
        finding = self.advice(one_kernel(blocks=80_000, time=200), twin)["findings"][0]
        self.assertEqual((finding["rule"], finding["is_upper_bound"]), ("divergence", True))


main()
