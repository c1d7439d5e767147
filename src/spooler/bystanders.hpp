// `gpuprof run` loads the runtime into every process of its command. A bystander is one that has yet to show
// that it belongs in the run, by using CUDA, MPI, NVTX or hooks, or by computing. Until then it has no spool.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "common/text.hpp"

namespace gpuprof::spooler {

inline constexpr uint64_t kCpuNanosecondsOfWork = 50'000'000;

// Its time goes into starting other programs.
inline bool only_starts_programs(const std::string& executable) {
  const std::string file = std::filesystem::path(executable).filename();
  const std::string name = " " + file.substr(0, file.find('.')) + " ";
  return contains(
      " sh ash bash csh dash fish ksh tcsh zsh busybox env make ninja time timeout xargs mpirun mpiexec "
      "orterun "
      "orted prterun prte prted hydra_pmi_proxy hydra_bstrap_proxy srun aprun jsrun ssh ",
      name);
}

}  // namespace gpuprof::spooler
