"""`gpuprof model DIR`, and what `calibrate` does without a GPU. The machine's figures are made up."""

import json
import shutil
import unittest

from harness import BINDIR, LIBDIR, SOURCE, Case, has_gpu, main
from made_kernels import FITTED, MACHINE, WARPS, counted, reading
from made_profiles import one_kernel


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
        many = {"instructions": 1e9, "fma_pipe_instructions": 1e9}
        mixed = {"instructions": 1e9}
        pipe, l1, l2 = FITTED["PipeCost"], FITTED["L1Cost"], FITTED["L2Cost"]
        read = {"dram_read_bytes": 2e9, "l2_read_bytes": 2e9}
        for counts, limit, cycles in (
            (many, "issue slots", pipe * 1e9 / 100 / 4),
            (mixed | {"alu_pipe_instructions": 8e8}, "integer pipe", pipe * 8e8 / 100 / 2),
            (mixed | {"fp64_pipe_instructions": 5e8}, "FP64 pipe", pipe * 5e8 / 100),
            (mixed | {"special_pipe_instructions": 2e8}, "special functions", pipe * 2e8 / 100 / 0.5),
            ({"tensor_ops_fp16": 2048e8}, "tensor cores", 1e6),
            ({"shared_wavefronts": 1e8, "l1_wavefronts": 1e8}, "L1 and shared memory", l1 * 1e6),
            ({"l2_read_bytes": 4e9, "l2_write_bytes": 4e9}, "L2 cache", l2 * (1e6 + 2e6)),
            ({"l2_write_bytes": 32e8, "l2_write_requests": 1e8}, "L2 cache", l2 * 1e8 / 25),
            (read | {"dram_write_bytes": 1e9, "l2_write_bytes": 1e9}, "DRAM", 2e9 / 1000 + 1e9 / 1250),
            ({"l2_reduction_sectors": 1e6, "busiest_slice_reductions": 1e6}, "atomics", 1e6 / 50 + 2e6),
        ):
            with self.subTest(limit):
                row = self.kernel(counted(**counts))
                self.expect(row, limit, cycles)
                self.assertTrue(cycles < 1e9 * row["predicted_s"] < 1.15 * cycles, row["predicted_s"])

    def test_a_stream_is_bound_by_dram_and_its_warps_outnumber_those_that_memory_serves(self):
        row = self.kernel(reading(registers=24))
        dram = WARPS * 4 * 128 / 1250
        self.expect(row, "DRAM", dram)
        self.assertAlmostEqual(1e9 * row["predicted_s"] / dram, 1.05, delta=0.05)
        self.assertLess(row["mwp"], 32)
        self.assertEqual((row["cwp"], row["resident_warps"]), (64, 64))
        self.assertAlmostEqual(1e9 * row["roofline_s"], WARPS * 4 * 128 / 1000)
        self.assertAlmostEqual(row["error"], row["predicted_s"] / 1e-3 - 1)

    def test_few_warps_with_independent_work_run_at_the_rate_of_their_pipe(self):
        product = {"instructions": 1e9, "fma_pipe_instructions": 1e9, "branches": 1e6}
        row = self.kernel(counted(blocks=100, registers=250, **product))
        self.assertEqual((row["limit"], row["resident_warps"]), ("issue slots", 8))
        self.assertAlmostEqual(1e9 * row["predicted_s"] / row["issue slots"], 1, delta=0.05)

    def test_a_prediction_has_a_range_which_is_wide_outside_what_was_validated(self):
        options = "--machine", self.write("hopper.json", json.dumps(MACHINE | {"name": "A round H100"})), "--format", "json"
        (inside,) = json.loads(self.model(reading(), *options).stdout)["kernels"]
        outside = self.kernel(reading())
        self.assertEqual((inside["outside"], outside["outside"]), (None, "its GPU is no H100 or H200"))
        ends = [outside["least_s"], inside["least_s"], inside["predicted_s"], inside["most_s"], outside["most_s"]]
        self.assertEqual(ends, sorted(set(ends)))
        self.assertIn("For 1 row: its GPU is no", self.model(reading(), "--machine", self.machine()).stdout)
        self.assertIn("shorter than 5 us", self.kernel(counted(blocks=1))["outside"])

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
        def cycles(**misses):
            row = self.kernel(reading(warps=1, loads=1000, blocks=1, threads=32, branches=1001, **misses))
            self.assertEqual(row["limit"], "memory latency")
            return row["memory latency"] / 1000 / FITTED["GuessedWaits"]

        dram, l2, l1 = cycles(), cycles(dram_read_bytes=0), cycles(dram_read_bytes=0, l2_read_bytes=0)
        self.assertAlmostEqual(dram - l2, FITTED["LoadLatency"] * (600 - 200))
        self.assertAlmostEqual(l2 - l1, FITTED["LoadLatency"] * 200 - 30)

    def test_a_lone_warp_waits_for_each_instruction(self):
        def cycles(**counts):
            run = counted(blocks=1, threads=32, registers=8, instructions=9e4, **counts)
            return self.kernel(run)["instruction latency"]

        slow = cycles(fp64_pipe_instructions=2e4, special_pipe_instructions=1e4)
        self.assertAlmostEqual(slow - cycles(), FITTED["ChainLatency"] * (2e4 * (8 - 3) + 1e4 * (18 - 3)))
        self.assertAlmostEqual(cycles(barrier_pipe_instructions=30, constant_loads=20) - cycles(), 10 * 40)

    def test_a_last_wave_of_one_block_costs_a_whole_one(self):
        latencies = [self.kernel(counted(blocks=blocks))["instruction latency"] for blocks in (1, 800, 801, 1600)]
        self.assertEqual([cycles / latencies[0] for cycles in latencies], [1, 1, 2, 2])

    def test_the_busiest_scheduler_sets_the_pace(self):
        run = counted(instructions=4e8, fma_pipe_instructions=4e8, busiest_scheduler_instructions=3e6)
        self.expect(self.kernel(run), "issue slots", FITTED["PipeCost"] * 3e6)

    def test_occupancy_follows_each_resource(self):
        for shape, warps, limit in (
            ({}, 64, "nothing"),
            ({"threads": 32}, 32, "block size"),
            ({"threads": 96}, 63, "nothing"),
            ({"threads": 1024, "registers": 33}, 32, "registers"),
            ({"registers": 128}, 16, "registers"),
            ({"threads": 32, "registers": 88}, 20, "registers"),
            ({"shared": 24576}, 32, "shared memory"),
            ({"shared": 24577}, 24, "shared memory"),
            ({"blocks": 150}, 16, "grid"),
            ({"blocks": 100, "registers": 128}, 8, "grid"),
        ):
            with self.subTest(shape):
                row = self.kernel(counted(**shape))
                self.assertEqual((row["resident_warps"], row["occupancy_limit"]), (warps, limit))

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
        plain = self.write("plain.json", one_kernel(blocks=80_000, registers=16, calls=4, time=1200).text())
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
            text, rf"With the change\n.*\n +{row['predicted_s'] / row['changed_s']:.2f} .* DRAM +64 +80000 +k\n"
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
            ({"version": 3}, "its version is 3"),
            ({"version": 2}, "it lacks l2_bytes"),
            ({"clock_ghz": 0}, "clock_ghz must be"),
            ({"name": 5}, "name must be text"),
            ({"clock": 1}, "did you mean clock_ghz"),
        ):
            file = self.write("m", json.dumps(MACHINE | changes))
            self.assertIn(cause, self.model(reading(), "--machine", file, status=1).stderr)

    def test_a_run_without_the_counts_gets_the_command(self):
        self.assertIn("--metrics model", self.model(one_kernel(), status=1).stderr)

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
