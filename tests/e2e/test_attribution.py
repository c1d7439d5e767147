"""Time goes to the function that spent it, whatever the program does to its stack."""

import json
import sys
import unittest
from collections import Counter
from importlib.util import find_spec
from itertools import product

from harness import BUILT, PROGRAMS, SANITIZE, main, needs
from made_runs import ReportCase
from mpi_cases import SETTINGS, MpiCase
from traces import TracingCase

NAP = 0.02

CONTAINED = """
subroutine solver(n)
  integer :: n, i
  real(8) :: s
  s = 0
  do i = 1, n
    call step(i)
  end do
  print *, s
contains
  subroutine step(k)
    integer :: k
    s = s + k
    if (k <= 3) call leaf()
  end subroutine
end subroutine
subroutine leaf()
  print *, 'leaf'
end subroutine
call solver(2000000)
end
"""

CALLS_BACK = """
#include <gpuprof.h>
void pauses(void) { gpuprof_pause(); }
__attribute__((no_instrument_function)) void resumes(void) { gpuprof_resume(); }
#define APART __attribute__((noipa))
typedef void Callback(void);
#define TASK(name) \\
  APART void leaf_##name(void) {} \\
  APART void task_##name(int depth, Callback* back) { \\
    volatile char room[3000]; \\
    depth > 0 ? task_##name(depth - 1, back) : back(); \\
    if (depth == 0) leaf_##name(); \\
    room[0] = 0; \\
  }
TASK(a) TASK(b) TASK(c)
APART void drive(Callback* back) { back(); }
"""

ACOSW = """
.globl acosw, aco_funcp_protector_asm
acosw: pop 32(%rdi)
.set at, 0
.irp register, rbx, rbp, r12, r13, rax, rsp, r14, r15
.if at != 32
  mov %\\register, at(%rdi)
  mov at(%rsi), %\\register
.endif
.set at, at + 8
.endr
# Other libraries call it coctx_swap.
aco_funcp_protector_asm: jmp *32(%rsi)
.section .note.GNU-stack, "", @progbits
"""

POLLER = """
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  int rank, value = 0, done = 0;
  long probes = 0, tests = 0;
  MPI_Request request;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    for (int tag = 0; tag < 2; ++tag) usleep(200000), MPI_Send(&value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
  } else {
    for (; !done; ++probes) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    for (done = 0; !done; ++tests) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    printf("%ld %ld\\n", probes, tests);
  }
  return MPI_Finalize();
}
"""


def rows_of(case, run, table, key):
    report = case.call("gpuprof", "report", run, "--format", "json", "--table", table).stdout
    return {row[key]: row for row in json.loads(report)[table]}


class Stacks(TracingCase):
    def scenario(self, name, program=BUILT / "attribution", **options):
        self.trace = self.record(program, name, **options)
        return rows_of(self, self.output, "regions", "name")

    def callers_of(self, name):
        return Counter(visit.path[-2] for visit in self.trace.named(name))

    def test_time_after_an_exception_or_a_jump_is_that_of_where_it_lands(self):
        for scenario, left, owner in (("exception", "thrower", "catcher"), ("longjmp", "jumper", "lander")):
            with self.subTest(scenario):
                regions = self.scenario(scenario)
                self.assertGreaterEqual(regions[owner]["exclusive_s"], 4.9 * NAP)
                self.assertEqual(regions[left]["calls"], 1)

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_each_fiber_keeps_its_calls_and_counts_once(self):
        for scenario in ("fibers", "fibers_on_thread", "unseen_fibers", "unseen_fibers_on_thread"):
            with self.subTest(scenario):
                regions = self.scenario(scenario)
                self.assertEqual(
                    self.callers_of("nap"), {"first_fiber": 3, "second_fiber": 3, "scheduler": 1}
                )
                self.assertEqual([regions[name]["calls"] for name in ("first_fiber", "second_fiber")], [1, 1])
                self.assertEqual(set(self.callers_of("second_fiber")), {"scheduler"})

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_a_fiber_takes_its_calls_along_to_another_thread(self):
        for scenario in ("moving_fibers", "unseen_moving_fibers"):
            with self.subTest(scenario):
                traced = self.scenario(scenario)
                self.assertEqual(self.callers_of("nap"), {"first_fiber": 3, "second_fiber": 3})
                self.assertEqual(set(self.callers_of("second_fiber")), {"one_round"})
                self.call(BUILT / "attribution", scenario, GPUPROF_MODE="profile", GPUPROF_OUTPUT=scenario)
                for regions in traced, rows_of(self, scenario, "regions", "name"):
                    for name in "first_fiber", "second_fiber":
                        self.assertEqual(regions[name]["calls"], 1)
                        self.assertGreaterEqual(regions[name]["inclusive_s"], 3 * NAP)

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_fibers_with_small_stacks_are_told_apart(self):
        self.call("gpucc", "--gpucc-functions=all", "g++", "-O1", "-pthread", PROGRAMS / "attribution.cpp")
        for program, scenario in product(
            (BUILT / "attribution", "./a.out"), ("small_fibers", "uneven_fibers")
        ):
            with self.subTest(program=program, scenario=scenario):
                regions = self.scenario(scenario, program)
                self.assertNotIn("repairs", self.trace.notes)
                self.assertEqual(self.callers_of("nap"), {"producer": 6, "consumer": 6, "pool": 1})
                self.assertEqual(
                    [regions[name]["calls"] for name in ("producer", "consumer", "yield_fiber")], [3, 3, 12]
                )
                for name in "producer", "consumer":
                    self.assertEqual(set(self.callers_of(name)), {"pool"})

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_so_are_those_that_use_one_stack_in_turn(self):
        self.scenario("reused_stack")
        self.assertEqual(self.callers_of("nap"), {"producer": 1, "reuse_stack": 3})

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_and_those_that_are_copied_through_one_stack(self):
        self.write("switch.s", ACOSW)
        self.call("gcc", "-c", "switch.s")
        self.call("ar", "rcs", "libswitch.a", "switch.o")
        for flags in [], ["--gpucc-functions=all"]:
            for library in [], ["-DACOSW", "switch.s"], ["-DACOSW", "-L.", "-lswitch"]:
                with self.subTest(flags=flags, library=library):
                    self.call("gpucc", *flags, "gcc", "-O2", PROGRAMS / "shared_stack.c", *library)
                    calls = self.scenario("", "./a.out")
                    self.assertEqual(
                        Counter(visit.path for visit in self.trace.named("leaf")),
                        {
                            ("reads", "step", "leaf"): 8,
                            ("writes", "step", "leaf"): 8,
                            ("nests", "deeper", "step", "leaf"): 8,
                        },
                    )
                    self.assertEqual([calls[name]["calls"] for name in ("reads", "step")], [2, 30])

    @unittest.skipIf(SANITIZE or not find_spec("greenlet"), "it needs greenlet, and no sanitizer")
    def test_and_pythons_greenlets(self):
        self.call(
            "gpucc", "gcc", "-O0", "-shared", "-fPIC", self.write("tasks.c", CALLS_BACK), "-o", "tasks.so"
        )
        for starter in [], ["gpuprof", "run", "--stacks", "off", "--"]:
            with self.subTest(starter):
                trace = self.record(*starter, sys.executable, PROGRAMS / "greenlets.py", "./tasks.so")
                regions = rows_of(self, self.output, "regions", "name")
                for name, calls in json.loads(self.result.stdout).items():
                    callers = Counter(frozenset(visit.path[:-1]) for visit in trace.named(f"leaf_{name}"))
                    self.assertEqual(callers, {frozenset({"drive", f"task_{name}"}): calls})
                self.assertEqual(regions["drive"]["calls"], 1)
        trace = self.record(sys.executable, PROGRAMS / "greenlets.py", "./tasks.so", "pauses")
        for name in "abc":
            callers = {frozenset(visit.path[:-1]) for visit in trace.named(f"leaf_{name}")}
            self.assertEqual(callers, {frozenset({"drive", f"task_{name}"})})

    def test_the_functions_of_greenlets_own_library_are_left_out(self):
        self.write("switch.c", "int switches(void) { return 0; }")
        self.write("main.c", "int switches(void);\nint main(void) { return switches(); }")
        for library, calls in ("_greenlet.so", 0), ("_other.so", 1):
            self.call("gpucc", "gcc", "-shared", "-fPIC", "switch.c", "-o", library)
            self.call("gpucc", "gcc", "main.c", self.folder / library)
            self.assertEqual(len(self.record("./a.out").named("switches")), calls)

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_a_stack_that_begins_with_no_return_address_is_walked_after_a_pause(self):
        for scenario in "pausing_fibers", "hooked_roots":
            with self.subTest(scenario):
                self.scenario(scenario)
                self.assertEqual(self.callers_of("nap"), {"pausing": 6, "pool": 1})

    def test_a_handler_on_a_stack_in_a_callers_frame_ends_nothing(self):
        self.scenario("signal_stack")
        self.assertEqual((self.callers_of("on_signal"), self.callers_of("nap")), ({"interrupted": 1},) * 2)

    def test_calls_that_began_in_a_pause_are_on_the_paths_after_it(self):
        self.call("gpucc", "--gpucc-functions=all", "g++", "-O1", "-pthread", PROGRAMS / "attribution.cpp")
        for program in BUILT / "attribution", "./a.out":
            with self.subTest(program):
                self.trace = self.record(program, "pause")
                self.assertEqual(self.callers_of("nap"), {"entered_in_pause": 1})
                self.assertEqual(self.callers_of("resumes"), {"entered_in_pause": 1})

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_a_fiber_lies_under_no_call_that_ended_in_a_pause(self):
        self.call("gpucc", "--gpucc-functions=all", "g++", "-O1", "-pthread", PROGRAMS / "attribution.cpp")
        scenarios = "pause_into_fiber", "pause_into_unseen_fiber", "pause_and_jump"
        for program, scenario in product((BUILT / "attribution", "./a.out"), scenarios):
            with self.subTest(program=program, scenario=scenario):
                regions = self.scenario(scenario, program)
                self.assertEqual(regions["wake_in_fiber"]["calls"], 1)
                self.assertEqual(self.trace.named("resuming_fiber")[0].path[-2], "wake_in_fiber")
                if scenario != "pause_and_jump":
                    self.assertEqual(self.callers_of("nap"), {"first_fiber": 2, "began_in_pause": 1})

    @unittest.skipIf(SANITIZE, "the sanitizers do not follow swapcontext")
    def test_fibers_that_pause_at_random_have_true_callers(self):
        for flags in [], ["--gpucc-functions=all"]:
            self.call("gpucc", *flags, "gcc", "-O2", PROGRAMS / "random_fibers.c")
            for seed, switches in product("123", ("seen", "unseen")):
                with self.subTest(flags=flags, seed=seed, switches=switches):
                    visits = self.record("./a.out", seed, switches, GPUPROF_THROTTLE="off").named("leaf")
                    lines = self.result.stdout.splitlines()
                    self.assertGreater(len(lines), 100)
                    for visit, line in zip(visits, lines, strict=True):
                        beneath, own = (part.split() for part in line.split("|"))
                        callers = [name for name in visit.path if name not in ("main", "leaf")]
                        self.assertEqual(callers[-len(own) :], own)
                        # Those that began in a pause are known only after an event on their own stack.
                        self.assertEqual(callers[: -len(own)], beneath[: len(callers) - len(own)])

    def test_a_call_that_ended_in_a_pause_is_no_caller_of_a_region_after_it(self):
        self.call("gpucc", "--gpucc-functions=all", "g++", "-O1", "-pthread", PROGRAMS / "attribution.cpp")
        scenarios = "region_after_pause", "region_after_jump"
        for program, scenario in product((BUILT / "attribution", "./a.out"), scenarios):
            with self.subTest(program=program, scenario=scenario):
                self.trace = self.record(program, scenario)
                self.assertEqual(self.callers_of("after"), {"marks_region": 1})

    def test_a_region_that_crosses_functions_counts_once(self):
        regions = self.scenario("crossing")
        self.assertEqual([regions[name]["calls"] for name in ("crossing", "begins", "ends")], [10, 10, 10])

    def test_a_throttled_function_that_turns_slow_is_recorded_again(self):
        regions = self.scenario("turns_slow")
        self.assertGreater(regions["lookup"]["inclusive_s"], 30 * NAP)
        self.assertLess(regions["lookup"]["calls"], 1_000_000)
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r">=\d+ .*lookup \[throttled\]"
        )

    @needs("gfortran")
    def test_a_contained_procedure_has_its_callees_and_is_throttled(self):
        self.write("p.f90", CONTAINED)
        self.call("gpucc", "gfortran", "-O2", "-fno-inline", "p.f90", "-o", "p")
        self.trace = self.record("./p")
        self.assertEqual(self.callers_of("leaf"), {"step": 3})
        self.assertLess(len(self.trace.named("step")), 500_000)


class CallingContexts(ReportCase):
    def test_entered_and_sampled_frames_get_their_time(self):
        with self.made() as run:
            thread = run.thread()
            outer = run.define.calling_context(run.region("main"), None, None)
            solve, sweep = (
                run.define.calling_context(run.region(name), None, outer) for name in ("solve", "sweep")
            )
            timer = run.define.interrupt_generator("timer", period=10)
            thread.calling_context_enter(0, outer, 2)
            thread.calling_context_enter(100, solve, 2)
            thread.calling_context_leave(700, solve)
            thread.calling_context_sample(800, sweep, 2, timer)
            thread.calling_context_sample(900, outer, 1, timer)
            thread.calling_context_leave(1000, outer)
        self.assertEqual(
            self.milliseconds("paths", "path", "exclusive_s"),
            {"main": 300, "main => solve": 600, "main => sweep": 100},
        )


class Polls(MpiCase):
    def poll(self, loop, *starter):
        """Runs a loop of polling_loops.c, and gives how often it turned."""
        self.call(self.mpi.mpicc, "-O2", "-g", PROGRAMS / "polling_loops.c", "-o", "loops")
        self.output = self.folder / loop
        return int(self.launch(2, *starter, "./loops", loop).stdout)

    def test_fruitless_polls_are_one_wait_with_their_count(self):
        self.write("poller.c", POLLER)
        self.call("gpucc", self.mpi.mpicc, "-O2", "poller.c", "-o", "poller")
        probes, tests = map(int, self.launch(2, "./poller").stdout.split())
        trace = self.sound_trace(self.output)
        regions = rows_of(self, self.output, "regions", "name")
        for name, calls in (("MPI_Iprobe", probes), ("MPI_Test", tests)):
            self.assertEqual(regions[name]["calls"], calls)
            self.assertLess(len(trace.named(name)), 10 + calls / 20)
        self.assertEqual(len(trace.events("MpiIrecv")), 1)

    def test_so_are_those_of_a_loop_that_asks_for_other_things_too(self):
        for loop, name in (
            ("no_message", "MPI_Iprobe"),
            ("unwanted_message", "MPI_Iprobe"),
            ("null_request", "MPI_Testany"),
            ("inactive_request", "MPI_Testall"),
            ("done_request", "MPI_Request_get_status"),
            ("rank", "MPI_Comm_rank"),
            ("fiber", "MPI_Iprobe"),
            ("null_wait", "MPI_Wait"),
            ("inactive_wait", "MPI_Waitall"),
        ):
            with self.subTest(loop):
                turns = self.poll(loop, "gpuprof", "run", "--stacks", "off", "--")
                trace = self.sound_trace(self.output)
                regions = rows_of(self, self.output, "regions", "name")
                self.assertEqual(regions["MPI_Test"]["calls"], turns)
                self.assertEqual(regions[name]["calls"], turns + {"rank": 2, "null_wait": 1}.get(loop, 0))
                self.assertLess(len(trace.named(name) + trace.named("MPI_Test")), 20 + turns / 20)
                self.assertEqual(len(trace.events("MpiIrecv")), 2)

    def test_polls_that_share_a_run_lie_under_their_own_callers(self):
        turns = self.poll("wrapped", "gpuprof", "run", "--")
        paths = rows_of(self, self.output, "paths", "path")
        polls = {path: row["calls"] for path, row in paths.items() if path.endswith(("_Test", "_Iprobe"))}
        self.assertEqual(polls, {"main => MPI_Test": turns, "main => look_for_mail => MPI_Iprobe": turns})

    def test_so_do_the_polls_of_one_function_from_several_places(self):
        turns = self.poll("two_places", "gpuprof", "run", "--")
        paths = rows_of(self, self.output, "paths", "path")
        polls = {path: row["calls"] for path, row in paths.items() if path.endswith("_Iprobe")}
        left = (turns + 2) // 3
        path = "main => ask_{} => look_for_mail => MPI_Iprobe"
        self.assertEqual(polls, {path.format("left"): left, path.format("right"): turns - left})
        self.assertLess(len(self.sound_trace(self.output).named("MPI_Iprobe")), 20 + turns / 20)

    def test_the_critical_path_leads_past_a_progress_thread_to_the_worker(self):
        build = (self.mpi.mpicc, "-O1", "-g", "-pthread", PROGRAMS / "progress_thread.c", "-o", "tasks")
        for run, wrapper, starter in (("sampled", [], ["gpuprof", "run"]), ("hooked", ["gpucc"], [])):
            with self.subTest(run):
                self.call(*wrapper, *build)
                self.call(*starter, "./tasks", GPUPROF_OUTPUT=run, **SETTINGS)
                work = rows_of(self, run, "regions", "name")["work"]
                self.assertGreater(work["critical_s"], 0.7 * work["exclusive_s"])
                (rank,) = rows_of(self, run, "processes", "process").values()
                self.assertGreaterEqual(rank["work_s"], 0.95 * work["exclusive_s"])
                efficiency = rows_of(self, run, "efficiencies", "name")["mpi_parallel_efficiency"]
                self.assertGreater(efficiency["value"], 0.7)

    def test_work_that_samples_find_between_polls_is_no_wait(self):
        self.poll("work", "gpuprof", "run", "--")
        waits = rows_of(self, self.output, "regions", "name")["MPI_Test"]["late_sender_s"]
        self.assertLess(waits, 0.05)

    def test_without_samples_the_cpu_time_tells_work_between_polls_from_sleep(self):
        waits = {}
        for loop in ("work", "sleep"):
            self.poll(loop, "gpuprof", "run", "--stacks", "off", "--")
            waits[loop] = rows_of(self, self.output, "regions", "name")["MPI_Test"]["late_sender_s"]
        self.assertLess(waits["work"], 0.05)
        self.assertGreater(waits["sleep"], 0.15)


main()
