#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace gpuprof::run {

// Has the programs that we start load the runtime. With a `run_folder` they
// record into that, and otherwise each as if gpucc had built it.
void arrange_injection(const std::filesystem::path& run_folder);

// These two throw std::system_error if the command cannot be started.
[[noreturn]] void become(const std::vector<std::string>& command);
struct Ended {
  pid_t pid;
  int wait_status;
};
// Until it has ended this process stands for it: each signal reaches it once, and a kill takes both.
Ended stand_in_for(const std::vector<std::string>& command);

// Ends this process as that one ended.
int end_like(int wait_status);

}  // namespace gpuprof::run
