#pragma once

#include <span>

#include "cuda/vendor.hpp"

namespace gpuprof::cuda {

// Where a record of this kind has its timestamps, in bytes from its start.
std::span<const size_t> time_offsets_of(CUpti_ActivityKind kind);

}  // namespace gpuprof::cuda
