// The process's threads, as the kernel lists them.
#pragma once

#include <array>
#include <cstddef>

namespace gpuprof::runtime {

// Whether a thread of the program's, other than the calling one, is running or ready to.
bool is_another_thread_awake();

// For a main thread that calls pthread_exit. The process then ends with its last thread, and those of gpuprof
// and CUPTI would never end.
void end_process_with_last_thread() noexcept;

// A thread inherits its name, so any that starts while this lives counts as gpuprof's own.
class StartingOwnThreads {
 public:
  StartingOwnThreads();
  StartingOwnThreads(const StartingOwnThreads&) = delete;
  StartingOwnThreads& operator=(const StartingOwnThreads&) = delete;
  ~StartingOwnThreads();

 private:
  std::array<char, 16> name_{};
  bool is_renamed_;
};

}  // namespace gpuprof::runtime
