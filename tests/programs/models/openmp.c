// Each scene has a known answer. Work is sleeping, so that the answers hold on a busy machine too.

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OUTLINED __attribute__((noinline))

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

OUTLINED void work(int milliseconds) {
  for (const double end = now() + 1e-3 * milliseconds; now() < end;) usleep(500);
}

// It prints how long the mean thread has waited, by its own clock.
OUTLINED void uneven(void) {
  double waited = 0;
  for (int step = 0; step < 4; ++step) {
    double ends[3];
#pragma omp parallel num_threads(3)  // uneven
    {
      work(omp_get_thread_num() == 2 ? 80 : 20);
      ends[omp_get_thread_num()] = now();
    }
    const double last = ends[0] > ends[1] && ends[0] > ends[2] ? ends[0]
                        : ends[1] > ends[2]                    ? ends[1]
                                                               : ends[2];
    waited += last - (ends[0] + ends[1] + ends[2]) / 3;
  }
  printf("%f\n", waited);
}

OUTLINED void alone(void) { work(150); }

OUTLINED void step(int* visits) {
#pragma omp parallel num_threads(2)  // step
  {
    work(1);
#pragma omp atomic
    ++*visits;
  }
  ++*visits;
}
OUTLINED void first_caller(int* visits) { step(visits), ++*visits; }
OUTLINED void second_caller(int* visits) { step(visits), step(visits), ++*visits; }

static void callers(void) {
  int visits = 0;
  first_caller(&visits);
  second_caller(&visits);
  printf("%d\n", visits);
}

OUTLINED void constructs(void) {
  long sum = 0;
  int order[6];
  int next = 0;
  omp_lock_t lock;
  omp_nest_lock_t nested;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nested);
#pragma omp parallel num_threads(2)
  {
#pragma omp for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 100; ++i) sum += i;
#pragma omp for ordered schedule(dynamic)
    for (int i = 0; i < 6; ++i) {
#pragma omp ordered
      order[next++] = i;
    }
#pragma omp sections
    {
#pragma omp section
      work(1);
#pragma omp section
      work(1);
    }
#pragma omp critical(named)
    sum += 1000;
#pragma omp barrier
    omp_set_lock(&lock);
    sum += 10000;
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nested);
    omp_set_nest_lock(&nested);
    omp_unset_nest_lock(&nested);
    omp_unset_nest_lock(&nested);
  }
  printf("%ld %d %d\n", sum, order[0], order[5]);
}

OUTLINED void contended(void) {
  int held = 0;
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 2; ++i) {
#pragma omp barrier
#pragma omp critical
    work(50), ++held;
  }
  printf("%d\n", held);
}

OUTLINED long fibonacci(int n) {
  if (n < 2) return n;
  long left = 0;
  long right = 0;
#pragma omp task shared(left)
  left = fibonacci(n - 1);
#pragma omp task shared(right)
  right = fibonacci(n - 2);
#pragma omp taskwait
  return left + right;
}

static void recursion(int n) {
  long result = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  result = fibonacci(n);
  printf("%ld\n", result);
}
static void few_tasks(void) { recursion(10); }
static void many_tasks(void) { recursion(27); }

// Every way in which a task gets its data.
OUTLINED void task_data(void) {
#ifdef __clang__
  int varying[3];
#else
  int length = 3;
  int varying[length];
#endif
  struct {
    _Alignas(64) char bytes[8192];
  } large = {{7}};
  long sums[5] = {0};
  long reduced = 0;
  varying[2] = 5;
#pragma omp parallel num_threads(2) shared(sums)
#pragma omp single
  {
#pragma omp task firstprivate(varying)
    sums[0] = varying[2];
#pragma omp task firstprivate(large)
    sums[1] = large.bytes[0];
    omp_event_handle_t event;
#pragma omp task detach(event)
    sums[2] = 9, omp_fulfill_event(event);
#pragma omp taskloop num_tasks(4)
    for (int i = 0; i < 100; ++i) {
#pragma omp atomic
      sums[3] += i;
    }
#pragma omp taskloop num_tasks(4) reduction(+ : reduced)
    for (long i = 0; i < 10; ++i) reduced += i;
#pragma omp taskgroup
    {
#pragma omp task if (0)
      sums[4] = 11;
    }
  }
  printf("%ld %ld %ld %ld %ld %ld\n", sums[0], sums[1], sums[2], sums[3], sums[4], reduced);
}

// Three tasks of 60 ms, each of which needs the last.
OUTLINED void chain(void) {
  int link = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 3; ++i) {
#pragma omp task depend(inout : link)
    work(60), ++link;
  }
  printf("%d\n", link);
}

OUTLINED void nested(void) {
  int visits = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 2; ++i) step(&visits);
  printf("done\n");
}

OUTLINED void flood_of_locks(void) {
  long count = 0;
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 1000000; ++i) {
#pragma omp critical
    ++count;
  }
  printf("%ld\n", count);
}

static void killed(void) { raise(SIGKILL); }

OUTLINED void* helper(void* unused) { return work(100), unused; }
OUTLINED void spawn(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, helper, NULL) != 0 || pthread_join(thread, NULL) != 0) abort();
}

OUTLINED void offloaded(void) {
  double values[64] = {1};
#pragma omp target data map(tofrom : values)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; ++i) values[i] += 2;
#pragma omp target update from(values)
  }
  printf("%g\n", values[0]);
}

int main(int count, char** words) {
#define SCENE(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*play)(void);
  } kScenes[] = {SCENE(uneven),    SCENE(alone),     SCENE(callers),        SCENE(constructs),
                 SCENE(contended), SCENE(few_tasks), SCENE(many_tasks),     SCENE(task_data),
                 SCENE(chain),     SCENE(nested),    SCENE(flood_of_locks), SCENE(killed),
                 SCENE(spawn),     SCENE(offloaded)};
  for (int word = 1; word < count; ++word) {
    for (size_t i = 0; i < sizeof kScenes / sizeof *kScenes; ++i) {
      if (strcmp(words[word], kScenes[i].name) == 0) kScenes[i].play();
    }
  }
  return 0;
}
