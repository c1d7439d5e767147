#pragma once

#include <span>

#include "mpi/call.hpp"

namespace gpuprof::mpi {

struct Wrapper {
  Function& function;
  // Its MPI_ and PMPI_ forms.
  void* plain;
  void* profiling;
};

// generate.awk writes it.
std::span<const Wrapper> all_wrappers();

}  // namespace gpuprof::mpi
