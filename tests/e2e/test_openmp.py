"""OpenMP with GCC's and LLVM's runtimes, and POSIX threads, on tests/programs/models/openmp.c.

A sleep lasts longer on a busy machine, so expected times come from the program's clock or from the trace as
python3-otf2 reads it.
"""

import unittest
from collections import Counter
from pathlib import Path

import otf2
from harness import SANITIZE, main, needs
from model_cases import MODELS, ModelCase, built, constructs_of, plain, seconds_in
from traces import line_of

SOURCE = MODELS / "openmp.c"
OWN_THREADS = """
#include <pthread.h>
#define LOOP for (volatile long i = 0; i < 200000000; ++i) continue
__attribute__((noinline)) void* halved(void* unused) { LOOP; return unused; }
__attribute__((noinline)) void whole(void) { LOOP; LOOP; }
int main(void) {
  pthread_t other;
  pthread_create(&other, 0, halved, 0), halved(0), pthread_join(other, 0);
  whole();
#pragma omp parallel num_threads(2)
  LOOP;
}
"""
BETWEEN_FORKS = """
#include <omp.h>
#define FUNCTION __attribute__((noinline)) void
#define LOOP for (volatile int i = 0; i < 20000; ++i) continue
omp_lock_t lock;
FUNCTION before_fork(void) { LOOP; }
FUNCTION before_release(void) { LOOP; __asm__("nop"); }
FUNCTION takes(void) { omp_set_lock(&lock); __asm__(""); }
FUNCTION forks(void) {
#pragma omp parallel num_threads(2)
  __asm__("");
}
int main(void) {
  omp_init_lock(&lock);
  for (int i = 0; i < 5000; ++i) forks(), before_fork();
  for (int i = 0; i < 5000; ++i) takes(), before_release(), omp_unset_lock(&lock);
}
"""
TASKS = """
#include <unistd.h>
int main(int count, char** words) {
#pragma omp parallel num_threads(2)
#pragma omp master
  {
    usleep(count > 1 ? 200000 : 0);
#pragma omp task
    usleep(count > 1 ? 20000 : 200000);
#pragma omp task
    usleep(20000);
  }
}
"""
STEPS = """
#include <math.h>
#include <stdlib.h>
volatile double sum;
void* volatile block;
#define FUNCTION __attribute__((noinline)) void
FUNCTION computes(void) {
  for (volatile int i = 0; i < 50000; ++i) continue;
}
FUNCTION meets(void) {
#pragma omp barrier
  __asm__("");
}
FUNCTION allocates(void) {
  for (int i = 0; i < 5000000; ++i) free(block = malloc(2000));
}
FUNCTION sums(void) {
  for (int i = 0; i < 10000000; ++i) sum += pow(1.0001, i % 1000) + exp(-i % 7);
}
int main(void) {
  allocates();
  sums();
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 500; ++i) computes(), meets();
}
"""


def compiled(*command):
    return built(*command, "-O2", "-g", "-fopenmp", SOURCE)


@unittest.skipIf(SANITIZE, "OpenMP's runtimes are not built for the sanitizers")
class Gcc(ModelCase):
    compiler: tuple[str, ...] = ("gcc", "-foffload=disable")

    def play(self, *scenes, **variables):
        program = compiled("gpucc", *self.compiler)
        return self.record(program, *scenes, OMP_WAIT_POLICY="passive", **variables)

    def test_a_planted_imbalance_is_measured_and_advised_on(self):
        self.play("uneven")
        (region,) = self.table("parallel_regions")
        self.assertEqual(region["name"], f"uneven [OpenMP parallel, line {line_of(SOURCE, '// uneven')[1]}]")
        self.assertEqual((region["forks"], region["threads"]), (4, 3))
        self.assertAlmostEqual(region["imbalance_s"] / float(self.result.stdout), 1, delta=0.05)
        self.assertAlmostEqual(self.waited("thread_barrier"), 3 * region["imbalance_s"], places=5)
        finding = self.findings()[0]
        self.assertEqual(finding["rule"], "thread-imbalance")
        self.assertAlmostEqual(finding["saved_s"] / region["imbalance_s"], 1, delta=0.1)

    def test_the_critical_path_and_whatif_follow_the_slowest_thread(self):
        trace = self.play("uneven")
        rounds = [
            sorted(trace.named("work")[i : i + 3], key=lambda visit: visit.end) for i in range(0, 12, 3)
        ]
        slowest = seconds_in(each[-1] for each in rounds)
        on_path = sum(row["critical_s"] for row in self.table("critical_path") if row["name"] == "work")
        self.assertAlmostEqual(on_path / slowest, 1, delta=0.02)
        self.assertAlmostEqual(self.saved_by("work=2") / slowest, 0.5, delta=0.05)

    def test_serial_code_is_measured_and_advised_on(self):
        trace = self.play("uneven", "alone")
        (use,) = self.table("openmp")
        self.assertGreaterEqual(use["serial_s"], seconds_in(trace.named("alone")) - 1e-6)
        shares = ("efficiency", "idle_share", "imbalance_share", "lock_share", "overhead_share")
        self.assertAlmostEqual(sum(use[name] for name in shares), 1, places=3)
        (finding,) = [
            each for each in self.findings() if each["rule"] == "serial-code" and "work" in str(each)
        ]
        self.assertAlmostEqual(finding["saved_s"] / seconds_in(trace.named("alone")), 2 / 3, delta=0.03)

    def assert_workers_under_callers(self):
        calls = Counter()
        for row in self.table("paths"):
            if row["name"] == "work":
                calls[tuple(map(plain, row["path"].split(" => ")[-4:]))] += row["calls"]
        expected = {("first_caller", "step", "OpenMP parallel", "work"): 2}
        self.assertEqual(calls, expected | {("second_caller", "step", "OpenMP parallel", "work"): 4})

    def test_workers_lie_under_the_path_that_forked_them(self):
        self.play("callers")
        self.assert_workers_under_callers()
        rows = [row for row in self.table("paths", "--window", "second_caller") if row["name"] == "work"]
        self.assertEqual({row["path"].split(" => ")[-4] for row in rows if row["calls"]}, {"second_caller"})
        self.output = self.folder / "profile"
        self.call(
            compiled("gpucc", *self.compiler), "callers", GPUPROF_MODE="profile", GPUPROF_OUTPUT=self.output
        )
        self.assert_workers_under_callers()

    def test_an_unmodified_program_has_its_samples_under_the_fork(self):
        self.record("gpuprof", "run", "--", compiled(*self.compiler), "uneven", OMP_WAIT_POLICY="passive")
        (region,) = self.table("parallel_regions")
        self.assertAlmostEqual(region["imbalance_s"] / float(self.result.stdout), 1, delta=0.05)
        paths = {tuple(map(plain, row["path"].split(" => "))) for row in self.table("paths")}
        self.assertEqual(
            {path[-3:] for path in paths if path[-1] == "work"}, {("uneven", "OpenMP parallel", "work")}
        )

    def test_sampled_barriers_and_serial_loops_have_their_true_functions(self):
        self.call(*self.compiler, "-O1", "-fopenmp", self.write("steps.c", STEPS), "-lm")
        self.record("gpuprof", "run", "--", "./a.out", OMP_WAIT_POLICY="passive")
        barriers = [row for row in self.table("paths") if plain(row["name"]) == "OpenMP barrier"]
        self.assertEqual(
            [(row["path"].split(" => ")[-2], row["calls"]) for row in barriers], [("meets", 1000)]
        )
        serial = {each["subject"] for each in self.findings() if each["rule"] == "serial-code"}
        self.assertIn("sums", serial)
        self.assertEqual(serial & {"malloc", "free", "pow", "exp"}, set())

    def test_a_function_that_other_threads_share_is_no_serial_code(self):
        self.call(*self.compiler, "-O1", "-fopenmp", "-pthread", self.write("own.c", OWN_THREADS))
        self.record("gpuprof", "run", "--", "./a.out")
        serial = {each["subject"] for each in self.findings() if each["rule"] == "serial-code"}
        self.assertEqual(serial & {"halved", "whole"}, {"whole"})

    def test_short_work_before_a_fork_or_a_release_is_not_that_of_the_last_call(self):
        self.call(*self.compiler, "-O1", "-fopenmp", self.write("between.c", BETWEEN_FORKS))
        trace = self.record("gpuprof", "run", "--stacks=10kHz", "--", "./a.out", OMP_WAIT_POLICY="passive")
        for name in "before_fork", "before_release":
            self.assertGreater(sum(visit.end > visit.start for visit in trace.named(name)), 2500, name)

    def test_the_trace_has_otf2s_records_of_teams(self):
        trace = self.play("callers")
        counts = [
            len(trace.events(kind))
            for kind in ("ThreadFork", "ThreadJoin", "ThreadTeamBegin", "ThreadTeamEnd")
        ]
        self.assertEqual(counts, [3, 3, 6, 6])
        team = trace.events("ThreadTeamBegin")[0][1].thread_team
        self.assertEqual([each.name for each in team.group.members], ["Master thread", "OMP thread 1"])
        region = trace.named("step [OpenMP parallel")[0].region
        self.assertEqual(
            (region.region_role, region.paradigm), (otf2.RegionRole.PARALLEL, otf2.Paradigm.OPENMP)
        )
        self.assertEqual(region.canonical_name, "!$omp parallel @{}:{}".format(*line_of(SOURCE, "// step")))

    def test_loops_barriers_and_locks(self):
        trace = self.play("constructs")
        self.assertEqual(self.result.stdout, "26950 0 5\n")
        found = constructs_of(trace)
        expected = {"loop": 4, "sections": 2, "critical": 2, "critical body": 2, "ordered": 6, "lock": 6}
        self.assertEqual({name: found[f"OpenMP {name}"] for name in expected}, expected)
        self.assertGreaterEqual(found["OpenMP barrier"] + found["OpenMP implicit barrier"], 10)
        taken, given = (
            Counter((event.lock_id, event.acquisition_order) for _, event in trace.events(kind))
            for kind in ("ThreadAcquireLock", "ThreadReleaseLock")
        )
        self.assertEqual(taken, given)
        self.assertEqual(sorted(order for _, order in taken), [1, 1, 1, 1, 2, 2, 2, 2, 3, 4, 5, 6])

    def test_a_contended_critical_section(self):
        trace = self.play("contended")
        self.assertNotIn("repairs", trace.notes)
        visits = [visit for visit in trace.host_visits if plain(visit.name) == "OpenMP critical"]
        bodies = [visit for visit in trace.host_visits if plain(visit.name) == "OpenMP critical body"]
        waits = (
            sum(
                max(0, min(body.end, own.end) - own.start)
                for own in visits
                for body in bodies
                if body.location != own.location and body.start < own.end
            )
            / 1e9
        )
        self.assertGreater(waits, 0.02)
        self.assertLessEqual(self.waited("lock"), seconds_in(visits) - seconds_in(bodies))
        self.assertGreater(self.waited("lock"), 0.02)
        self.assertIn("lock-contention", [finding["rule"] for finding in self.findings()])

    def test_tasks_are_counted_and_their_recursion_is_folded(self):
        trace = self.play("few_tasks")
        # fibonacci(10) calls itself 176 times.
        self.assertEqual((self.result.stdout, constructs_of(trace)["OpenMP task"]), ("55\n", 176))
        made, ended = (
            Counter((event.creating_thread, event.generation_number) for _, event in trace.events(kind))
            for kind in ("ThreadTaskCreate", "ThreadTaskComplete")
        )
        self.assertEqual((made, len(made)), (ended, 176))
        rows = self.table("paths")
        self.assertLessEqual(max(row["path"].count("OpenMP task,") for row in rows), 2)
        for row in rows:
            inside = sum(
                each["exclusive_s"] for each in rows if f"{each['path']} ".startswith(f"{row['path']} ")
            )
            self.assertAlmostEqual(row["inclusive_s"], inside, places=6, msg=row["path"])

    def test_tasks_keep_their_data(self):
        trace = self.play("task_data")
        self.assertEqual(self.result.stdout, "5 7 9 4950 11 45\n")
        self.assertGreaterEqual(constructs_of(trace)["OpenMP task"], 12)

    def test_a_chain_of_tasks_is_the_critical_path(self):
        trace = self.play("chain")
        on_path = sum(row["critical_s"] for row in self.table("critical_path") if row["name"] == "work")
        self.assertAlmostEqual(on_path / seconds_in(trace.named("work")), 1, delta=0.02)

    def test_nested_teams(self):
        self.play("nested")
        rows = [row for row in self.table("paths") if row["name"] == "work"]
        paths = {tuple(map(plain, row["path"].split(" => ")[-5:])) for row in rows}
        self.assertEqual(paths, {("nested", "OpenMP parallel", "step", "OpenMP parallel", "work")})
        self.assertEqual(sum(row["calls"] for row in rows), 8)

    def calls_in_flood(self, scene, output):
        self.output = self.folder / scene
        program = compiled("gpucc", *self.compiler)
        result = self.call(program, scene, GPUPROF_OUTPUT=self.output, GPUPROF_THROTTLE_CALLS=1000)
        self.assertEqual(result.stdout, output)
        self.call("gpuprof", "check", self.output)
        calls = Counter()
        for row in self.table("paths"):
            calls[plain(row["name"])] += row["calls"]
        return calls

    def test_floods_are_summed(self):
        calls = self.calls_in_flood("flood_of_locks", "1000000\n")
        self.assertEqual(calls["OpenMP critical"], 1_000_000)
        self.assertLess(calls["OpenMP critical body"], 500_000)
        # It makes 635,620 tasks.
        self.assertLess(self.calls_in_flood("many_tasks", "196418\n")["OpenMP task"], 400_000)

    def test_a_workers_last_barrier_ends_with_its_team_even_in_a_killed_run(self):
        trace = self.play("callers", "alone", "killed", status=-9, gaps=True)
        (alone,) = trace.named("alone")
        self.assertLessEqual(
            max(visit.end for visit in trace.host_visits if "[Open" in visit.name), alone.start
        )

    def test_it_can_be_left_out(self):
        self.assertEqual(constructs_of(self.play("callers", GPUPROF_WITHOUT="openmp"))["OpenMP parallel"], 0)


@needs("clang")
class Clang(Gcc):
    compiler = ("clang",)

    def test_the_users_own_tool_keeps_working(self):
        tool = self.build_tools()
        for variable in ("OMP_TOOL_LIBRARIES", "LD_PRELOAD"):
            trace = self.play("callers", "few_tasks", **{variable: tool})
            self.assertEqual(self.result.stdout, "11\n55\ntool: 8 members, 176 tasks\n")
            found = constructs_of(trace)
            self.assertEqual((found["OpenMP parallel"], found["OpenMP task"]), (8, 176))

    def test_gccs_code_on_llvms_runtime_is_recorded_once(self):
        library = self.call("clang", "-print-file-name=libomp.so").stdout.strip()
        (self.folder / "libgomp.so.1").symlink_to(library)
        self.write("app.c", "int main() { volatile int n;\n#pragma omp parallel num_threads(2)\nn = 1; }")
        self.call("gpucc", "gcc", "-fopenmp", "app.c", "-o", "app")
        trace = self.record("./app", LD_LIBRARY_PATH=self.folder)
        self.assertEqual(constructs_of(trace)["OpenMP parallel"], 2)
        self.assertIn("main [OpenMP parallel, line 2]", {visit.name for visit in trace.visits})


@unittest.skipIf(SANITIZE, "OpenMP's runtimes are not built for the sanitizers")
class Others(ModelCase):
    def test_fortran(self):
        source = MODELS / "openmp.f90"
        self.call("gpucc", "gfortran", "-O2", "-fopenmp", "-foffload=disable", source, "-o", "app")
        trace = self.record("./app")
        self.assertEqual(self.result.stdout, "5052\n")
        line = line_of(source, "omp parallel num")[1]
        self.assertEqual(len(trace.named(f"fields::smooth [OpenMP parallel, line {line}]")), 2)
        self.assertEqual([constructs_of(trace)[f"OpenMP {name}"] for name in ("loop", "lock")], [2, 2])

    def test_target_constructs_on_the_host(self):
        found = constructs_of(self.record(compiled("gpucc", *Gcc.compiler), "offloaded"))
        names = ("target", "target data", "end target data", "target update")
        self.assertEqual(
            (self.result.stdout, [found[f"OpenMP {name}"] for name in names]), ("3\n", [1, 1, 1, 1])
        )

    def test_gpucc_leaves_the_gpus_assembler_alone(self):
        self.call("gpucc", "gcc", "-fopenmp", "-c", SOURCE)
        options = self.call("readelf", "-p", ".gnu.offload_lto_.opts", "openmp.o").stdout
        if "-foffload-abi" not in options:
            self.skipTest("this GCC cannot offload")
        self.assertNotIn("-Xassembler", options)
        self.assertIn("gpuprof_start", self.call("nm", "openmp.o").stdout)

    def test_each_copy_of_libgomp_keeps_its_callers(self):
        original = Path(self.call("gcc", "-print-file-name=libgomp.so.1").stdout.strip()).read_bytes()
        self.write("libgomp-x.so", original.replace(b"libgomp.so.1\0", b"libgomp-x.so\0"))
        self.write(
            "part.c",
            "#include <omp.h>\nint team(int n) { int size = 0; omp_set_num_threads(n);\n"
            "#pragma omp parallel\n#pragma omp single\nsize = omp_get_num_threads();\nreturn size; }",
        )
        self.write(
            "app.c",
            "#include <dlfcn.h>\n#include <stdio.h>\nint team(char* file, int n) {\n"
            'return ((int (*)(int))dlsym(dlopen(file, RTLD_LAZY), "team"))(n); }\n'
            'int main() { printf("%d", team("./a.so", 2)); printf("%d", team("./b.so", 3)); }',
        )
        self.call("gcc", "-fopenmp", "-fPIC", "-c", "part.c")
        self.call("gcc", "-shared", "part.o", "-lgomp", "-o", "a.so")
        self.call("gcc", "-shared", "part.o", "libgomp-x.so", f"-Wl,-rpath,{self.folder}", "-o", "b.so")
        self.call("gpucc", "gcc", "app.c", "-o", "app")
        trace = self.record("./app")
        self.assertEqual((self.result.stdout, constructs_of(trace)["OpenMP parallel"]), ("23", 5))

    def test_tasks_are_not_blamed_for_what_one_thread_does_before_it_makes_them(self):
        self.call("gpucc", "gcc", "-fopenmp", self.write("app.c", TASKS))
        for words, change in ((["prepares"], "outside the tasks"), ([], "more and shorter tasks")):
            self.record("./a.out", *words)
            self.assertIn(change, self.findings()[0]["change"])

    def test_a_thread_has_its_creator_and_its_join_is_a_wait(self):
        trace = self.record(compiled("gpucc", *Gcc.compiler), "spawn")
        kinds = ("ThreadCreate", "ThreadBegin", "ThreadEnd", "ThreadWait")
        self.assertEqual(
            [[event.sequence_count for _, event in trace.events(kind)] for kind in kinds], [[1]] * 4
        )
        (thread,) = self.table("threads")
        self.assertEqual((thread["creator"], thread["function"]), ("Master thread", "spawn"))
        (join,) = trace.named("pthread_join")
        ended = trace.events("ThreadEnd")[0][1].time
        self.assertAlmostEqual(self.waited("thread_join"), max(0, ended - join.start) / 1e9, places=6)
        self.assertAlmostEqual(self.saved_by("helper=2") / seconds_in(trace.named("helper")), 0.5, delta=0.1)


if __name__ == "__main__":
    main()
