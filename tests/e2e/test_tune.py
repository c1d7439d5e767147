"""gpuprof tune on the user's own parameters, and gpucc with its file. None of it needs a GPU."""

import json
import os
import signal
import subprocess
import time

from harness import Case, environment, main
from made_profiles import one_kernel

# Only A=4 with B=2 is fast and right. A=8 is fast and wrong, A=3 does not compile, and A=5 crashes.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef A
#define A 1
#define B 1
#endif
#if A == 3
#error three will not do
#endif
int main(void) {
  if (A == 5) abort();
  usleep(A == 8 || (A == 4 && B == 2) ? 0 : 250000);
  printf("sum %d after %d ms with A = %d\n", A == 8 ? 41 : 42, 10 * A, A);
}
"""
MAKEFILE = "app: app.c\n\tgpucc --gpucc-functions=none gcc app.c -o app\n"
KERNEL = "__global__ void scale(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }\n"


def made_tuning(**fields):
    variant = {"block": [256, 1, 1], "constants": [], "read_only": [], "written": [], "indexes": []}
    variant |= {"min_blocks": 0, "max_registers": 0, "carve_out": -1, "has_fast_maths": False}
    winner = {"symbol": "_Z5scalePf", "code": "0", "target": 90, "gpu": "", "parameter_bytes": [8]}
    kernel = dict.fromkeys(
        ("speedup", "low", "high", "before", "after", "line", "launches", "total_s", "share", "tries"), 1
    )
    kernel |= {"name": "scale(float*)", "file": "", "reason": "", "changes": []}
    kernel |= fields
    kernel["winner"] = winner | {"block": [32, 1, 1], "variant": variant}
    tuning = {
        "format": "gpuprof tune",
        "version": 1,
        "gpu": "",
        "kernels": [kernel],
        "parameters": {},
        "notes": [],
    }
    return tuning | {"objective": "time", "objective_gain": None, "program": None}


class Tuning(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "app.c").write_text(SOURCE)
        (self.folder / "Makefile").write_text(MAKEFILE)

    def tune(self, *options, status=0):
        return self.call(
            "gpuprof", "tune", *options, "--", "./app", status=status, MAKEFLAGS=" -- AS_UNDER=make"
        )

    def tries(self):
        results = json.loads((self.folder / "t4.json").read_text())["results"]
        return {tuple(each["configuration"].values()): each["invalidity"] for each in results}

    def test_the_fastest_configuration_that_is_right_wins_and_can_be_built_in(self):
        options = (
            "--param",
            "A=3,4,5,8",
            "--param",
            "B=1, 2",
            "--constraint",
            "A == 4 || B < 2",
            "--build",
            "make",
        )
        result = self.tune(*options, "--t4", "t4.json", "-j", "2")
        self.assertIn("sum 42 after 10 ms", result.stdout)
        self.assertIn("The best configuration is A=4 B=2.", result.stdout)
        self.assertIn("three will not do", result.stderr)
        expected = {
            (3, 1): "compile",
            (4, 1): "correct",
            (4, 2): "correct",
            (5, 1): "runtime",
            (8, 1): "correctness",
        }
        self.assertEqual(self.tries(), expected)
        self.assertEqual(
            sorted(os.listdir(self.folder)), ["Makefile", "app.c", "gpuprof-tuning.json", "t4.json"]
        )
        file = self.folder / "gpuprof-tuning.json"
        file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b" \r\n\r\n"))
        self.call("gpucc", "--gpucc-tuning=gpuprof-tuning.json", "gcc", "app.c", "-o", "app")
        self.assertIn("A = 4", self.call("./app", GPUPROF_MODE="off").stdout)

    def test_a_check_takes_the_place_of_the_output_and_builds_here_end_with_the_original(self):
        options = (
            "--param",
            "A=4,8",
            "--build",
            "gcc app.c -o app $(test -z $A || echo -DA={A} -DB=1)",
            "-j",
            "1",
        )
        result = self.tune(*options, "--check", "! grep -q 'A = 4'", "--format", "json")
        self.assertEqual(json.loads(result.stdout)["parameters"], {"A": "8"})
        self.assertIn("A = 1", self.call("./app").stdout)

    def test_builds_of_the_same_code_run_once(self):
        (self.folder / "app.c").write_text("int main(void) { return 0; }\n")
        result = self.tune("--param", "UNUSED=1,2,3,4", "--build", "make", "-j", "1", "--t4", "t4.json")
        self.assertIn("All builds gave the same code", result.stdout)
        results = json.loads((self.folder / "t4.json").read_text())["results"]
        self.assertEqual(len({tuple(each["times"]["runtimes"]) for each in results}), 1)

    def test_a_killed_search_goes_on(self):
        options = ["--param", "A=2,4,6,7", "--param", "B=2", "--build", "make", "-j", "1", "--t4", "t4.json"]
        command = ["gpuprof", "tune", *options, "--", "./app"]
        with subprocess.Popen(
            command, cwd=self.folder, env=environment(), stderr=subprocess.PIPE, text=True
        ) as first:
            next(line for line in first.stderr if "try 2," in line)
            first.send_signal(signal.SIGKILL)
        time.sleep(0.3)
        result = self.tune(*options)
        self.assertRegex(result.stderr, "of which [23] were tried before")
        self.assertNotIn("try 1,", result.stderr)
        self.assertEqual(len(self.tries()), 4)

    def test_wrong_options_are_named(self):
        many = [word for name in "ABCDEFG" for word in ("--param", f"{name}=1,2,3,4,5,6,7,8,9")]
        for options, said in (
            (["--param", "A=1"], "--param needs --build"),
            (["--build", "make"], "--build goes with --param"),
            (["--param", "A=$(id)", "--build", "make"], "--param takes a macro's name"),
            (["--param", "A=1", "--constraint", "C > 1", "--build", "make"], "C is no parameter"),
            (["--param", "A=1", "--constraint", "A > 1", "--build", "make"], "no configuration meets"),
            (["--param", "A=1", "--constraint", "(" * 99, "--build", "make"], "nested more than 64"),
            ([*many, "--build", "make"], "more than 2000000 combinations"),
            (["--budget", "soon"], "--budget takes a number"),
        ):
            self.assertIn(said, self.tune(*options, status=2).stderr)

    def test_a_program_that_cannot_be_tuned_is_an_error_that_leaves_nothing(self):
        self.assertIn("status 127", self.tune(status=1).stderr)
        self.call("gcc", "app.c", "-o", "app")
        self.assertIn("ran no kernel", self.tune(status=1).stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["Makefile", "app", "app.c"])

    def test_gpucc_ignores_a_stale_winner_and_refuses_a_damaged_file(self):
        tuning = made_tuning()
        (self.folder / "k.cu").write_text(KERNEL)

        def build(text, status):
            (self.folder / "t.json").write_text(text)
            return self.call(
                "gpucc", "--gpucc-tuning=t.json", "nvcc", "-arch=sm_90", "-ptx", "k.cu", status=status
            ).stderr

        self.assertIn(
            "the tuning of scale(float*) is stale, and is ignored: its code has changed",
            build(json.dumps(tuning), 0),
        )
        self.assertNotIn("_tuned_", (self.folder / "k.ptx").read_text())
        self.assertIn("its version is 2", build(json.dumps(tuning | {"version": 2}), 1))
        self.assertIn("nested more than 16", build("[" * 100000, 1))
        tuning["kernels"][0]["winner"]["variant"]["read_only"] = [{"parameter": 1, "offset": 0, "bytes": 8}]
        self.assertIn("an argument that its kernel does not have", build(json.dumps(tuning), 1))


class Adviser(Case):
    def test_it_shows_a_measured_gain_that_still_holds_and_otherwise_points_to_tune(self):
        self.write("run.json", one_kernel(name="scale(float*)", calls=10, time=50_000).text())
        pointer, measured = "gpuprof tune -- COMMAND", "gain of 2.50 times (2.40 to 2.60). Use blocks of 256."
        gain = {"speedup": 2.5, "low": 2.4, "high": 2.6, "changes": ["Use blocks of 256."], "launches": 10}
        for tuning, expected in (
            (None, pointer),
            (made_tuning(total_s=0.05, **gain), measured),
            (made_tuning(total_s=0.125, **gain), pointer),
            (made_tuning(total_s=0.05, **gain) | {"gpu": "another"}, pointer),
            ("damaged", pointer),
        ):
            if tuning:
                self.write("gpuprof-tuning.json", json.dumps(tuning))
            said = self.call("gpuprof", "advise", "run.json").stdout
            self.assertEqual([each for each in (pointer, measured) if each in said], [expected])
        self.call("gpuprof", "advise", "run.json", "--tuning", "gpuprof-tuning.json", status=1)


main()
