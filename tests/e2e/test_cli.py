"""The gpuprof command: usage, doctor and events."""

import re
import unittest

from harness import Case, has_gpu, main, on_replay


class Usage(Case):
    def test_wrong_usage_has_status_2(self):
        for words in (
            [],
            ["report"],
            ["report", "a", "b"],
            ["report", "a", "--format", "pdf"],
            ["check", "--fast", "a"],
        ):
            with self.subTest(words):
                result = self.call("gpuprof", *words, status=2)
                self.assertEqual((result.stdout, bool(result.stderr)), ("", True))
        self.assertIn("did you mean report?", self.call("gpuprof", "reprot", status=2).stderr)

    def test_help_and_version(self):
        self.assertRegex(self.call("gpuprof", "--help").stdout, r"(?s)report.*check.*merge.*doctor")
        self.assertIn("--output", self.call("gpuprof", "report", "--help").stdout)
        self.assertRegex(self.call("gpuprof", "--version").stdout, r"^gpuprof \d+\.\d+\.\d+\n$")

    def test_habits_from_other_commands(self):
        self.assertEqual(self.call("gpuprof", "help").stdout, self.call("gpuprof", "--help").stdout)
        self.assertIn("--depth", self.call("gpuprof", "help", "report").stdout)
        script = "sh", "-c", "echo $GPUPROF_QUIET $GPUPROF_THROTTLE"
        for run, flags in enumerate((["--throttle", "off", "--quiet"], ["--quiet", "--throttle=off", "--"])):
            self.assertEqual(
                self.call("gpuprof", "run", "-o", f"run{run}", *flags, *script).stdout, "1 off\n"
            )
        self.assertIn("too many runs", self.call("gpuprof", "report", "run0", "run1", status=2).stderr)
        self.assertIn("advise after --", self.call("gpuprof", "advise", "/bin/sh", status=1).stderr)
        self.assertIn("has no rows", self.call("gpuprof", "report", "run0", "--table", "kernels").stdout)

    def test_what_is_not_a_trace_is_named(self):
        self.write("folder/notes.txt", "text")
        self.write("junk.otf2", "text")
        for command in ("report", "check", "merge"):
            for path in ("absent", "folder", "folder/notes.txt", "junk.otf2"):
                with self.subTest(command=command, path=path):
                    self.assertRegex(
                        self.call("gpuprof", command, path, status=1).stderr, rf"\Agpuprof: .*{path}.*\n\Z"
                    )


class Doctor(Case):
    @unittest.skipIf(has_gpu(), "there is a GPU")
    def test_no_driver(self):
        self.assertRegex(
            self.call("gpuprof", "doctor", status=1).stdout,
            r"FAILED +driver: .*\n +Remedy: .*\nok +CUPTI.*\nnot tried +counters",
        )

    def test_all_is_well(self):
        self.assertRegex(
            self.call("gpuprof", "doctor", REPLAY_DEVICES=2, **on_replay()).stdout, r"ok +counters of GPU 1"
        )

    def test_each_fault_has_its_remedy(self):
        for variables, pattern in (
            ({"GPUPROF_CUPTI": "/no/libcupti.so"}, r"FAILED +CUPTI: .*\n +Remedy: Install"),
            ({"REPLAY_DEVICES": 0}, r"FAILED +GPUs: .*\n +Remedy: .*CUDA_VISIBLE_DEVICES"),
            (
                {"REPLAY_FAIL": "cuptiRangeProfilerStart=35"},
                r"FAILED +counters .*\n +Remedy: .*NVreg_Restrict",
            ),
            (
                {"REPLAY_FAIL": "cuptiRangeProfilerStart=26"},
                r"FAILED +counters .*\n +Remedy: .*other profiler",
            ),
        ):
            with self.subTest(variables):
                self.assertRegex(
                    self.call("gpuprof", "doctor", status=1, **on_replay() | variables).stdout, pattern
                )

    def test_a_cupti_that_would_crash_without_a_driver_is_not_called(self):
        if has_gpu():
            self.skipTest("there is a driver")
        self.write("new.c", "void cuptiProfilerHostGetSinglePassSets(void) {}\n")
        self.call("gcc", "-shared", "new.c", "-o", "new.so")
        result = self.call("gpuprof", "doctor", status=1, GPUPROF_CUPTI=self.folder / "new.so")
        self.assertRegex(
            result.stdout,
            "new.so is too new to work without a driver\n +Remedy: Run on .* driver, or .* 13.0",
        )
        self.assertNotIn("Install", result.stdout)


class Events(Case):
    def events(self, *words, status=0):
        return self.call("gpuprof", "events", "--chip", "GH100", *words, status=status)

    def test_metrics_are_named_as_the_loaded_cupti_wants(self):
        words = "gpuprof", "events", "--chip", "GH100", "dram__bytes_read"
        self.assertIn("DRAM [byte]; :stat=sum|", self.call(*words, REPLAY_CUPTI_12=1, **on_replay()).stdout)

    def test_names_and_descriptions_are_searched_and_passes_shown(self):
        self.assertRegex(
            self.events("dram__bytes_r*d").stdout,
            r" 1  cuda:::dram__bytes_read\n.*DRAM \[byte\]; :stat=sum\|",
        )
        self.assertIn("cuda:::bank_conflicts\n", self.events("SHARED memory", "conflicts").stdout)
        self.assertRegex(self.events("cuda:::sm__throughput").stdout, r" [2-9]  cuda:::sm__throughput\n")
        self.assertRegex(self.events("kernel_launches").stdout, r" 0  cuda:::kernel_launches\n")
        self.assertIn("[byte/second]", self.events("dram__bytes.per_second:stat=sum").stdout)
        self.assertIn("no event of GH100 matches", self.events("zebra", status=1).stderr)

    def test_sampled_and_absent_events(self):
        self.assertIn("cuda:::dram_read_bytes:mode=sampled", self.events("--sampled", "dram_read").stdout)
        self.assertIn(
            "absent  cuda:::tensor_ops_bf16", self.call("gpuprof", "events", "--chip", "tu102", "bf16").stdout
        )
        self.assertRegex(
            self.call("gpuprof", "events", "--chip", "H100", status=1).stderr, "no chip H100.*GH100"
        )

    def test_it_works_with_no_chip_named(self):
        self.assertIn("cuda:::flops_fp64", self.call("gpuprof", "events", "flops").stdout)

    def test_a_wish_list_is_split(self):
        # A sass event shares a pass with no hardware event, so two sets are the fewest.
        wishes = "flops_fp32, dram_read_bytes,cuda:::flops_fp64,\r\n instructions ,sm__throughput,power,"
        lines = self.events(wishes).stdout.splitlines()
        self.assertEqual(lines[0], "2 sets of one pass on GH100")
        sets = [set(re.findall(r"cuda:::(\w+)", line)) - {"power"} for line in lines[1:]]
        self.assertEqual(
            sets, [{"flops_fp32", "flops_fp64"}, {"dram_read_bytes", "instructions"}, {"sm__throughput"}]
        )
        self.assertIn("GPUPROF_REPLAY=1", lines[3])
        self.assertIn("did you mean flops_fp32?", self.events("flop_fp32,power", status=1).stderr)
        self.assertIn("256 events at most", self.events("power," * 257, status=1).stderr)


main()
