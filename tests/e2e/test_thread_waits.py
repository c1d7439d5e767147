"""Threads that wait for each other's signals, in a program that gpucc builds. Times come from the trace as
python3-otf2 reads it."""

import platform
import unittest

from harness import SANITIZE, main
from model_cases import MODELS, ModelCase, seconds_in

UNANSWERED = """
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
void unlock(void* unused) { puts("cancelled"), pthread_mutex_unlock(&mutex); }
void* waits(void* unused) {
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(unlock, 0);
  for (;;) pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(0);
}
int main(void) {
  pthread_t cancelled, left;
  sem_t empty;
  struct timespec soon;
  pthread_create(&cancelled, 0, waits, 0), pthread_create(&left, 0, waits, 0);
  sem_init(&empty, 0, 0);
  clock_gettime(CLOCK_REALTIME, &soon);
  ++soon.tv_sec, soon.tv_nsec = 100000000;
  printf("%d\\n", sem_timedwait(&empty, &soon) == -1 && errno == ETIMEDOUT);
  pthread_cancel(cancelled), pthread_join(cancelled, 0);
}
"""
INSIDE_CALL = """
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>
sem_t answer;
__attribute__((no_instrument_function)) void waits(int signal) { sem_wait(&answer); }
void* interrupts(void* other) {
  usleep(100000), pthread_kill(*(pthread_t*)other, SIGUSR1), usleep(20000), sem_post(&answer);
  return 0;
}
int main(void) {
  pthread_t self = pthread_self(), thread;
  sem_init(&answer, 0, 0), signal(SIGUSR1, waits);
  pthread_create(&thread, 0, interrupts, &self), pthread_join(thread, 0);
}
"""
# An older condition variable is only a pointer, and what follows it here is the program's.
OLDER_KIND = """
#include <pthread.h>
#include <stdio.h>
#include <string.h>
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
union { pthread_cond_t condition; void* words[6]; } older;
int main(void) {
  pthread_cond_signal(&older.condition);
  printf("%d\\n", older.words[0] != 0);
}
"""


@unittest.skipIf(SANITIZE, "the sanitizers stand in for these functions themselves")
class ThreadWaits(ModelCase):
    def run_pool(self, means):
        if not (self.folder / "pool").exists():
            self.call("gpucc", "g++", "-std=c++20", "-O2", "-pthread", MODELS / "pool.cpp", "-o", "pool")
        trace = self.record("./pool", means)
        return {name: seconds_in(trace.named(name)) for name in ("long_share", "short_share", "tidy")}

    def assert_critical(self, seconds):
        found = dict.fromkeys(seconds, 0)
        for row in self.table("critical_path"):
            found[row["name"]] = found.get(row["name"], 0) + row["critical_s"]
        for name, time in found.items():
            self.assertAlmostEqual(time, seconds.get(name, 0), delta=0.03, msg=name)

    def test_the_critical_path_follows_a_pools_signals(self):
        for means in "condition", "timed_condition", "semaphore", "latch":
            with self.subTest(means):
                seconds = self.run_pool(means)
                self.assert_critical(seconds | {"short_share": 0})
                self.assertAlmostEqual(self.waited("thread"), seconds["long_share"], delta=0.03)
                gain = seconds["long_share"] - seconds["short_share"]
                self.assertAlmostEqual(self.saved_by("long_share=10"), gain, delta=0.03)
                blocked = self.table("blocked")
                self.assertAlmostEqual(
                    sum(row["main_threads_s"] for row in blocked), seconds["long_share"], delta=0.03
                )

    def test_the_last_to_come_holds_up_a_barrier_and_its_holder_a_mutex(self):
        for means in "barrier", "mutex":
            with self.subTest(means):
                seconds = self.run_pool(means)
                self.assert_critical(seconds | {"short_share": 0})
                waited = seconds["long_share"] - seconds["short_share"]
                self.assertAlmostEqual(self.waited("thread"), waited, delta=0.03)

    def test_a_wait_may_time_out_be_cancelled_or_never_end(self):
        self.call("gpucc", "gcc", "-pthread", self.write("app.c", UNANSWERED))
        trace = self.record("./a.out")
        self.assertEqual(self.result.stdout, "1\ncancelled\n")
        self.assertEqual(trace.paths["main", "sem_timedwait"], 1)
        self.assertEqual(trace.paths["waits", "pthread_cond_wait"], 2)
        # The two threads may meet at their mutex.
        self.assertEqual([row for row in self.table("waits") if row["name"] == "sem_timedwait"], [])

    def test_a_wait_inside_a_recorded_call_is_part_of_that(self):
        self.call("gpucc", "gcc", "-pthread", self.write("app.c", INSIDE_CALL))
        trace = self.record("./a.out")
        self.assertEqual(trace.named("sem_wait"), [])
        self.assertGreater(self.waited("thread_join"), 0.11)

    @unittest.skipUnless(platform.machine() == "x86_64", "only there has glibc two kinds")
    def test_the_older_kind_of_condition_variable_is_left_alone(self):
        self.call("gpucc", "gcc", "-pthread", self.write("app.c", OLDER_KIND))
        self.record("./a.out")
        self.assertEqual(self.result.stdout, "1\n")


main()
