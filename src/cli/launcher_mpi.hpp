// gpuprof as one of the processes that mpirun, srun or the like has started.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace gpuprof::cli {

struct Launch {
  uint32_t rank = 0;
  // Some launchers do not say, and then it is taken to be many.
  uint32_t size = 0;
  // "openmpi" or "mpich" if the launcher serves only that one, or else "".
  std::string library;
};

// From the environment.
std::optional<Launch> find_launch();
bool is_launcher(const std::string& program);

// `library` is "openmpi", "mpich" or "preload".
std::filesystem::path wrappers_for(const std::string& library);
// Has the programs that we start load the wrappers for their MPI, if they turn out to use one.
void preload_mpi_wrappers();

}  // namespace gpuprof::cli
