// A process as one of those that mpirun, srun or the like has started.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace gpuprof {

struct LaunchedProcess {
  uint32_t rank = 0;
  // Some launchers do not say.
  std::optional<uint32_t> size;
  // The same in all processes of this launch and in no other, or "" if the launcher gives nothing of the
  // kind.
  std::string id;
};

// From the environment. `process` is one that the launcher started, or stems from one.
std::optional<LaunchedProcess> find_launch(pid_t process);

// In the shell of `srun --pty`, whose commands run alone however many tasks its step has.
bool is_in_interactive_step();

}  // namespace gpuprof
