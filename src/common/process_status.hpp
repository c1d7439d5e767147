#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuprof {

// What /proc says of a process or a thread.
struct ProcessStatus {
  pid_t pid = 0;
  char state = 0;
  pid_t parent = 0;
  // It tells the process from a later one with the same id.
  uint64_t start = 0;
  // As waitpid gives it, from when the process begins to end.
  int wait_status = 0;
  uint64_t user_ticks = 0;

  static std::optional<ProcessStatus> of(pid_t pid) { return in("/proc/" + std::to_string(pid), pid); }
  static std::optional<ProcessStatus> in(const std::string& folder, pid_t pid);
  // False of a zombie too.
  bool is_still_running() const;
};

// A set of signals in the text of a `status` file, such as "SigBlk". Signal 1 is the lowest bit.
uint64_t signals_in(const std::string& status, const std::string& set);

// The process itself, its parent, and so on.
std::vector<ProcessStatus> ancestry_of(pid_t pid);

}  // namespace gpuprof
