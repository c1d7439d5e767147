// Programs that a careless guest would disturb. The first argument names the scene.
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <gpuprof.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int calls;
__attribute__((noinline)) void work(void) { ++calls; }

static void work_often(int times) {
  while (times-- > 0) work();
}

static void wait_for_file(const char* name) {
  for (int tries = 0; access(name, F_OK) != 0 && tries < 6000; ++tries) usleep(10000);
}

static int reuse_standard_error(char** arguments) {
  fclose(stderr);
  return fputs("data\n", fopen(arguments[0], "w")) < 0;
}

static int become_reaper(char** arguments) {
  return prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || execv(arguments[0], arguments) != 0;
}

static int reap(char** arguments) {
  (void)arguments;
  if (fork() == 0) _exit(0);
  int children = 0;
  while (wait(NULL) > 0) ++children;
  work();
  return printf("%d\n", children) < 0;
}

static int count_threads(char** arguments) {
  (void)arguments;
  work_often(300000);
  int entries = 0;
  for (DIR* tasks = opendir("/proc/self/task"); readdir(tasks) != NULL;) ++entries;
  return printf("%d\n", entries - 2) < 0;
}

static pthread_barrier_t all_alive;

static void* work_among_many(void* unused) {
  work_often(100);
  pthread_barrier_wait(&all_alive);
  return unused;
}

static int keep_many_threads(char** arguments) {
  const int count = atoi(arguments[0]);
  pthread_t* const threads = calloc(count, sizeof *threads);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_barrier_init(&all_alive, NULL, count);
  for (int i = 0; i < count; ++i) {
    if (pthread_create(&threads[i], &attributes, work_among_many, NULL) != 0) exit(1);
  }
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  free(threads);
  return 0;
}

static int trap_inexact(char** arguments) {
  if (arguments[0] != NULL) feenableexcept(FE_INEXACT);
  work_often(300000);
  for (int i = 0; i < 1000; ++i) {
    char name[16];
    snprintf(name, sizeof name, "r%d", i);
    gpuprof_region_begin(name);
    gpuprof_region_end(name);
  }
  return fetestexcept(FE_ALL_EXCEPT) != 0;
}

static void* read_for_ever(void* unused) { return getchar() == 0 ? unused : NULL; }

static int exit_while_reading(char** arguments) {
  (void)arguments;
  int ends[2];
  pthread_t reader;
  if (pipe(ends) != 0 || dup2(ends[0], STDIN_FILENO) < 0 ||
      pthread_create(&reader, NULL, read_for_ever, NULL) != 0)
    return 1;
  usleep(20000);
  work();
  return 0;
}

static int be_daemon(char** arguments) {
  work();
  if (daemon(1, 0) != 0) return 1;
  wait_for_file(arguments[0]);
  work();
  return 0;
}

// The shell is gone before the second program starts.
static int start_in_background(char** arguments) {
  work();
  if (system(arguments[0]) != 0) return 1;
  wait_for_file(arguments[1]);
  struct rlimit locks;
  return getrlimit(RLIMIT_LOCKS, &locks) != 0 || locks.rlim_cur != locks.rlim_max;
}

static int close_output(char** arguments) {
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  wait_for_file(arguments[0]);
  work();
  return 0;
}

static int use_and_remove(char** arguments) {
  void* const library = dlopen(arguments[0], RTLD_NOW);
  ((void (*)(void))dlsym(library, "in_plugin"))();
  return dlclose(library) != 0 || unlink(arguments[0]) != 0;
}

static int work_until(char** arguments) {
  work();
  fclose(fopen("ready", "w"));
  wait_for_file(arguments[0]);
  work_often(1000000);
  return 0;
}

static volatile sig_atomic_t signals;
static void count_signal(int signal) { signals += signal != 0; }

static int count_signals(char** arguments) {
  signal(atoi(arguments[0]), count_signal);
  puts("ready");
  fflush(stdout);
  for (int i = 0; i < 20; ++i) usleep(10000);
  return printf("%d\n", signals) < 0;
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  int (*play)(char** arguments);
} scenes[] = {SCENE(reuse_standard_error), SCENE(become_reaper),     SCENE(reap),
              SCENE(count_threads),        SCENE(keep_many_threads), SCENE(trap_inexact),
              SCENE(exit_while_reading),   SCENE(be_daemon),         SCENE(close_output),
              SCENE(use_and_remove),       SCENE(work_until),        SCENE(count_signals),
              SCENE(start_in_background)};

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; ++i) {
    if (strcmp(scenes[i].name, argv[1]) == 0) return scenes[i].play(argv + 2);
  }
  return 2;
}
