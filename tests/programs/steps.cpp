// Does the steps that its arguments name, on a GPU or on its recording. STEP*N repeats a step.

#include <gpuprof.h>
#include <papi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

#include "workload/workload.h"

namespace {

int event_set = PAPI_NULL;

void check(int status) {
  if (status < PAPI_OK) std::printf("PAPI failed: %s\n", PAPI_strerror(status));
}

int try_to_count() {
  if (event_set == PAPI_NULL) {
    check(PAPI_library_init(PAPI_VER_CURRENT));
    check(PAPI_create_eventset(&event_set));
    check(PAPI_add_named_event(event_set, "cuda:::warps_launched"));
    if (std::getenv("GPUPROF_REPLAY") != nullptr) check(PAPI_add_named_event(event_set, "cuda:::fma_fp32"));
  }
  return PAPI_start(event_set);
}

void await_counters() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(40);
  int status = PAPI_ECNFLCT;
  while (status == PAPI_ECNFLCT && std::chrono::steady_clock::now() < deadline) status = try_to_count();
  check(status);
}

void stop_counting() {
  long long counts[2] = {-1, -1};
  check(PAPI_stop(event_set, counts));
  std::printf("counted %lld warps\n", counts[0]);
}

[[gnu::noinline]] void launch_from_helper() { work_launch(); }

void launch_in_region() {
  const gpuprof::Region region("solve");
  work_launch();
}

[[gnu::noinline]] void exit_from_depth(int depth) {
  if (depth == 0) std::exit(3);
  exit_from_depth(depth - 1);
  std::puts("exit returned");
}

void launch_for_ever() {
  static std::atomic<int> launches = 0;
  std::thread([] {
    while (true) {
      work_launch();
      if (++launches % 16 == 0) work_wait();
    }
  }).detach();
  while (launches < 100) std::this_thread::yield();
}

void in_child(void (*body)()) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) body();
  int status = 0;
  waitpid(child, &status, 0);
  std::printf("child status %d\n", WEXITSTATUS(status));
}

// It waits far more often than a process that is no worker would flush.
void work_until_terminated() {
  for (int i = 0; i < 2000; ++i) work_launch(), work_wait();
  raise(SIGTERM);
}

// Each byte of the output stands for a kernel that has been waited for. A copy waits for no other stream.
void launch_and_tell() {
  work_launch(), work_copy_out();
  check(write(STDOUT_FILENO, ".", 1) - 1);
}

const std::map<std::string, void (*)()> kSteps = {
    {"initialise", work_initialise},
    {"launch", work_launch},
    {"helper", launch_from_helper},
    {"wait", work_wait},
    {"launch_and_wait", [] { work_launch(), work_wait(); }},
    {"launch_and_tell", launch_and_tell},
    {"copy_in", work_copy_in},
    {"copy_out", work_copy_out},
    {"memset", work_memset},
    {"allocate", work_allocate},
    {"free", work_free},
    {"copy_from_peer", work_copy_from_peer},
    {"managed", [] { work_allocate_managed_memory(), work_touch_managed_memory(); }},
    {"touch_managed", work_touch_managed_memory},
    {"nested", work_launch_nested},
    {"order_streams", work_order_streams},
    {"make_loop", work_make_loop},
    {"nothing", work_issue_nothing},
    {"aside", work_launch_aside},
    {"worker", [] { in_child(work_until_terminated); }},
    {"_exit", [] { _exit(4); }},
    {"pause", [] { gpuprof_pause(); }},
    {"resume", [] { gpuprof_resume(); }},
    {"phase", [] { gpuprof_phase_begin("resting"), usleep(600'000), gpuprof_phase_end("resting"); }},
    {"region", launch_in_region},
    {"child_launches", [] { in_child([] { work_launch(), work_launch(), std::exit(6); }); }},
    {"capture", [] { work_begin_capture(), work_end_capture(); }},
    {"slow_capture", [] { work_begin_capture(), usleep(600'000), work_end_capture(); }},
    {"graph", work_launch_graph},
    {"reset", work_reset_device},
    {"create_context", work_create_context},
    {"destroy_context", work_destroy_context},
    {"second_gpu", [] { work_use_device(1); }},
    {"thread", [] { std::thread(launch_from_helper).join(); }},
    {"launch_for_ever", launch_for_ever},
    {"launch_at_exit", [] { check(-std::atexit(work_launch)); }},
    {"start_counting", [] { check(try_to_count()); }},
    {"await_counters", await_counters},
    {"shut_down", PAPI_shutdown},
    {"flush", [] { std::fflush(nullptr); }},
    {"stop_counting", stop_counting},
    {"is_initialised", [] { std::printf("initialised %d\n", work_cuda_is_initialised()); }},
    {"sleep", [] { usleep(100'000); }},
    {"fork_exit", [] { in_child([] { std::exit(7); }); }},
    {"fork_exec", [] { in_child([] { execlp("sh", "sh", "-c", "exit 8", nullptr); }); }},
    {"system", [] { std::printf("system status %d\n", WEXITSTATUS(std::system("exit 9"))); }},
    {"deep_exit", [] { exit_from_depth(5); }},
    {"pthread_exit", [] { pthread_exit(nullptr); }},
    {"sigkill", [] { raise(SIGKILL); }},
    {"abort", [] { std::abort(); }},
    {"sigterm", [] { raise(SIGTERM); }},
    {"sigsegv", [] { raise(SIGSEGV); }},
};

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const size_t star = word.find('*');
    const auto step = kSteps.at(word.substr(0, star));
    for (long left = star == std::string::npos ? 1 : std::stol(word.substr(star + 1)); left > 0; --left)
      step();
  }
}
