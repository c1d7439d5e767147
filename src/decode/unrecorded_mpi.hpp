#pragma once

#include <optional>
#include <string>

#include "decode/process_info.hpp"

namespace gpuprof::decode {

// The gap of a process that had an MPI and no wrappers for it.
std::optional<std::string> gap_of_unrecorded_mpi(const ProcessInfo& info);

}  // namespace gpuprof::decode
