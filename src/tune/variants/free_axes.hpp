// Proves from a kernel's PTX that its result does not depend on how its threads are cut into blocks.
#pragma once

#include <array>

#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tune {

// An axis is free if threads share nothing but global memory, and its four indexes and sizes only ever make
// up blockIdx * blockDim + threadIdx and gridDim * blockDim. Those are then read by plain moves in the kernel
// itself.
std::array<bool, 3> free_axes(const KernelCode& code);

}  // namespace gpuprof::tune
