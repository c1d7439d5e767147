#pragma once

#include "probes/ptx/module.hpp"

namespace gpuprof::ptx {

// Why no twin of the function might behave as it does and see each thread end, or "".
std::string obstacle_to_twin(const Function& kernel, const Module& module);

}  // namespace gpuprof::ptx
