#pragma once

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime::openmp {

void* replacement_for_gomp(const Import& import) noexcept;

}  // namespace gpuprof::runtime::openmp
