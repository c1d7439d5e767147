"""`gpuprof model DIR`, and what `calibrate` does without a GPU. The machine's figures are made up."""

import json
import math
import re
import shutil
import unittest

from harness import BINDIR, LIBDIR, SOURCE, Case, has_gpu, main
from made_profiles import one_kernel

# 100 multiprocessors at 1 GHz, so a cycle is a nanosecond and 1 GB/s is a byte a cycle.
MACHINE = {
    "version": 1,
    "name": "Round GPU",
    "multiprocessors": 100,
    "warps_per_multiprocessor": 64,
    "blocks_per_multiprocessor": 32,
    "registers_per_multiprocessor": 65536,
    "shared_bytes_per_multiprocessor": 102400,
    "reserved_shared_bytes_per_block": 1024,
    "clock_ghz": 1,
    "instruction_latency_cycles": 3,
    "fp64_latency_cycles": 8,
    "special_latency_cycles": 18,
    "barrier_latency_cycles": 40,
    "shared_latency_cycles": 20,
    "l1_latency_cycles": 30,
    "l2_latency_cycles": 200,
    "dram_latency_cycles": 600,
    "shared_gb_per_s": 12800,
    "l1_gb_per_s": 12800,
    "l2_read_gb_per_s": 4000,
    "l2_write_gb_per_s": 2000,
    "dram_read_gb_per_s": 1250,
    "dram_write_gb_per_s": 800,
    "dram_copy_gb_per_s": 1000,
    "pinned_copy_gb_per_s": 40,
    "l2_scattered_reads_per_ns": 100,
    "l2_scattered_writes_per_ns": 25,
    "dram_scattered_reads_per_ns": 10,
    "dram_scattered_writes_per_ns": 4,
    "coalesced_departure_cycles": 2.5,
    "uncoalesced_departure_cycles": 1,
    "atomic_sectors_per_ns": 50,
    "contended_atomic_cycles": 2,
    "issue_per_cycle": 4,
    "fp32_per_cycle": 4,
    "integer_per_cycle": 2,
    "fp64_per_cycle": 1,
    "special_per_cycle": 0.5,
    "tensor_ops_per_cycle": 2048,
    "block_starts_per_ns": 10,
    "warp_starts_per_cycle": 1,
    "block_turnaround_cycles": 100,
    "empty_kernel_us": 1,
    "launch_us": 3,
    "launch_and_wait_us": 7,
}
GROUP = re.findall(
    r'\{"model", "(\w+)"', (SOURCE / "src" / "counters" / "catalogue" / "requested_metrics.cpp").read_text()
)
WARPS = 80_000 * 8


def counted(blocks=80_000, threads=256, registers=16, shared=0, time=1000, **counts):
    warps = blocks * -(-threads // 32)
    usual = {"blocks_launched": blocks, "warps_launched": warps, "instructions": 10 * warps}
    counts = dict.fromkeys(GROUP, 0) | usual | counts
    run = one_kernel(
        blocks=blocks, threads=threads, registers=registers, shared=shared, time=time, counts=counts
    )
    run.metadata.append(["GPU name", MACHINE["name"]])
    return run


def reading(warps=WARPS, loads=4, sectors=4, **more):
    """Each warp makes `loads` loads, all of whose sectors come from DRAM."""
    requests = warps * loads
    size = 32 * sectors * requests
    lines = requests * (1 if sectors == 4 else sectors)
    counts = dict.fromkeys(["global_load_bytes", "l2_read_bytes", "dram_read_bytes"], size)
    return counted(
        global_load_requests=requests, l2_read_requests=lines, l1_wavefronts=lines, **counts | more
    )


class ModelCase(Case):
    def machine(self, name="machine.json", **changes):
        return self.write(name, json.dumps(MACHINE | changes))

    def model(self, run, *options, **settings):
        return self.call("gpuprof", "model", self.write("run.json", run.text()), *options, **settings)

    def forecast(self, run, *options):
        return json.loads(self.model(run, "--machine", self.machine(), "--format", "json", *options).stdout)

    def kernel(self, run, *options):
        result = self.forecast(run, *options)
        (row,) = result["kernels"]
        return row | {bound["resource"]: bound["cycles"] for bound in result["bounds"]}

    def expect(self, row, limit, cycles):
        self.assertEqual(row["limit"], limit)
        self.assertAlmostEqual(row[limit] / cycles, 1)


class Predictions(ModelCase):
    def test_each_resource_limits_the_kernel_that_fills_it(self):
        many = {"instructions": 1e9}
        for counts, limit, cycles in (
            (many, "issue slots", 1e9 / 100 / 4),
            (many | {"alu_pipe_instructions": 8e8}, "integer pipe", 8e8 / 100 / 2),
            (many | {"fp64_pipe_instructions": 5e8}, "FP64 pipe", 5e8 / 100),
            (many | {"special_pipe_instructions": 2e8}, "special functions", 2e8 / 100 / 0.5),
            ({"tensor_instructions": 0.5e8}, "tensor cores", 1e6),
            ({"shared_wavefronts": 1e8, "l1_wavefronts": 1e8}, "L1 and shared memory", 1e6),
            ({"l2_read_bytes": 4e9, "l2_write_bytes": 4e9}, "L2 cache", 1e6 + 2e6),
            ({"l2_write_bytes": 32e8, "l2_write_requests": 1e8}, "L2 cache", 1e8 / 25),
            (
                {
                    "dram_read_bytes": 2e9,
                    "dram_write_bytes": 1e9,
                    "l2_read_bytes": 2e9,
                    "l2_write_bytes": 1e9,
                },
                "DRAM",
                2e9 / 1000 + 1e9 / 1250,
            ),
            (
                {"l2_reduction_sectors": 1e6, "busiest_slice_reductions": 1e6},
                "atomics",
                1e6 / 50 + 2e6,
            ),
        ):
            with self.subTest(limit):
                self.expect(self.kernel(counted(**counts)), limit, cycles)

    def test_a_stream_is_bound_by_dram_and_its_warps_outnumber_those_that_memory_serves(self):
        row = self.kernel(reading(registers=24))
        wait = 600 * (1 + 0.15 * math.log(4))
        dram = WARPS * 4 * 128 / 1250
        latency = 100 * (wait + 10 * 3 + 100)
        self.expect(row, "DRAM", dram)
        self.assertAlmostEqual(row["memory latency"], latency)
        issue, l1, starts = 10 * WARPS / 100 / 4, 4 * WARPS / 100, 80_000 / 10
        overlapped = sum(bound**3 for bound in (issue, l1, dram, starts, latency)) ** (1 / 3)
        self.assertAlmostEqual(1e9 * row["predicted_s"], 1000 + overlapped)
        self.assertAlmostEqual(row["mwp"], wait / (dram / (WARPS / 100)))
        self.assertEqual((row["cwp"], row["resident_warps"]), (64, 64))
        self.assertAlmostEqual(1e9 * row["roofline_s"], WARPS * 4 * 128 / 1000)
        self.assertAlmostEqual(row["error"], row["predicted_s"] / 1e-3 - 1)

    def test_scattered_sectors_cost_more_than_their_bytes(self):
        sectors = WARPS * 32
        self.expect(
            self.kernel(reading(loads=1, sectors=32, dram_read_bytes=64 * sectors)), "DRAM", sectors / 10
        )
        written = dict.fromkeys(["l2_write_bytes", "dram_write_bytes", "dram_read_bytes"], 32 * sectors)
        self.expect(self.kernel(counted(l2_write_requests=sectors, **written)), "DRAM", sectors / 4)

    def test_dram_traffic_that_the_kernel_cannot_have_caused_is_left_out(self):
        self.assertEqual(self.kernel(reading(dram_write_bytes=1e12))["DRAM"], self.kernel(reading())["DRAM"])

    def test_one_warp_waits_for_each_level_that_it_reaches(self):
        for misses, latency in (
            ({}, 600),
            ({"dram_read_bytes": 0}, 200),
            ({"dram_read_bytes": 0, "l2_read_bytes": 0}, 30),
        ):
            run = reading(warps=1, loads=1000, blocks=1, threads=32, branches=1001, **misses)
            self.expect(self.kernel(run), "memory latency", 1000 * latency + 30 + 1001 * 20 + 100)

    def test_a_lone_warp_waits_for_each_instruction(self):
        counts = {"instructions": 9e4, "fp64_pipe_instructions": 2e4, "special_pipe_instructions": 1e4}
        row = self.kernel(
            counted(blocks=1, threads=32, barrier_pipe_instructions=30, constant_loads=20, **counts)
        )
        self.expect(row, "instruction latency", 6e4 * 3 + 2e4 * 8 + 1e4 * 18 + 10 * 40 + 100)

    def test_a_last_wave_of_one_block_costs_a_whole_one(self):
        def waves(blocks):
            return self.kernel(counted(blocks=blocks))["instruction latency"] / (30 + 100)

        self.assertEqual([waves(blocks) for blocks in (1, 800, 801, 1600)], [1, 1, 2, 2])

    def test_the_busiest_scheduler_sets_the_pace(self):
        run = counted(instructions=4e8, busiest_scheduler_instructions=3e6)
        self.expect(self.kernel(run), "issue slots", 3e6)

    def test_occupancy_follows_each_resource(self):
        for shape, warps in (
            ({"threads": 32}, 32),
            ({"threads": 96}, 63),
            ({"threads": 1024, "registers": 33}, 32),
            ({"registers": 128}, 16),
            ({"threads": 32, "registers": 88}, 20),
            ({"shared": 24576}, 32),
            ({"shared": 24577}, 24),
            ({"blocks": 150}, 16),
        ):
            with self.subTest(shape):
                self.assertEqual(self.kernel(counted(**shape))["resident_warps"], warps)

    def test_times_stalls_and_utilisation_change_no_prediction(self):
        measured = {
            "time": 77777,
            "dram": 90,
            "issue_activity": 5,
            "occupancy": 3,
            "stall_long_scoreboard": 80,
        }
        self.assertEqual(
            self.kernel(reading(**measured))["predicted_s"], self.kernel(reading())["predicted_s"]
        )

    def test_the_measured_time_is_that_of_the_run_without_counters(self):
        plain = self.write("plain.json", one_kernel(blocks=80_000, calls=4, time=1200).text())
        self.assertEqual(self.kernel(reading(), plain)["measured_s"], 300e-6)
        self.assertNotIn("counted run", str(self.forecast(reading(), plain)["notes"]))
        self.assertIn("counted run", str(self.forecast(reading())["notes"]))

    def test_the_paper_model_gets_the_same_counts(self):
        paper = json.loads((SOURCE / "examples" / "model" / "hong-kim.json").read_text()) | {
            "memory_bandwidth_gb_per_s": 1000,
            "multiprocessors": 100,
            "memory_latency_cycles": 600,
            "coalesced_departure_cycles": 2.5,
            "issue_cycles": 0.25,
            "blocks": 80_000,
            "threads_per_block": 256,
            "active_blocks_per_multiprocessor": 8,
            "compute_instructions": 6,
            "coalesced_instructions": 4,
            "uncoalesced_instructions": 0,
            "barriers": 0,
        }
        text = self.call(
            "gpuprof", "model", "--paper", self.write("p.json", json.dumps(paper)), "--format", "json"
        )
        self.assertAlmostEqual(
            self.kernel(reading())["paper_s"] / json.loads(text.stdout)["terms"][0]["Seconds"], 1
        )


class WhatIf(ModelCase):
    def test_a_changed_kernel_is_predicted_as_one_that_was_written_so(self):
        for before, options, after in (
            (reading(blocks=WARPS, threads=32), ["--block-size", 256], reading()),
            (counted(blocks=2 * WARPS, threads=16), ["--block-size", 256], counted()),
            (reading(sectors=32), ["--coalesced"], reading()),
            (reading(sectors=32, load_efficiency=12.5), ["--coalesced"], reading()),
            (reading(), ["--coalesced"], reading()),
            (counted(registers=128), ["--registers", 32], counted(registers=32)),
            (reading(), ["--occupancy", 50], reading(shared=24576)),
        ):
            with self.subTest(options):
                self.assertAlmostEqual(
                    self.kernel(before, *options)["changed_s"] / self.kernel(after)["predicted_s"], 1
                )

    def test_another_machine(self):
        row = self.kernel(reading(), "--on", self.machine("fast.json", dram_read_gb_per_s=1e6))
        self.assertEqual((row["limit"], row["changed_limit"]), ("DRAM", "memory latency"))

    def test_a_block_that_no_longer_fits(self):
        options = "--block-size", 1024, "--registers", 128
        self.assertIsNone(self.kernel(reading(), *options)["changed_s"])
        self.assertIn("does not fit", self.model(reading(), "--machine", self.machine(), *options).stdout)

    def test_text_gives_the_speed_up(self):
        row = self.kernel(reading(sectors=32), "--coalesced")
        text = self.model(reading(sectors=32), "--machine", self.machine(), "--coalesced").stdout
        self.assertRegex(
            text, rf"With the change\n.*\n +{row['predicted_s'] / row['changed_s']:.2f} .* DRAM +64 +k\n"
        )

    def test_wrong_usage(self):
        for option, value in ("--block-size", 1025), ("--registers", 0), ("--occupancy", "half"):
            self.assertIn(f"{option} must be", self.model(reading(), option, value, status=2).stderr)
        self.assertIn("no DIR", self.model(reading(), "--paper", "x", status=2).stderr)


class MachineFiles(ModelCase):
    def test_the_saved_file_of_the_runs_gpu_is_found(self):
        self.assertIn("gpuprof calibrate", self.model(reading(), status=1).stderr)
        self.machine("data/gpuprof/machines/round-gpu.json")
        self.assertIn(
            "Kernels on Round GPU", self.model(reading(), XDG_DATA_HOME=self.folder / "data").stdout
        )
        other = self.machine(name="other.json")
        other.write_text(other.read_text().replace("Round", "Square"))
        self.assertIn("The run was on Round GPU", self.model(reading(), "--machine", other).stdout)

    def test_bad_files_are_refused_and_windows_ones_are_not(self):
        self.model(
            reading(),
            "--machine",
            self.write("m", "\ufeff" + json.dumps(MACHINE, indent=1).replace("\n", "\r\n")),
        )
        for changes, cause in (
            ({"version": 2}, "its version is 2"),
            ({"clock_ghz": 0}, "clock_ghz must be"),
            ({"name": 5}, "name must be text"),
            ({"clock": 1}, "did you mean clock_ghz"),
        ):
            file = self.write("m", json.dumps(MACHINE | changes))
            self.assertIn(cause, self.model(reading(), "--machine", file, status=1).stderr)

    def test_a_run_without_the_counts_gets_the_command(self):
        self.assertIn("--metrics model", self.model(one_kernel(), status=1).stderr)

    def test_advice_places_a_kernel_under_the_measured_roof(self):
        use = dict.fromkeys(
            ["dram", "l2", "l1", "integer", "fp64", "tensor", "special", "atomic", "issue_activity"], 10
        )
        work = {"dram_read_bytes": 5e8, "dram_write_bytes": 0, "flops_fp32": 1e9, "flops_fp64": 0}
        runs = [
            self.write(f"{i}.json", one_kernel(time=1000, counts=c).text())
            for i, c in enumerate([{}, use | work])
        ]
        advice = json.loads(
            self.call("gpuprof", "advise", *runs, "--machine", self.machine(), "--format", "json").stdout
        )
        self.assertAlmostEqual(advice["kernels"][0]["share_of_roof"], 5e8 / 1250e9 / 1e-3)
        self.assertEqual(advice["ceilings"][0]["fp32_flops_per_second"], 100 * 4 * 64 * 1e9)

    def test_pinning_gains_up_to_the_measured_rate(self):
        run = one_kernel(time=10)
        run.copy(run.call("cudaMemcpy", 1, 30000), "copy host to device", 1, 30000, 3 * 10**8, 0, 3 * 10**8)
        options = "--machine", self.machine(), "--format", "json"
        advice = json.loads(
            self.call("gpuprof", "advise", self.write("run.json", run.text()), *options).stdout
        )
        self.assertAlmostEqual(advice["findings"][0]["saved_s"], 0.03 - 3e8 / 40e9)


class Calibrate(ModelCase):
    def with_microbenchmarks(self, script, *options, status=0):
        """Runs a copy of gpuprof that has this script in their place."""
        shutil.copy(BINDIR / "gpuprof", self.write("bin/gpuprof", ""))
        self.write("lib/gpuprof/microbenchmarks", f"#!/bin/sh\n{script}\n").chmod(0o755)
        places = {"LD_LIBRARY_PATH": LIBDIR, "XDG_DATA_HOME": self.folder / "data"}
        return self.call("bin/gpuprof", "calibrate", *options, status=status, **places)

    def test_what_was_measured_is_saved_where_the_model_finds_it(self):
        self.machine()
        self.with_microbenchmarks('test "$1" = 3 && cat machine.json', "--device", 3)
        self.model(reading(), XDG_DATA_HOME=self.folder / "data")
        self.with_microbenchmarks("cat machine.json", "-o", "mine.json")
        self.assertEqual(json.loads((self.folder / "mine.json").read_text()), MACHINE)

    def test_a_failure_leaves_the_earlier_file(self):
        earlier = self.write("mine.json", "earlier")
        self.machine(l2_latency_cycles=0)
        for script, cause in ("cat machine.json", "l2_latency_cycles"), ("kill -9 $$", "signal 9"):
            self.assertIn(cause, self.with_microbenchmarks(script, "-o", earlier, status=1).stderr)
        self.assertEqual(earlier.read_text(), "earlier")
        self.assertIn("--device", self.call("gpuprof", "calibrate", "--device", "-1", status=2).stderr)

    @unittest.skipIf(has_gpu(), "there is a GPU")
    def test_without_a_gpu_it_says_so(self):
        self.assertIn("cannot measure GPU 0", self.call("gpuprof", "calibrate", status=1).stderr)


main()
