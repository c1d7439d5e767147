"""Samples of native stacks, in a program that spends known CPU time on each."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import otf2
from harness import BUILT, PROGRAMS, environment, main, needs
from sampled_runs import Report, SampledCase, needs_samples
from traces import Trace, line_of

PROGRAM = BUILT / "sampled"
SCENE = "main", "variable_frame"
PLUGIN = """
static __attribute__((noinline)) void hidden(void (*call)(void)) { call(); __asm__(""); }
void plugin_entry(void (*call)(void)) { hidden(call); __asm__(""); }
"""
IDLING = """
#include <pthread.h>
#include <semaphore.h>
static sem_t end;
static void* idles(void* unused) {
  for (volatile long i = 0; i < FIRST; ++i) continue;
  sem_wait(&end);
  return unused;
}
__attribute__((noinline)) void work(void) {
  for (volatile long i = 0; i < 2400000000; ++i) continue;
}
int main(void) {
  pthread_t thread;
  sem_init(&end, 0, 0);
  pthread_create(&thread, 0, idles, 0);
  work();
  sem_post(&end);
  pthread_join(thread, 0);
}
"""
POOL = """
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
static int done[2];
__attribute__((noinline)) void work(void) {
  for (volatile long i = 0; i < 250000000; ++i) continue;
}
static void* works(void* unused) {
  signal(SIGPIPE, SIG_IGN);
  for (work(); write(done[1], "", 1) == 1;) work();
  return unused;
}
static void* collects(void* unused) {
  char result;
  for (int i = 0; i < 20; ++i) (void)!read(done[0], &result, 1);
  exit(0);
}
int main(void) {
  pthread_t thread;
  if (pipe(done) != 0) return 1;
  for (int i = 0; i < 2; ++i) {
    if (!PROCESSES) pthread_create(&thread, 0, works, 0);
    if (PROCESSES && fork() == 0) return close(done[0]), works(0), 0;
  }
#pragma omp parallel num_threads(2)
  work();
  if (PROCESSES) collects(0);
  pthread_create(&thread, 0, collects, 0);
  pthread_join(thread, 0);
}
"""
MONITOR = """
#include <pthread.h>
#include <unistd.h>
static volatile int done;
static void* monitors(void* unused) {
  for (volatile long i = 0; i < 10000000; ++i) continue;
  while (!done) usleep(15000);
  usleep(2000);
  return unused;
}
__attribute__((noinline)) void work(void) {
  for (volatile long i = 0; i < 2400000000; ++i) continue;
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, monitors, 0);
  work();
  done = 1;
  pthread_join(thread, 0);
}
"""
# Main works alone for longer than it polls. With PACED it sleeps on, long after the thread has ended.
POLLING_MAIN = """
#include <pthread.h>
#include <unistd.h>
static volatile int done;
__attribute__((noinline)) void prepare(void) {
  for (volatile long i = 0; i < 1600000000; ++i) continue;
}
__attribute__((noinline)) void* work(void* unused) {
  for (volatile long i = 0; i < 600000000; ++i) continue;
  done = 1;
  return pause(), unused;
}
int main(void) {
  pthread_t thread;
  prepare();
  pthread_create(&thread, 0, work, 0);
  while (!done) usleep(10000);
  for (int i = 0; i < PACED; ++i) usleep(10000);
  for (volatile long i = 0; i < 100000000; ++i) continue;
}
"""
CLIENT = """
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <unistd.h>
__attribute__((noinline)) void* work(void* unused) {
  for (;;) __asm__("");
}
__attribute__((noinline)) void asks(int server) {
  char answer;
  fd_set set = {0};
  struct epoll_event event = {EPOLLIN};
  const int many = epoll_create1(0);
  FD_SET(server, &set);
  epoll_ctl(many, EPOLL_CTL_ADD, server, &event);
  if (POLLS == 4) epoll_ctl(many, EPOLL_CTL_ADD, eventfd(0, 0), &event);
  if (POLLS == 1) poll(&(struct pollfd){server, POLLIN}, 1, -1);
  if (POLLS == 2) select(server + 1, &set, 0, 0, 0);
  if (POLLS >= 3) epoll_wait(many, &event, 1, -1);
  if (read(server, &answer, 1) != 1) abort();
}
int main(int count, char** arguments) {
  pthread_t thread;
  int server = 0;
  if (count > 1) {
    struct sockaddr_in address = {AF_INET, htons(atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}};
    server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr*)&address, sizeof address) != 0) abort();
  }
  pthread_create(&thread, 0, work, 0);
  (void)!write(1, "?", 1);
  asks(server);
}
"""
OWN_SERVER = """
import os, socket, time
listener = socket.create_server(("127.0.0.1", 0))
ends = [socket.create_connection(listener.getsockname()), listener.accept()[0]], socket.socketpair()
if os.fork() == 0:
    for _, far in ends:
        time.sleep(0.5), far.send(b"!")
    os._exit(0)
for near, far in ends:
    far.close(), near.recv(1)
os.wait(), sum(range(10**7))
"""
# As Go's programs, it has this section and leaves by the system call.
LIKE_GO = """
#include <signal.h>
__attribute__((section(SECTION), used)) static char info[32] = "Go buildinf:";
int main(int count, char** arguments) {
  for (volatile long i = 0; i < 100000000; ++i) continue;
  if (count > 1) raise(SIGKILL);
  __asm__ volatile("syscall" ::"a"(231), "D"(0));
}
"""
RESETS_SIGNAL = """
int main(void) {
  long action[4] = {0}, call = 13;
  register long mask_bytes __asm__("r10") = 8;
  __asm__ volatile("syscall" : "+a"(call) : "D"(33), "S"(action), "d"(0), "r"(mask_bytes)
                   : "rcx", "r11", "memory");
  for (volatile long i = 0; i < 300000000; ++i) continue;
}
"""
# Its code has no tables, and runs on a stack whose chain of frame pointers ends with 0.
GOROUTINE = """
__attribute__((section(".go.buildinfo"), used)) static char info[32] = "Go buildinf:";
static char stack[1 << 16];
void spins(void) { for (volatile long i = 0; i < 200000000; ++i) continue; }
void task(void) { spins(); }
int main(void) {
  __asm__ volatile("mov %%rsp, %%rbx; mov %%rbp, %%r12; mov %0, %%rsp; xor %%ebp, %%ebp; call task;"
                   "mov %%rbx, %%rsp; mov %%r12, %%rbp" ::"D"(stack + sizeof stack) : "rbx", "r12", "rax");
}
"""
# Code without tables is reached by a jump, generated code calls back, and a fiber has no return address.
ODD_CALLERS = """
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define FOR_A_WHILE(call) for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) call
void forwards(void (*)(void));
void kernel(void);
__asm__(".type forwards, @function; forwards: .cfi_startproc; jmp *%rdi; .cfi_endproc;"
        ".size forwards, . - forwards;"
        ".p2align 4; .type kernel, @function; kernel: mov $1000000, %eax; 1: dec %eax; jnz 1b; ret;"
        ".size kernel, . - kernel; .p2align 4; .cfi_startproc; ret; .cfi_endproc");
APART void dispatches(void) { FOR_A_WHILE(forwards(kernel)); }
APART void spins(void) { for (volatile int i = 0; i < 1000000; ++i) continue; }
APART void called_back(void) { FOR_A_WHILE(spins()); }
APART void generates(void) {
  void* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // push %rax; call *%rdi; pop %rax; ret
  ((void (*)(void (*)(void)))memcpy(code, "\\x50\\xff\\xd7\\x58\\xc3", 5))(called_back);
}
APART void on_fiber(void) { FOR_A_WHILE(spins()); _exit(0); }
int main(void) {
  static _Alignas(16) long stack[8192];
  dispatches();
  generates();
  __asm__ volatile("mov %0, %%rsp; jmp on_fiber" ::"r"(stack + 8191));
}
"""
SPINNING_POOL = """
#include <pthread.h>
#include <time.h>
static volatile int stops;
static void* spins(void* unused) { while (!stops) continue; return unused; }
__attribute__((noinline)) void work(void) {
  for (struct timespec used = {0}; used.tv_sec < 1; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
    for (volatile int i = 0; i < 100000; ++i) continue;
}
int main(void) {
  pthread_t worker;
  pthread_create(&worker, 0, spins, 0);
  work();
  stops = 1;
  pthread_join(worker, 0);
}
"""
# The main thread also blocks, at which a worker that runs all the time may seem to be the cause.
YIELDING_POOL = """
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>
static volatile int jobs;
static void* serves(void* unused) {
  for (int done = 0; done < 10; ++done) while (jobs == done) WAIT();
  return unused;
}
__attribute__((noinline)) void work(void) { for (volatile int i = 0; i < 50000000; ++i) continue; }
int main(void) {
  pthread_t worker;
  sem_t never;
  sem_init(&never, 0, 0);
  pthread_create(&worker, 0, serves, 0);
  for (struct timespec until; jobs < 10; ++jobs) {
    work();
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec += 30000000) / 1000000000, until.tv_nsec %= 1000000000;
    sem_timedwait(&never, &until);
  }
  pthread_join(worker, 0);
}
"""
NESTED = """
__attribute__((noinline)) void inner(void) { for (volatile long i = 0; i < 200000000; ++i) continue; }
__attribute__((noinline)) void middle(void) { inner(); }
__attribute__((noinline)) void outer(void) { middle(); }
int main(void) { outer(); }
"""
# Each thread in turn waits for the other's mutex inside a parallel region.
MUTEX = """
#include <omp.h>
#include <pthread.h>
#include <unistd.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
__attribute__((noinline)) void holds(void) { for (volatile long i = 0; i < 600000000; ++i) continue; }
__attribute__((noinline)) void follows(void) { for (volatile long i = 0; i < 100000000; ++i) continue; }
int main(void) {
  for (int holder = 0; holder < 2; ++holder) {
#pragma omp parallel num_threads(2)
    {
      const int is_holder = omp_get_thread_num() == holder;
      if (is_holder) pthread_mutex_lock(&mutex);
#pragma omp barrier
      if (!is_holder) pthread_mutex_lock(&mutex);
      is_holder ? holds() : follows();
      pthread_mutex_unlock(&mutex);
    }
  }
}
"""
UNSEEN_THREAD = """
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
__attribute__((noinline)) void work(void) { for (volatile long i = 0; i < 2400000000; ++i) continue; }
static void* runs(void* is_working) { return is_working ? work() : (void)0, NULL; }
int main(int count, char** arguments) {
  const int is_seen = count == 1;
  typeof(&pthread_create) create = is_seen ? dlsym(RTLD_DEFAULT, "pthread_create")
                                           : dlvsym(RTLD_DEFAULT, "pthread_create", "GLIBC_2.2.5");
  pthread_t thread;
  create(&thread, 0, runs, is_seen ? &thread : 0);
  if (is_seen) return pthread_join(thread, 0);
  FILE* const file = fopen(arguments[1], "r");
  work();
}
"""
KILLS_AT_ONCE = """
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  for (int i = 0; i < 2000; ++i) {
    const pid_t child = fork();
    if (child == 0) pause();
    for (volatile int j = 0; j < i * 200; ++j) continue;
    kill(child, SIGKILL), wait(0);
  }
}
"""
LOGS_AS_IT_ENDS = """
#include <pthread.h>
#include <stdio.h>
static pthread_key_t key;
static void logs(void* unused) { fclose(fopen("logs.c", "r")); }
static void* ends(void* unused) { return pthread_setspecific(key, &key), unused; }
int main(void) {
  pthread_t thread;
  pthread_key_create(&key, logs);
  pthread_create(&thread, 0, ends, 0);
  return pthread_join(thread, 0);
}
"""
# It does what the driver does as CUDA starts.
LATE_DAEMON = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((section(SECTION), used)) static char kernels[8] = "fatbin";
int main(int count, char** arguments) {
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 1000 && access(arguments[1 + i], F_OK) != 0; ++j) usleep(20000);
    for (int j = 0; j < 100000 * BUSY * !i; ++j) fclose(fopen("late.c", "r"));
    printf("step %d\\n", i), fflush(stdout);
  }
  ((int (*)(void))dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
  for (volatile long i = 0; i < 500000000; ++i) continue;
  puts("done");
}
"""
OPENS = """
#include <stdio.h>
int main(void) { return fopen("opens.c", "r") == 0; }
"""
COINCIDING = """
#include <pthread.h>
#include <time.h>
static struct timespec end;
static void* works(void* unused) {
  for (struct timespec now = {0}; (end.tv_sec - now.tv_sec) * 1e9 + end.tv_nsec - now.tv_nsec > 2e5;)
    clock_gettime(CLOCK_MONOTONIC, &now);
  return unused;
}
__attribute__((noinline)) void rests(void) { clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, 0); }
int main(void) {
  for (int i = 0; i < 8; ++i) {
    pthread_t thread;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + 60000000) / 1000000000;
    end.tv_nsec = (end.tv_nsec + 60000000) % 1000000000;
    pthread_create(&thread, 0, works, 0);
    rests();
    pthread_join(thread, 0);
  }
}
"""
JOINS_BETWEEN_SLEEPS = """
#include <pthread.h>
#include <unistd.h>
static volatile int turn;
static void* works(void* last) {
  while (turn < (long)last) {}
  return 0;
}
__attribute__((noinline)) void rests(void) { usleep(60000); }
int main(void) {
  pthread_t lasting, brief;
  pthread_create(&lasting, 0, works, (void*)7);
  for (; turn < 8; ++turn) pthread_create(&brief, 0, works, 0), rests(), pthread_join(brief, 0);
  pthread_join(lasting, 0);
}
"""
BINDS = """
#include <stdlib.h>
int main(void) {
  for (volatile int i = 0; i < 500000;) i = abs(i) + 1;
}
"""
# It runs a command whose first perf_event_open lasts until the folder "loaded" is made, and else fails.
SLOW_PERF_EVENT = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char** words) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  int calls = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
  if (fork() == 0) execvp(words[1], words + 1);
  if (ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &(struct seccomp_notif){0}) != 0) return 2;
  int tries = 1000, status = 1;
  for (mkdir("opening", 0700); access("loaded", F_OK) != 0 && --tries > 0;) usleep(10000);
  close(calls), wait(&status);
  return tries == 0 || status != 0;
}
"""
LOADS_MEANWHILE = """
#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  while (syscall(SYS_faccessat, -100, "opening", F_OK) != 0) if (clock() > 10 * CLOCKS_PER_SEC) return 1;
  return !dlopen("libresolv.so.2", RTLD_NOW) || syscall(SYS_mkdirat, -100, "loaded", 0700) != 0;
}
"""
WRITES = """
#include <stdio.h>
__attribute__((noinline)) void computes(void) {
  for (volatile int i = 0; i < 100; ++i) continue;
}
int main(void) {
  static char block[4096];
  FILE* const file = fopen("data", "w");
  setvbuf(file, 0, _IOFBF, 1 << 20);
  for (int i = 0; i < 500000; ++i) computes(), fwrite(block, 1, 20, file);
}
"""
RANKS = """
#include <mpi.h>
#include <time.h>
#define APART __attribute__((noinline))
APART void lags(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {} }
APART void meets(int twice) {
  MPI_Barrier(MPI_COMM_WORLD); // first barrier
  if (twice) MPI_Barrier(MPI_COMM_SELF); // second barrier
  __asm__("");
}
APART void step(int rank) { if (rank == 1) lags(); meets(1); __asm__(""); }
int main(void) {
  int rank;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 8; ++i) step(rank);
  meets(0);
  MPI_Finalize();
}
"""


def place(text):
    return line_of(PROGRAMS / "sampled.cpp", text)


@needs_samples
class Stacks(SampledCase):
    def test_they_are_whole_in_optimised_code(self):
        report = self.sample(PROGRAM, "heavy", "inlined", "large")
        self.assert_spent(report, 0.3, *SCENE, "heavy")
        self.assert_spent(report, 0.1, *SCENE, "with_inlined", "folded_in")
        self.assert_spent(report, 0.1, *SCENE, "large_frame", "light")
        for text in ("call of folded_in", "line of folded_in"):
            self.assertGreater(report.line(place(text), "inclusive_s"), 0.07)
        [process] = report.tables["processes"]
        self.assertLess(process["incomplete_samples"], 0.02 * process["samples"])
        # It computes for half a second.
        self.assertAlmostEqual(process["samples"] * process["sampling_period_s"], 0.5, delta=0.25)

    def test_through_a_stripped_library_assembly_and_a_handler(self):
        self.call("gcc", "-O2", "-shared", "-fPIC", "-s", self.write("plugin.c", PLUGIN), "-o", "plugin.so")
        report = self.sample(PROGRAM, "library", "assembly", "handler", PLUGIN=self.folder / "plugin.so")
        self.assert_spent(
            report, 0.1, *SCENE, "through_library", "plugin_entry", "[plugin.so]", "called_back"
        )
        self.assert_spent(report, 0.1, *SCENE, "calls_assembly", "without_tables")
        self.assert_spent(report, 0.1, *SCENE, "interrupted", "raise", "in_handler")

    def test_the_jump_to_a_librarys_function_is_its_callers_time(self):
        self.call(
            "gcc", "-O2", "-shared", "-fPIC", self.write("tiny.c", "void tiny(void) {}"), "-o", "tiny.so"
        )
        source = "void tiny(void);\nint main(void) { for (int i = 0; i < 200000000; ++i) tiny(); }"
        self.call("gcc", "-O2", self.write("caller.c", source), self.folder / "tiny.so")
        report = self.sample("./a.out")
        self.assertGreater(report.seconds("main"), 0.05)
        self.assertEqual(report.ending("main", "[a.out]"), [])

    def test_behind_a_jump_under_generated_code_and_on_a_fiber(self):
        self.call("gcc", "-O1", self.write("odd.c", ODD_CALLERS))
        report = self.sample("./a.out")
        self.assert_spent(report, 0.2, "main", "dispatches", "kernel")
        self.assert_spent(report, 0.2, "main", "generates", "[generated code]", "called_back")
        self.assertGreater(report.seconds("on_fiber", "spins"), 0.14)
        self.assertLess(report.seconds("(incomplete stack)"), 0.02)

    def test_without_tables_they_come_from_debug_information_or_are_called_incomplete(self):
        build = "gcc", "-O1", "-fno-asynchronous-unwind-tables", self.write("nested.c", NESTED)
        self.call(*build, "-g")
        self.assert_spent(self.sample("./a.out"), 0.02, "main", "outer", "middle", "inner")
        self.call(*build)
        self.assert_spent(self.sample("./a.out"), 0.02, "(incomplete stack)", "inner")

    def test_blocked_time_lies_under_the_call_that_blocks(self):
        report = self.sample(PROGRAM, "light", "nap", "light")
        self.assert_spent(report, 0.3, *SCENE, "nap", "usleep", "(asleep)")
        self.assertGreater(report.line(place("line of nap"), "blocked_s"), 0.25)
        self.assertEqual(report.tables["blocked"][0]["name"], "usleep")
        bounds = {row["bound"]: row["critical_s"] for row in report.tables["bounds"]}
        self.assertAlmostEqual(bounds["blocked"], report.seconds("(asleep)"), delta=0.05)

    def test_sleeps_shorter_than_a_period_add_up(self):
        report = self.sample(PROGRAM, "turns")
        self.assertGreater(report.seconds("dozes", "usleep", "(asleep)"), 0.4)
        self.assertGreater(report.seconds("in_turns", "turn"), 0.1)

    def test_a_sleep_that_ends_as_another_thread_stops_is_no_wait_for_that(self):
        source = self.write("coincide.c", COINCIDING)
        for compiler in (["gcc"], ["gpucc", "gcc"]):
            with self.subTest(compiler):
                self.call(*compiler, "-O1", "-pthread", source)
                report = self.sample("./a.out", GPUPROF_STACKS="on")
                self.assertGreater(report.seconds("rests"), 0.2)
                waits = [row for row in report.tables["waits"] if "rests" in row["path"]]
                self.assertLess(sum(row["wait_s"] for row in waits), 0.25, waits)

    def test_nor_are_sleeps_with_joins_between_them_polls(self):
        self.call("gcc", "-O1", "-pthread", self.write("joins.c", JOINS_BETWEEN_SLEEPS))
        report = self.sample("./a.out")
        self.assertGreater(report.seconds("rests"), 0.2)
        waits = [row for row in report.tables["waits"] if "rests" in row["path"]]
        self.assertLess(sum(row["wait_s"] for row in waits), 0.25, waits)

    def test_an_idle_thread_that_is_joined_at_the_end_is_not_on_the_critical_path(self):
        for turns in 0, 10_000_000:
            with self.subTest(turns):
                self.call("gcc", "-O1", "-pthread", f"-DFIRST={turns}", self.write("idle.c", IDLING))
                report = self.sample("./a.out")
                critical = sum(row["critical_s"] for row in report.ending("work"))
                self.assertGreater(critical, 0.5 * report.seconds("work"))

    def test_nor_is_one_that_sleeps_in_a_loop_until_then(self):
        for compiler in (["gcc"], ["gpucc", "gcc"]):
            with self.subTest(compiler):
                self.call(*compiler, "-O1", "-pthread", self.write("monitor.c", MONITOR))
                report = self.sample("./a.out")
                self.assertIn("thread_join", [row["kind"] for row in report.tables["waits"]])
                self.assertIn("taken to have polled", " ".join(self.report().split()))
                critical = sum(row["critical_s"] for row in report.ending("work"))
                self.assertGreater(critical, 0.5 * report.seconds("work"))

    def test_nor_is_one_that_spins_until_then(self):
        self.call("gcc", "-O1", "-pthread", self.write("pool.c", SPINNING_POOL))
        report = self.sample("./a.out")
        if sum(row["wait_s"] for row in report.tables["waits"] if row["kind"] == "thread_join") > 0.004:
            self.skipTest("the machine is too busy for the thread to end at once")
        self.assertGreater(sum(row["critical_s"] for row in report.ending("work")), 0.9)

    def test_a_known_busy_wait_is_marked_and_is_no_work(self):
        for wait, marked in ("sched_yield", "sched_yield"), ("__builtin_ia32_pause", "serves"):
            with self.subTest(wait):
                self.call("gcc", "-O1", "-pthread", f"-DWAIT={wait}", self.write("pool.c", YIELDING_POOL))
                report = self.sample("./a.out")
                self.assertGreater(report.seconds(marked, marked + " [spinning]"), 0.2)
                critical = sum(row["critical_s"] for row in report.ending("work"))
                self.assertGreater(critical, 0.7 * report.seconds("work"))

    def test_a_main_thread_that_polls_for_a_while_waits_for_the_thread_that_ends_that(self):
        for paced, share in (0, 1), (10, 0):
            with self.subTest(paced):
                self.call("gcc", "-O1", "-pthread", f"-DPACED={paced}", self.write("polls.c", POLLING_MAIN))
                report = self.sample("./a.out")
                (work,) = report.ending("work")
                self.assertAlmostEqual(work["critical_s"] / work["exclusive_s"], share, delta=0.2)

    def test_a_prediction_says_how_long_the_run_takes_whether_or_not_such_a_thread_polls(self):
        self.call("gcc", "-O1", "-pthread", self.write("monitor.c", MONITOR))
        work = self.sample("./a.out").seconds("work")
        asked = ("gpuprof", "whatif", self.output, "--faster", "work=2")
        (run,) = json.loads(self.call(*asked, "--format", "json").stdout)["run"]
        self.assertAlmostEqual(run["saved_s"], work / 2, delta=0.15 * work)
        self.assertAlmostEqual(run["longest_s"], run["length_s"], delta=0.05 * work)
        self.assertIn("needs all its time", " ".join(self.call(*asked).stdout.split()))

    def ask(self, kind):
        """This process answers the program after a second."""
        self.output = self.folder / kind
        shutil.rmtree(self.output, ignore_errors=True)
        words = ["gpuprof", "run", "--output", self.output, "--", "./a.out"]
        with contextlib.ExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            near, far = [end.detach() for end in socket.socketpair()] if kind == "unix" else os.pipe()
            stack.callback(os.close, far)
            words += [str(listener.getsockname()[1])] if kind == "tcp" else []
            program = subprocess.Popen(
                words,
                cwd=self.folder,
                env=environment(),
                stdin=near,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            os.close(near)
            end = stack.enter_context(listener.accept()[0]).fileno() if kind == "tcp" else far
            program.stdout.read(1)
            time.sleep(1)
            os.write(end, b"!")
            program.communicate()
        return Report(json.loads(self.report("--format", "json")))

    def test_a_wait_for_another_program_is_none_for_a_thread_that_works_meanwhile(self):
        for kind, polls in ("tcp", 0), ("unix", 1), ("pipe", 0), ("tcp", 2), ("unix", 3), ("tcp", 4):
            with self.subTest(kind, polls=polls):
                self.call("gcc", "-O1", "-pthread", f"-DPOLLS={polls}", self.write("client.c", CLIENT))
                report = self.ask(kind)
                critical = sum(row["critical_s"] for row in report.paths if "asks" in row["names"])
                cause = "the run or the outside" if polls == 4 else "the outside"
                self.assertGreater(report.seconds(f"(blocked on {cause})"), 0.5)
                self.assertGreater(critical, 0.5)

    def test_a_connection_within_the_run_is_not_the_outside(self):
        report = self.sample(sys.executable, self.write("own.py", OWN_SERVER))
        self.assertGreater(report.seconds("(blocked)"), 0.5)
        self.assertEqual(report.ending("(blocked on the outside)"), [])

    def test_the_end_of_a_go_program_is_no_crash(self):
        for section, is_cut_short in (".go.buildinfo", False), (".other", True):
            with self.subTest(section):
                self.call("gcc", f'-DSECTION="{section}"', self.write("go.c", LIKE_GO))
                [process] = self.sample("./a.out").tables["processes"]
                self.assertEqual(process["is_cut_short"], is_cut_short)

    def test_but_its_being_killed_is(self):
        self.call("gcc", '-DSECTION=".go.buildinfo"', self.write("go.c", LIKE_GO))
        result = self.call("gpuprof", "run", "--", "./a.out", "killed", status=-signal.SIGKILL)
        self.assertIn("cut short", result.stderr)

    def test_a_program_that_resets_the_signal_in_assembly_is_told_the_remedy(self):
        self.call("gcc", "-O1", self.write("resets.c", RESETS_SIGNAL))
        self.assertIn("--stacks off", self.call("gpuprof", "run", "--", "./a.out", status=None).stderr)
        self.call("gpuprof", "run", "--stacks", "off", "--", "./a.out")

    def test_the_stacks_of_go_are_whole(self):
        self.call("gcc", "-O0", "-fno-asynchronous-unwind-tables", self.write("go.c", GOROUTINE))
        report = self.sample("./a.out")
        self.assertGreater(report.seconds("task", "spins"), 0.9 * report.seconds("spins"))
        self.assertLess(report.seconds("(incomplete stack)"), 0.1 * report.seconds("spins"))

    def test_threads_that_are_started_through_no_import(self):
        self.call("gcc", "-O1", "-D_GNU_SOURCE", self.write("unseen.c", UNSEEN_THREAD))
        self.assertGreater(self.sample("./a.out").seconds("work"), 0.2)
        # The C library takes the signal at one that is not seen. A recorded call gets it back.
        self.assertGreater(self.sample("./a.out", "unseen.c").seconds("work"), 0.2)
        self.assertNotIn("signal 33", self.result.stderr)
        self.assertIn("took signal 33", self.call("gpuprof", "run", "--", "./a.out", "/dev/null").stderr)

    def test_a_wait_for_a_mutex_leads_to_its_holder(self):
        for compiler in (["gcc"], ["gpucc", "gcc"]):
            with self.subTest(compiler):
                self.call(*compiler, "-O1", "-fopenmp", self.write("mutex.c", MUTEX))
                report = self.sample("./a.out", GPUPROF_STACKS="on")
                critical = sum(row["critical_s"] for row in report.ending("holds"))
                self.assertGreater(critical, 0.8 * report.seconds("holds"))
                words = "whatif", self.output, "--faster", "holds=2", "--format", "json"
                (run,) = json.loads(self.call("gpuprof", *words).stdout)["run"]
                self.assertGreater(run["saved_s"], 0.4 * report.seconds("holds"))

    def test_the_critical_path_leads_to_a_pool_that_never_rests(self):
        for processes in 0, 1:
            with self.subTest(processes):
                self.call("gcc", "-O1", "-fopenmp", f"-DPROCESSES={processes}", self.write("pool.c", POOL))
                report = self.sample("./a.out")
                length = sum(row["critical_s"] for row in report.paths)
                self.assertGreater(sum(row["critical_s"] for row in report.ending("work")), 0.6 * length)
                words = "whatif", self.output, "--faster", "work=2", "--format", "json"
                (run,) = json.loads(self.call("gpuprof", *words).stdout)["run"]
                self.assertGreater(run["saved_s"], 0.3 * run["length_s"])

    def test_sources_that_have_moved(self):
        source = self.write("cluster/src/coincide.c", COINCIDING)
        self.call("gcc", "-O1", "-g", "-pthread", source)
        self.sample("./a.out")
        (self.folder / "cluster").rename(self.folder / "laptop")
        self.write("laptop/coincide.c", "another file of that name\n" * 20)
        self.assertIn("cannot be read here", self.report("--function", "rests"))
        self.assertIn("TIMER_ABSTIME", self.report("--function", "rests", "--source", "laptop"))
        self.assertIn("TIMER_ABSTIME", self.report("--format", "html", "--source", "laptop"))

    def test_time_in_the_kernel_is_the_callers(self):
        report = self.sample(PROGRAM, "light", "kernel", "light")
        self.assertGreater(report.seconds("in_kernel", "mmap") + report.seconds("in_kernel", "munmap"), 0.2)

    def test_threads_and_children(self):
        report = self.sample(PROGRAM, "threads", "fork")
        self.assertGreater(report.seconds("worker", "heavy"), 0.25)
        self.assertGreater(report.seconds(*SCENE, "forks", "heavy"), 0.25)
        self.assertGreater(report.seconds("waits_for_worker", "pthread_join"), 0.25)
        self.assertEqual(report.ending("idler"), [])
        critical = sum(row["critical_s"] for row in report.paths if "worker" in row["names"])
        self.assertGreater(critical, 0.25)

    def test_calls_hang_under_their_callers_and_short_functions_keep_their_shares(self):
        report = self.sample(PROGRAM, "calls", GPUPROF_STACKS="4kHz")
        calls = {row["names"]: (row["calls"], row["bytes"]) for row in report.ending("pwrite")}
        outer = *SCENE, "between_calls"
        self.assertEqual(
            calls,
            {
                (*outer, "saves_first", "pwrite"): (4000, 4000),
                (*outer, "saves_second", "pwrite"): (4000, 8000),
            },
        )
        self.assertEqual(
            report.ending("saves_first", "pwrite")[0]["launch_line"], place("line of saves_first")[1]
        )
        three, one = report.seconds("three_parts"), report.seconds("one_part")
        self.assertAlmostEqual(three / (three + one), 0.75, delta=0.2)
        self.assertGreater(three + one, 0.7 * (report.seconds("between_calls") - report.seconds("pwrite")))

    def test_binding_a_function_is_no_time_in_it(self):
        self.call("gcc", "-fno-builtin", "-Wl,-z,lazy", self.write("binds.c", BINDS))
        # The loader then binds at every call, which takes a hundred times as long as the call.
        report = self.sample("env", "LD_BIND_NOT=1", "./a.out", GPUPROF_STACKS="10kHz")
        self.assertLess(report.seconds("abs"), report.seconds("main") / 2)

    def test_calls_that_are_recorded_in_runs_are_not_sampled_too(self):
        self.call("gcc", "-O2", self.write("writes.c", WRITES))
        report = self.sample("./a.out", GPUPROF_STACKS="10kHz")
        rows = {row["is_sampled"]: row for row in report.ending("fwrite")}
        self.assertEqual(rows[False]["calls"], 500000)
        self.assertLess(rows.get(True, {}).get("inclusive_s", 0), 0.03 * report.seconds("computes"))

    def test_the_constructors_and_destructors_of_libraries_are_start_up_and_shutdown(self):
        spins = "for (volatile long i = 0; i < 100000000; ++i) {}"
        kinds = {"constructor": "prepares", "destructor": "tidies"}
        source = "".join(
            f"__attribute__(({kind})) void {name}(void) {{ {spins} }}" for kind, name in kinds.items()
        )
        self.call("gcc", "-shared", "-fPIC", self.write("library.c", source), "-o", "library.so")
        main = self.write("main.c", f"int main(void) {{ {spins} }}")
        self.call("gcc", main, "-Wl,--no-as-needed", self.folder / "library.so")
        report = self.sample("./a.out")
        self.assertGreater(report.seconds("library start-up", "prepares"), report.seconds("main") / 4)
        self.assertGreater(report.seconds("exit", "library shutdown", "tidies"), report.seconds("main") / 4)
        summary = self.call("gpuprof", "report", self.output, "--width", "0").stdout
        self.assertRegex(summary, r"\b[3-9]\d% start-up and shutdown")

    def test_a_program_does_not_wait_while_a_perf_event_is_opened(self):
        self.call("gcc", self.write("slow.c", SLOW_PERF_EVENT), "-o", "slow")
        self.call("gcc", self.write("loads.c", LOADS_MEANWHILE))
        self.sample("./a.out", launcher=["./slow"])
        self.assertTrue((self.folder / "loaded").exists())

    def test_looking_at_a_library_that_is_loaded_is_set_up(self):
        imports = "".join(f".weak f{i}; call f{i}@PLT\n" for i in range(200_000))
        assembly = self.write("many.s", f'.section .note.GNU-stack,"",@progbits\n.text\n{imports}')
        self.call("gcc", "-shared", "-Wl,-z,lazy", assembly, "-o", "many.so")
        loads = '#include <dlfcn.h>\nint main(void) { return !dlopen("./many.so", RTLD_LAZY); }'
        self.call("gcc", "-O2", self.write("loads.c", loads))
        report = self.sample("./a.out", GPUPROF_STACKS="10kHz")
        self.assertGreater(report.seconds("gpuprof set-up"), report.seconds("dlopen") / 2)
        self.assertEqual(report.ending("dl_iterate_phdr"), [])

    def test_reading_unwind_rules_for_a_call_is_set_up(self):
        # So many functions take milliseconds to index.
        functions = "".join(f"f{i}: .cfi_startproc; ret; .cfi_endproc\n" for i in range(300_000))
        assembly = self.write("many.s", f'.section .note.GNU-stack,"",@progbits\n.text\n{functions}')
        self.call("gcc", "-O2", "-Wl,--no-eh-frame-hdr", self.write("opens.c", OPENS), assembly)
        report = self.sample("./a.out", GPUPROF_STACKS="1")
        self.assertGreater(report.seconds("main", "fopen", "gpuprof set-up"), 0.001)

    @needs("mpicc", "mpirun")
    def test_waits_of_ranks_are_blamed_on_functions_and_lines(self):
        source = self.write("ranks.c", RANKS)
        self.call("mpicc", "-O2", "-g", source)
        report = self.sample(
            *("mpirun", "-n", 2, "./a.out"),
            OMPI_ALLOW_RUN_AS_ROOT=1,
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
            OMPI_MCA_rmaps_base_oversubscribe=1,
        )
        self.assertEqual([row["rank"] for row in report.tables["processes"]], [0, 1])
        first, second = (line_of(source, f"{which} barrier")[1] for which in ("first", "second"))
        self.assertEqual(
            {(row["names"][:-1], row["launch_line"]): row["calls"] for row in report.ending("MPI_Barrier")},
            {
                (("main", "step", "meets"), first): 16,
                (("main", "step", "meets"), second): 16,
                (("main", "meets"), first): 2,
            },
        )
        caused = [row for row in report.tables["causes"] if "lags" in row["path"]]
        self.assertEqual({row["rank"] for row in caused}, {1})
        self.assertGreater(sum(row["caused_wait_s"] for row in caused), 0.2)

    def test_under_hooks_only_when_asked(self):
        hooked = BUILT / "sampled_hooked"
        self.assertFalse(any(row["is_sampled"] for row in self.sample(hooked, "inlined").paths))
        report = self.report_of(hooked, "inlined", "nap", "tiny", GPUPROF_STACKS=1000)
        self.assert_spent(report, 0.1, *SCENE, "with_inlined", "folded_in")
        self.assert_spent(report, 0.3, *SCENE, "nap", "usleep", "(asleep)")
        self.assertEqual([row["calls"] for row in report.ending("with_inlined") if row["calls"]], [1])
        # A sample may fall between the function's first instruction and its hook.
        unhooked = sum(row["inclusive_s"] for row in report.ending("with_inlined") if row["is_sampled"])
        self.assertLess(unhooked, 0.05 * report.seconds("with_inlined"))
        tiny = {row["is_sampled"]: row for row in report.ending("calls_tiny", "tiny")}
        self.assertTrue(tiny[False]["is_throttled"])
        self.assertGreater(tiny[True]["inclusive_s"], 0.1)

    def test_a_window_leaves_samples_out(self):
        report = self.sample(PROGRAM, "light", "nap", "nap", "inlined", GPUPROF_WINDOW=":500ms")
        self.assertEqual(report.ending("with_inlined"), [])
        self.sample(PROGRAM, "light", "inlined")
        inside = Report(json.loads(self.report("--window", "with_inlined", "--format", "json")))
        self.assertEqual(inside.seconds("light"), 0)
        self.assertGreater(inside.line(place("line of folded_in"), "inclusive_s"), 0.07)


@needs_samples
class Processes(SampledCase):
    def programs(self):
        events = Trace(self.output).events("ProgramBegin")
        return [os.path.basename(event.program_name) for _, event in events]

    def test_shells_and_small_tools_are_left_out(self):
        script = (
            f"date; ls / | wc; for i in $(seq 100); do cat /etc/passwd; done; env {PROGRAM} light; sleep 0.1"
        )
        self.sample("sh", "-c", script)
        self.assertEqual(self.programs(), ["sampled"])

    def test_a_worker_that_its_pool_ends_is_not_cut_short_but_a_program_that_times_out_is(self):
        script = self.write(
            "pool.py",
            "import multiprocessing\nwith multiprocessing.Pool(2) as pool: pool.map(sum, [range(10**7)] * 4)",
        )
        rows = self.sample(sys.executable, script).tables["processes"]
        self.assertGreater(len(rows), 1)
        self.assertEqual({row["is_cut_short"] for row in rows}, {False})
        self.call("gpuprof", "diff", self.output, self.output, "--fail-above", 10)
        command = f"timeout 0.5 {sys.executable} -c 'while True: pass'; true"
        self.assertIn(
            True, [row["is_cut_short"] for row in self.sample("sh", "-c", command).tables["processes"]]
        )

    def test_forks_that_share_the_work_are_kept_however_little_each_does(self):
        script = (
            "import os\nsum(range(10**7))\nfor i in range(4):\n"
            "    if os.fork() == 0:\n"
            "        os._exit(os.write(os.open(f'part{i}', os.O_CREAT | os.O_WRONLY), b'abc') - 3)\n"
            "    os.wait()\n"
        )
        files = self.sample(sys.executable, "-c", script).tables["files"]
        self.assertEqual([row["bytes_written"] for row in files if "/part" in row["file"]], [3] * 4)

    def test_a_command_that_only_waits_is_kept(self):
        report = self.sample("sh", "-c", "sleep 0.3; exit 0")
        self.assertEqual(self.programs(), ["sleep"])
        self.assertGreater(report.seconds("(asleep)"), 0.25)

    def test_a_daemon_does_not_hold_the_run_open(self):
        os.mkfifo(self.folder / "pipe")
        self.addCleanup((self.folder / "pipe").write_text, "")
        self.sample("sh", "-c", f"cat pipe >/dev/null 2>&1 & {PROGRAM} light")
        self.assertNotIn("left processes running", self.result.stderr)
        self.assertEqual(self.programs(), ["sampled"])

    def test_but_one_that_has_kernels_is_waited_for_and_any_other_gets_a_folder_once_it_uses_cuda(self):
        for section, busy in (".nv_fatbin", 0), (".other", 0), (".other", 1):
            with self.subTest(section, busy=busy):
                source = self.write("late.c", LATE_DAEMON)
                self.call("gcc", f'-DSECTION="{section}"', f"-DBUSY={busy}", source, "-ldl")
                names = "run", "said", "first", "second"
                run, said, *gates = (self.folder / f"{name}{section}{busy}" for name in names)
                command = f"./a.out {gates[0]} {gates[1]} >{said} 2>&1 & {PROGRAM} light"
                self.call("gpuprof", "run", "--output", run, "--", "sh", "-c", command)
                time.sleep(1)
                for step, gate in enumerate(gates):
                    self.assertFalse(Path(f"{run}.1").exists())
                    gate.touch()
                    self.wait_until(lambda said=said, step=step: f"step {step}" in said.read_text())
                self.output = run if section == ".nv_fatbin" else Path(f"{run}.1")
                self.wait_until((self.output / "traces.otf2").exists)
                self.call("gpuprof", "check", self.output)
                self.assertIn("a.out", self.programs())
                self.assertNotIn("gpuprof_pause", self.report())
                self.assertGreater(Report(json.loads(self.report("--format", "json"))).seconds("main"), 0.05)
                self.assertEqual("in a new folder" in said.read_text(), section == ".other")

    def test_children_that_are_killed_as_they_begin_leave_no_shared_memory(self):
        def unattached():
            rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
            return {row[1] for row in rows if row[6] == "0"}

        before = unattached()
        self.call("gcc", self.write("kills.c", KILLS_AT_ONCE))
        self.call("gpuprof", "run", "--", "./a.out")
        self.wait_until(lambda: unattached() <= before)

    def test_a_thread_may_use_files_as_it_ends(self):
        self.call("gcc", "-pthread", self.write("logs.c", LOGS_AS_IT_ENDS))
        self.assertEqual([row["calls"] for row in self.sample("./a.out").ending("fopen")], [1])

    def test_the_rate_can_be_chosen(self):
        [process] = self.sample(PROGRAM, "heavy", GPUPROF_STACKS="50Hz").tables["processes"]
        self.assertEqual(process["sampling_period_s"], 0.02)
        self.assertLess(process["samples"], 30)
        report = self.sample(PROGRAM, "light", GPUPROF_STACKS="off")
        self.assertEqual([row["name"] for row in report.paths], ["(outside every region)"])
        for bad in ("fast", "-1", "1MHz", "21kHz"):
            self.assertIn(
                "samples a second", self.call("gpuprof", "run", f"--stacks={bad}", "true", status=2).stderr
            )


@needs_samples
class Reports(SampledCase):
    def test_a_profile_has_them_too(self):
        report = self.sample(PROGRAM, "light", "nap", "threads", "calls", GPUPROF_MODE="profile")
        self.assert_spent(report, 0.1, *SCENE, "light")
        self.assert_spent(report, 0.3, "worker", "heavy")
        self.assertGreater(report.line(place("line of nap"), "blocked_s"), 0.25)
        self.assertEqual([row["calls"] for row in report.ending("saves_first", "pwrite")], [4000])

    def test_no_format_counts_calls_of_them(self):
        report = self.sample(PROGRAM, "heavy", "inlined")
        [heavy] = report.ending("heavy")
        self.assertEqual((heavy["calls"], heavy["longest_s"], heavy["is_sampled"]), (None, None, True))
        self.assertRegex(self.report("--all"), r" - +heavy  sampled\.cpp")
        self.assertRegex(self.report(), r"estimates, from \d+ samples by")
        trace = Trace(self.output)
        self.assertEqual({visit.region.paradigm for visit in trace.visits}, {otf2.Paradigm.SAMPLING})
        in_trace = sum(visit.end - visit.start for visit in trace.named("heavy"))
        self.assertAlmostEqual(in_trace / 1e9, heavy["inclusive_s"])

        folded = dict(line.rsplit(" ", 1) for line in self.report("--format", "folded").splitlines())
        under_heavy = [
            int(time) for path, time in folded.items() if path.startswith(";".join((*SCENE, "heavy")))
        ]
        self.assertAlmostEqual(sum(under_heavy) / 1e6, heavy["inclusive_s"], places=4)
        self.assertRegex(
            self.report("--function", "folded_in"), r"ms +\d+ +SPEND\(0\.1\);  // line of folded_in"
        )
        wrong = self.call("gpuprof", "report", self.output, "--function", "heavi", status=1)
        self.assertIn("did you mean heavy?", wrong.stderr)
        self.report("--format", "tau", "-o", "tau")
        self.assertRegex(
            (self.folder / "tau" / "profile.0.0.0").read_text(), r'"heavy[^=\n]*" 0 0 .*TAU_SAMPLE'
        )
        self.assertIn('"heavy"', self.report("--format", "perfetto"))
        self.report("--format", "html", "-o", "page.html")
        self.assertIn("// line of folded_in", (self.folder / "page.html").read_text())

    def test_diff_judges_them_beyond_chance(self):
        self.sample(PROGRAM, "light", GPUPROF_MODE="profile")
        [file] = self.output.glob("profiles/*.json")

        def scaled(name, factor):
            """The profile with this much of its time in `light` and inside it, out of 10 samples."""
            profile = json.loads(file.read_text())
            [light] = (i for i, region in enumerate(profile["regions"]) if region["name"] == "light")
            for entry in profile["locations"][0]["paths"]:
                if entry.get("path") and profile["paths"][entry["path"]].get("region", 0) == light:
                    entry["measures"]["inclusive"] = int(
                        factor * 10 * profile["processes"][0]["sampling"]["period_ns"]
                    )
            return self.write(name, json.dumps(profile))

        gate = "gpuprof", "diff", "--fail-above", 10, "--ignore-below", 0, scaled("before.json", 1)
        self.assertRegex(self.call(*gate, scaled("chance.json", 1.5)).stdout, r"\+50\.0% .* - +- +light")
        self.assertRegex(self.call(*gate, scaled("slower.json", 4), status=1).stdout, "FAILS light")


main()
