"""Generated programs do the same watched as bare, and every call that they count is in the trace.

CONTRACT_SEED and CONTRACT_PROGRAMS choose other programs, and more of them.
"""

import os
import re
import resource
import struct
import unittest
from collections import Counter

from harness import PROGRAMS, SANITIZE, Case, main, needs_clang
from made_programs import COUNTED, PLUGIN, Writer

SEED = int(os.environ.get("CONTRACT_SEED", "0"))
PROGRAMS_OF_A_BUILD = int(os.environ.get("CONTRACT_PROGRAMS", "30"))


def without_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@unittest.skipIf(SANITIZE, "the sanitizers change how programs end")
class Contract(Case):
    def build(self, name, compile_with, link_with):
        self.call(*compile_with, "-std=c++17", f"-I{PROGRAMS}", "-c", "programs.cpp")
        self.call(*link_with, "programs.o", "-pthread", "-ldl", "-o", name)
        self.call(*compile_with, "-shared", "-fPIC", "plugin.cpp", "-o", f"{name}.so")

    def run_stage(self, name, stage, launcher=(), **variables):
        counts = self.write("counts", bytes(4096))
        result = self.call(
            *launcher,
            self.folder / name,
            stage,
            status=None,
            prepare=without_core,
            COUNTS=counts,
            PLUGIN=self.folder / f"{name}.so",
            GPUPROF_OUTPUT=self.folder / f"run{stage}",
            **variables,
        )
        errors = [line for line in result.stderr.splitlines() if not line.startswith("gpuprof: ")]
        counted = Counter(dict(enumerate(struct.unpack_from(f"{COUNTED}Q", counts.read_bytes()))))
        return (result.returncode, result.stdout, errors), +counted

    def recorded_calls(self, stage):
        run = self.folder / f"run{stage}"
        self.assertEqual(list(self.folder.glob(f"run{stage}.*")), [])
        self.call("gpuprof", "merge", run)
        self.call("gpuprof", "check", run)
        events = self.call("otf2-print", run / "traces.otf2").stdout
        definitions = self.call("otf2-print", "-G", run / "traces.otf2").stdout
        sampled = re.findall(r"(?m)^REGION +(\d+) .*Paradigm: SAMPLING", definitions)
        entered = re.findall(r'(?m)^ENTER .*Region: "counted_(\d)" <(\d+)>', events)
        return Counter(int(number) for number, region in entered if region not in sampled)

    def check_programs(self, seed, compiler, links=True, stacks="off"):
        writer = Writer(4 * SEED + seed)
        stages = [writer.stage(2, is_first=True) for _ in range(PROGRAMS_OF_A_BUILD)]
        self.write("programs.cpp", writer.source())
        self.write("plugin.cpp", PLUGIN)
        self.build("bare", compiler, compiler)
        self.build("watched", ["gpucc", *compiler], ["gpucc", *compiler] if links else compiler)
        for stage in stages:
            with self.subTest(program=writer.stages[stage]):
                bare, _ = self.run_stage("bare", stage)
                watched, counted = self.run_stage("watched", stage, GPUPROF_STACKS=stacks)
                self.assertNotIn("failed", bare[1])
                self.assertEqual(watched, bare)
                self.assertEqual(self.recorded_calls(stage), counted)

    def test_gcc(self):
        self.check_programs(0, ["g++", "-O2"])

    def test_gcc_unoptimised(self):
        self.check_programs(1, ["g++", "-O0"])

    def test_objects_that_a_bare_compiler_links(self):
        self.check_programs(2, ["g++", "-O1"], links=False)

    def test_sampled_beside_hooks(self):
        self.check_programs(4, ["g++", "-O2"], stacks="10kHz")

    def test_sampled_without_hooks(self):
        writer = Writer(4 * SEED + 5)
        stages = [writer.stage(2, is_first=True) for _ in range(PROGRAMS_OF_A_BUILD)]
        self.write("programs.cpp", writer.source())
        self.write("plugin.cpp", PLUGIN)
        self.build("bare", ["g++", "-O2"], ["g++"])
        for stage in stages:
            with self.subTest(program=writer.stages[stage]):
                bare, _ = self.run_stage("bare", stage)
                watched, _ = self.run_stage("bare", stage, ["gpuprof", "run"], GPUPROF_STACKS="10kHz")
                self.assertEqual(watched, bare)
                self.assertEqual(self.recorded_calls(stage), Counter())

    @needs_clang
    def test_clang(self):
        self.check_programs(3, ["clang++", "-O1"])


main()
