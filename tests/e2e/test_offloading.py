"""OpenACC on the host, and the spools that an H200 left of tests/programs/models and of BabelStream.

The programs are not with those spools, so their constructs have addresses in place of lines.
"""

import unittest
from collections import Counter

import otf2
from harness import SANITIZE, SOURCE, main
from model_cases import KERNEL, MODELS, ModelCase, constructs_of, plain
from nccl_cases import NcclCase
from traces import line_of


@unittest.skipIf(SANITIZE, "libgomp is not built for the sanitizers")
class OnHost(ModelCase):
    def test_openacc_with_and_without_gpucc(self):
        source = MODELS / "openacc.c"
        build = ("gcc", "-O2", "-g", "-fopenacc", "-foffload=disable", source, "-o", "app")
        for wrapper, launcher in ((["gpucc"], []), ([], ["gpuprof", "run", "--"])):
            self.call(*wrapper, *build)
            trace = self.record(*launcher, "./app")
            expected = {"data": 1, "compute": 3, "wait": 1, "update": 1, "end data": 1}
            self.assertEqual(
                constructs_of(trace), {f"OpenACC {name}": count for name, count in expected.items()}
            )
            self.assertEqual(self.result.stdout, "6\n")
            visit = trace.named(f"advance [OpenACC compute, line {line_of(source, 'acc parallel')[1]}]")[0]
            self.assertEqual((visit.region.paradigm, visit.path[-2]), (otf2.Paradigm.OPENACC, "advance"))


class Recorded(NcclCase):
    def merged(self, name):
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / "programming_models.tar.xz", name)
        self.output = self.folder / name
        self.call("gpuprof", "merge", self.output)
        return self.sound_trace(self.output)

    def work_by_construct(self):
        """The calls and bytes of GPU work, by the innermost construct above it and its own name."""
        work = {}
        for row in self.table("paths"):
            *above, name = map(plain, row["path"].split(" => "))
            constructs = [each for each in above if each.startswith("Open")]
            if row["on_gpu"] and constructs:
                calls, size = work.get((constructs[-1], name), (0, 0))
                work[constructs[-1], name] = (calls + row["calls"], size + row["bytes"])
        return work

    def test_openacc(self):
        self.merged("openacc")
        work = self.work_by_construct()
        self.assertEqual(work["OpenACC compute", "OpenACC compute"], (3, 0))
        self.assertEqual(work["OpenACC data", "copy host to device"], (1, 8 << 20))
        self.assertEqual(work["OpenACC update", "copy device to host"], (1, 8 << 20))

    def test_target_regions(self):
        for name, launches, size in (("gcc_target", 1, 512), ("clang_target", 3, 8 << 20)):
            self.merged(name)
            work = self.work_by_construct()
            self.assertEqual(work["OpenMP target", "OpenMP target"], (launches, 0))
            self.assertEqual(work["OpenMP target update", "copy device to host"], (1, size))

    def test_kokkos_kernels_have_their_labels_and_no_fence_between_them(self):
        trace = self.merged("kokkos")
        kernels = Counter(kernel.name for kernel in trace.kernels)
        self.assertEqual((kernels[KERNEL], kernels["sum"]), (3, 1))
        first, _, last = (visit for visit in trace.host_visits if visit.name == KERNEL)
        between = [visit.name for visit in trace.host_visits if first.start < visit.start < last.end]
        self.assertEqual(between.count("cudaLaunchKernel"), 3)
        self.assertEqual([name for name in between if "Synchronize" in name], [])

    def test_a_lambda_without_a_label_has_its_functions_name(self):
        kernels = Counter(kernel.name for kernel in self.merged("babelstream").kernels)
        names = [
            f"KokkosStream<double>::{name} [lambda 1]" for name in ("copy", "mul", "add", "triad", "dot")
        ]
        self.assertEqual([kernels[name] for name in names], [10] * 5)

    def test_nccl_is_matched_across_ranks_and_gets_no_advice_on_its_kernels(self):
        self.assert_two_ranks(self.merged("nccl"))
        self.assertRegex(
            self.call("gpuprof", "report", self.output).stdout, r"Ranks wait for each other for \d"
        )
        rules = {finding["rule"] for finding in self.findings() if "ncclDevKernel" in str(finding)}
        self.assertLessEqual(rules, {"costly-communication", "load-imbalance", "ranks-in-turn", "shared-gpu"})


if __name__ == "__main__":
    main()
