#include "runtime/core/threads.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/file.hpp"
#include "common/message.hpp"
#include "common/process_status.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "runtime/core/session.hpp"

namespace gpuprof::runtime {

namespace {

enum class Starter { program, gpuprof };

std::vector<ProcessStatus> other_threads_of(Starter starter) {
  std::vector<ProcessStatus> threads;
  for_each_number_in("/proc/self/task", [&](pid_t id, int /*folder*/) {
    const std::optional<ProcessStatus> thread = ProcessStatus::of(id);
    const bool is_own = contents_or_empty("/proc/self/task/" + std::to_string(id) + "/comm") == "gpuprof\n";
    if (thread && thread->pid != kernel_thread_id() && thread->state != 'Z' &&
        is_own == (starter == Starter::gpuprof))
      threads.push_back(*thread);
  });
  return threads;
}

}  // namespace

bool is_another_thread_awake() {
  return std::ranges::any_of(other_threads_of(Starter::program),
                             [](const ProcessStatus& thread) { return thread.state != 'S'; });
}

void end_process_with_last_thread() noexcept {
  const FloatingPointHeld held;
  try {
    if (other_threads_of(Starter::gpuprof).empty()) return;
    const StartingOwnThreads own;
    background_thread([] {
      while (!other_threads_of(Starter::program).empty())
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      std::exit(0);
    }).detach();
  } catch (const std::exception& error) {
    tell_user(std::string("the process may not end with its last thread: ") + error.what());
  }
}

StartingOwnThreads::StartingOwnThreads()
    : is_renamed_(prctl(PR_GET_NAME, name_.data()) == 0 && prctl(PR_SET_NAME, "gpuprof") == 0) {}

StartingOwnThreads::~StartingOwnThreads() {
  if (is_renamed_) prctl(PR_SET_NAME, name_.data());
  if (Session* const session = current_session()) session->tell_sources(&Source::threads_started);
}

}  // namespace gpuprof::runtime
