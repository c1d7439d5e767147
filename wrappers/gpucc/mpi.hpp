// Which MPI a link uses. MPIs differ in their binary interfaces, so each has its own library of wrappers.
#pragma once

#include "gpucc/compiler.hpp"
#include "gpucc/installation.hpp"

namespace gpuprof::gpucc {

// Empty if it uses none, or one without wrappers, which gets a notice.
std::filesystem::path mpi_wrappers_for(const Compiler& compiler, const Request& request,
                                       const Installation& installation, Words& notices);

}  // namespace gpuprof::gpucc
