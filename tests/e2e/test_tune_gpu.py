"""gpuprof tune on the planted kernels of tests/programs/tuned.cu."""

import functools
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PROGRAMS, environment, has_gpu, main

SOURCE = PROGRAMS / "tuned.cu"
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
TRAPS = ["narrow", "assumes", "aliased", "apart", "structure", "divides", "prints", "to_host", "sums"]


def call(*words, **variables):
    result = subprocess.run(
        [str(word) for word in words],
        cwd=FOLDER,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@functools.cache
def program(name="plain", *options):
    result = call("gpucc", *options, "nvcc", "-O2", "-std=c++17", "-arch=native", SOURCE, "-o", name)
    assert "gpucc" not in result.stderr, result.stderr
    return FOLDER / name


def output_of(built, *arguments):
    return call(built, *arguments, GPUPROF_MODE="off").stdout


def kernels_in(file):
    return {
        kernel["name"].split("(")[0]: kernel for kernel in json.loads((FOLDER / file).read_text())["kernels"]
    }


@functools.cache
def tuned_traps():
    return call(
        "gpuprof", "tune", "--kernels", "*", "--budget", "15", "-o", "traps.json", "--", program(), 8, *TRAPS
    )


@unittest.skipUnless(has_gpu(), "there is no GPU")
class Tuning(unittest.TestCase):
    def variant_of(self, name):
        tuned_traps()
        winner = kernels_in("traps.json")[name]["winner"]
        return winner and winner["variant"]

    def test_the_program_gives_its_usual_output(self):
        self.assertIn(output_of(program(), 8, *TRAPS), tuned_traps().stdout)
        self.assertNotIn("With the winners", tuned_traps().stdout)
        self.assertRegex(tuned_traps().stdout, "The whole program takes")

    def test_a_kernel_that_works_in_place_with_variables_gets_larger_blocks(self):
        x, y, _ = self.variant_of("narrow")["block"]
        self.assertGreaterEqual(x * y, 32)
        self.assertGreater(kernels_in("traps.json")["narrow"]["low"], 2)
        self.assertRegex(
            tuned_traps().stdout,
            r"narrow.*tuned\.cu:\d+\n +Launch it with blocks of .* instead of dim3\(2, 2\)",
        )

    def test_code_that_assumes_its_block_keeps_it(self):
        self.assertEqual((self.variant_of("assumes_its_block") or {"block": [32, 1, 1]})["block"], [32, 1, 1])
        self.assertIsNotNone(self.variant_of("in_structure"))

    def test_no_pointer_that_may_be_written_through_is_read_only(self):
        for name in ("aliased", "in_structure"):
            self.assertEqual((self.variant_of(name) or {"read_only": []})["read_only"], [], name)

    def test_an_argument_that_changes_late_is_no_constant(self):
        constants = self.variant_of("divides")["constants"]
        self.assertEqual([(each["slot"]["parameter"], each["bits"]) for each in constants], [(1, 8)])
        self.assertIn("fixed = 8", tuned_traps().stdout)

    def test_kernels_that_cannot_be_replayed_are_named_with_the_reason(self):
        tuned_traps()
        kernels = kernels_in("traps.json")
        self.assertIn("prints", kernels["prints"]["reason"])
        self.assertIn("host's memory", kernels["to_host"]["reason"])
        self.assertGreater(kernels["sums"]["tries"], 0)

    def test_built_in_winners_run_only_where_their_assumptions_hold(self):
        tuned_traps()
        built = program("built", f"--gpucc-tuning={FOLDER / 'traps.json'}")
        for divisor in (8, 5):
            self.assertEqual(output_of(built, divisor, *TRAPS), output_of(program(), divisor, *TRAPS))
        call(built, 8, "narrow", GPUPROF_OUTPUT="trace")
        (row,) = json.loads(
            call("gpuprof", "report", "trace", "--table", "kernels", "--format", "json").stdout
        )["kernels"]
        self.assertRegex(row["name"], r"^narrow\(")
        x, y, _ = self.variant_of("narrow")["block"]
        self.assertEqual((row["calls"], row["max_threads"]), (12, x * y))

    def test_a_variant_that_faults_or_overruns_costs_only_itself(self):
        for scene, verdict in (("faults", "runtime"), ("overruns", "timeout")):
            options = "--kernels", "fragile", "--tolerance", "1e-4", "--budget", "1", "--t4", "tries.json"
            result = call("gpuprof", "tune", *options, "-o", "fragile.json", "--", program(), 8, scene)
            self.assertIn(output_of(program(), 8, scene), result.stdout)
            tries = json.loads((FOLDER / "tries.json").read_text())["results"]
            for each in tries:
                self.assertEqual(
                    each["invalidity"], verdict if each["configuration"]["fast_maths"] else "correct"
                )
            self.assertEqual({each["invalidity"] for each in tries}, {"correct", verdict})


main()
