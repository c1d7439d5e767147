"""`gpuprof advise -- COMMAND` on the recording of a GPU, and the machine code that nvcc makes, read without one."""

import json
import struct
import subprocess

from harness import BINDIR, BUILT, NVCC, Case, main, on_replay
from made_profiles import one_kernel

NOT_PERMITTED = 35
PROGRAM = BUILT / "plain_steps_replay"
INLINED = """#include <curand_kernel.h>
__device__ unsigned draw(curandState* state) {
  return curand(state);
}
__device__ curandState states[256];
__device__ unsigned values[256];
__global__ void fma_kernel() { values[threadIdx.x] = draw(states + threadIdx.x); }
"""
# A type, an expression of x and y, and its kind and routine.
EXPRESSIONS = [
    ("float", "x / y", "costly maths", "division of floats"),
    ("float", "sqrtf(x)", "costly maths", "sqrtf"),
    ("float", "expf(x)", "costly maths", "expf"),
    ("float", "logf(x)", "costly maths", "logf"),
    ("float", "powf(x, y)", "costly maths", "powf"),
    ("float", "sinf(x)", "costly maths", "sinf or cosf"),
    ("float", "tanhf(x)", "costly maths", "tanhf"),
    ("double", "x / y", "costly maths", "division of doubles"),
    ("double", "sqrt(x)", "costly maths", "sqrt"),
    ("double", "exp(x)", "costly maths", "exp"),
    ("double", "log(x)", "costly maths", "log"),
    ("double", "cos(x)", "costly maths", "sin or cos"),
    ("int", "x / y", "integer division", "division of integers"),
    ("unsigned", "x % y", "integer division", "division of integers"),
    ("int", "x / 7 + y", "other integer work", None),
    ("float", "x * y + 152.0f", "floating-point arithmetic", None),
    ("float", "static_cast<int>(x) + y", "conversions", None),
]
ALIASED = "__global__ void again(float* a, float* b) { a[0] += b[threadIdx.x]; a[1] += b[threadIdx.x]; }"


def sections_of(cubin):
    (first,), (count, names) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HH", cubin, 0x3C)
    headers = [struct.unpack_from("<I20xQQ", cubin, first + 64 * i) for i in range(count)]
    text = cubin[headers[names][1] :]
    return {text[name:].split(b"\0", 1)[0].decode(): cubin[start : start + size] for name, start, size in headers}


class MachineCode(Case):
    def mixes(self, source, architecture):
        """By kernel, its rows of `instructions` if each ran once, up to the first exit that no predicate guards."""
        self.call(NVCC, "-cubin", f"-arch=sm_{architecture}", self.write("k.cu", source), "-o", "k.cubin")
        run, instructions = one_kernel(), []
        for name, code in sections_of((self.folder / "k.cubin").read_bytes()).items():
            if not name.startswith(".text."):
                continue
            run.kernel(run.paths[-1]["parent"], name.removeprefix(".text.")).line(1, executions=1)
            for offset, (low, high) in enumerate(struct.iter_unpack("<QQ", code)):
                bits = {"architecture": architecture, "offset": 16 * offset, "low": low, "high": high}
                instructions.append({"line": len(run.lines) - 1, "code": bits, "executions": 1})
                if low & 0xFFFF == 0x794D:
                    break
        file = self.write("run.json", json.dumps(json.loads(run.text()) | {"instructions": instructions}))
        mixes = {}
        for row in json.loads(self.call("gpuprof", "advise", file, "--format", "json").stdout)["instructions"]:
            mixes.setdefault(row["kernel"], {"kind": {}, "routine": {}, "line": {}})[row["by"]][row["name"]] = row["share"]
        return mixes

    def test_costly_routines_and_kinds_are_known_on_each_architecture(self):
        source = "\n".join(
            f'extern "C" __global__ void k{i}({kind}* p) {{ {kind} x = p[0], y = p[threadIdx.x]; p[1] = {expression}; }}'
            for i, (kind, expression, _, _) in enumerate(EXPRESSIONS)
        )
        for architecture in 75, 80, 90:
            mixes = self.mixes(source.replace(" x = p[0], y", " x = p[0]; [[maybe_unused]] auto y"), architecture)
            for i, (_, expression, kind, routine) in enumerate(EXPRESSIONS):
                with self.subTest(architecture=architecture, expression=expression):
                    self.assertIn(kind, mixes[f"k{i}"]["kind"])
                    self.assertEqual(list(mixes[f"k{i}"]["routine"]), [routine] if routine else [])

    def test_a_load_that_a_store_makes_the_compiler_repeat_is_redundant(self):
        for architecture in 75, 80, 90:
            for source, is_found in (ALIASED, True), (ALIASED.replace("float*", "float* __restrict__"), False):
                (mix,) = self.mixes(source, architecture).values()
                self.assertEqual("accesses that a register would save" in mix["kind"], is_found, architecture)


class OwnRuns(Case):
    def advise(self, *words, status=0, **variables):
        return self.call("gpuprof", "advise", *words, status=status, **on_replay() | variables)

    def counted_launches(self, run):
        rows = json.loads(self.call("gpuprof", "report", run, "--format", "json").stdout)["kernel_counters"]
        return {(row["launches"], row["launches_counted"]) for row in rows}

    def test_it_makes_the_three_runs_and_says_so(self):
        self.call(NVCC, "-cubin", "-lineinfo", self.write("kernel.cu", INLINED))
        variables = {"REPLAY_CUBIN": self.folder / "kernel.cubin", "GPUPROF_METRICS": "instructions"}
        result = self.advise("--format", "json", "--runs", "runs", "--", PROGRAM, "launch*9", **variables)
        self.assertRegex(result.stderr, "(?s)run 1: the times.*run 2 of 3: counters on 1 kernel.*run 3 of 3")
        self.assertEqual([self.counted_launches(f"runs/{run}") for run in ("plain", "counted")], [set(), {(9, 1)}])
        rows = json.loads(result.stdout)["instructions"]
        self.assertEqual([(row["name"], row["line"]) for row in rows if row["by"] == "routine"], [("curand", 3)])
        self.assertEqual({row["file"] for row in rows}, {str(self.folder / "kernel.cu")})
        self.assertIn("is not empty", self.advise("--runs", "runs", "--", PROGRAM, status=1).stderr)

    def test_a_kernel_that_patching_would_hold_up_for_minutes_is_only_sampled(self):
        result = self.advise("--runs", "runs", "--", PROGRAM, "launch", "wait", REPLAY_KERNEL_MS=300)
        self.assertEqual(sorted(path.name for path in (self.folder / "runs").iterdir() if path.is_dir()), ["counted-long", "plain", "samples"])
        self.assertIn("A smaller input would show more", result.stdout)
        self.assertNotIn("flops_fp32", self.call("gpuprof", "report", "runs/counted-long", "--all").stdout)

    def test_where_counters_are_refused_it_tries_the_probes(self):
        result = self.advise("--", PROGRAM, "launch*3", REPLAY_FAIL=f"cuptiProfilerInitialize={NOT_PERMITTED}")
        self.assertIn("own probes are tried", result.stderr)
        self.assertIn("--gpucc-probe=addresses needs no permission", result.stdout)
        self.assertEqual(len(list(self.folder.glob("gpuprof-advice-plain_steps_replay-*/probed"))), 1)

    def test_each_run_reads_the_same_input_and_its_output_stays_out_of_the_advice(self):
        script = self.write("job.sh", f'read -r steps; echo "read $steps"; {PROGRAM} "$steps"')
        with self.write("input", "launch*2\n").open() as steps:
            command = [BINDIR / "gpuprof", "advise", "--format", "json", "--runs", "runs", "--", "sh", script]
            result = subprocess.run(command, stdin=steps, capture_output=True, cwd=self.folder, env=on_replay() | {"PATH": "/usr/bin:/bin"}, check=True)
        self.assertEqual(json.loads(result.stdout)["format"], "gpuprof advice")
        self.assertIn("read launch*2", (self.folder / "runs" / "counted.out").read_text())

    def test_failures_and_wrong_usage(self):
        self.assertIn("ended with status 127", self.advise("--", "./nowhere", status=1).stderr)
        self.assertIn("ended by signal 9", self.advise("--runs", "a", "--", "sh", "-c", "kill -9 $$", status=1).stderr)
        self.assertIn("ended with status 3", self.advise("--runs", "b", "--", "sh", "-c", "exit 3").stdout)
        for words, cause in (
            ((), "either runs"),
            (("run", "--", "true"), "either runs"),
            (("run", "--runs", "x"), "give one after --"),
            (("--window", "1s:2s", "--", "true"), "must be a region"),
        ):
            self.assertIn(cause, self.advise(*words, status=2).stderr)


main()
