#include "papi/harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Under a sanitizer, adding every event takes minutes.
enum { MAX_CASES = 256, PATIENCE_SECONDS = 400, SKIPPED = 77 };

static struct CMUnitTest cases[MAX_CASES];
static int case_count;

void register_case(const char* name, CMUnitTestFunction function) {
  if (case_count == MAX_CASES) abort();
  cases[case_count++] = (struct CMUnitTest){.name = name, .test_func = function};
}

static unsigned long thread_id(void) { return pthread_self(); }

void initialise_papi(void) {
  if (PAPI_is_initialized() != PAPI_NOT_INITED) return;
  assert_int_equal(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
  OK(PAPI_thread_init(thread_id));
}

int make_set(const char* name, ...) {
  initialise_papi();
  int set = PAPI_NULL;
  OK(PAPI_create_eventset(&set));
  va_list names;
  for (va_start(names, name); name != NULL; name = va_arg(names, const char*)) {
    const int status = PAPI_add_named_event(set, name);
    if (status != PAPI_OK) fail_msg("adding %s: %s", name, PAPI_strerror(status));
  }
  va_end(names);
  return set;
}

void warm_up(void) {
  work_launch();
  work_wait();
}

long long read_set(int set) {
  long long values[MAX_VALUES];
  OK(PAPI_read(set, values));
  return values[0];
}

long long stop_set(int set) {
  long long values[MAX_VALUES];
  OK(PAPI_stop(set, values));
  return values[0];
}

double as_double(long long bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static FILE* caught_errors;

// A failed assertion leaves the body by a jump.
static void show_caught_errors(void) {
  if (caught_errors == NULL) return;
  rewind(caught_errors);
  for (char line[1024]; fgets(line, sizeof line, caught_errors) != NULL;) fputs(line, stdout);
}

const char* standard_error_of(void (*body)(void)) {
  static char text[4096];
  FILE* file = caught_errors = tmpfile();
  assert_int_equal(atexit(show_caught_errors), 0);
  const int saved = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  body();
  dup2(saved, STDERR_FILENO);
  rewind(file);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  caught_errors = NULL;
  return text;
}

static int has_gpu(void) {
  int (*initialise)(unsigned) = NULL;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver != NULL) *(void**)&initialise = dlsym(driver, "cuInit");
  return initialise != NULL && initialise(0) == 0;
}

static int wait_for(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

enum verdict { PASSED, FAILED, NOT_FOR_THIS_PAPI, NO_GPU };

// The child is a new run of this program, so that a traced build of it records each case.
static enum verdict run_case(const char* name) {
  FILE* output = tmpfile();
  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    alarm(PATIENCE_SECONDS);
    execl("/proc/self/exe", "case", "--case", name, NULL);
    _exit(1);
  }
  const int status = wait_for(child);
  bool is_skipped = false;
  rewind(output);
  for (char line[1024]; fgets(line, sizeof line, output) != NULL;) {
    is_skipped |= strstr(line, "[  SKIPPED ]") == line;
    if (status != 0 || line[0] != '[') printf("# %s", line);
  }
  if (status != 0) printf("# wait status %d\n", status);
  fclose(output);
  return status != 0 ? FAILED : is_skipped ? NOT_FOR_THIS_PAPI : PASSED;
}

// With no argument it runs every case; with one, those whose names contain it.
int main(int argc, char** argv) {
  if (argc == 3 && strcmp(argv[1], "--case") == 0) {
    for (int i = 0; i < case_count; ++i) {
      if (strcmp(cases[i].name, argv[2]) == 0)
        return _cmocka_run_group_tests("papi", &cases[i], 1, NULL, NULL);
    }
    return 1;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  const pid_t probe = fork();
  if (probe == 0) _exit(has_gpu() ? 0 : SKIPPED);
  const bool can_run = wait_for(probe) == 0;
  int number = 0;
  for (int i = 0; i < case_count; ++i) {
    if (argc == 2 && strstr(cases[i].name, argv[1]) == NULL) continue;
    static const char* const kEndings[] = {"", "", " # SKIP not in this PAPI or CPU", " # SKIP no GPU"};
    const enum verdict verdict = can_run ? run_case(cases[i].name) : NO_GPU;
    printf("%s %d - %s%s\n", verdict == FAILED ? "not ok" : "ok", ++number, cases[i].name, kEndings[verdict]);
  }
  printf("1..%d\n", number);
  return 0;
}
