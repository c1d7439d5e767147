// Which MPI a link uses. Open MPI and MPICH differ in their binary interfaces, so each has its own library.
#pragma once

#include <optional>

#include "gpucc/compiler.hpp"

namespace gpuprof::gpucc {

struct Mpi {
  // "openmpi" or "mpich", as our libraries are named; or "" if it is neither.
  std::string kind;
  // The MPI's library, as the command names it.
  std::string library;
  bool is_static = false;
  // It is libmpi.so.12, as MPICH is unless a distribution has renamed it.
  bool has_name_of_mpich_abi = false;
};

std::optional<Mpi> mpi_of(const Compiler& compiler, const Request& request);

}  // namespace gpuprof::gpucc
