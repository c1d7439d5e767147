// What a module's code can do that no CUDA call shows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::cuda {

struct ModuleTraits {
  bool has_managed_variables = false;
  // Mangled. Their code launches kernels or graphs from the GPU.
  std::vector<std::string> launching_kernels;
};

ModuleTraits traits_of(std::string_view cubin);

}  // namespace gpuprof::cuda
