#pragma once

#include <span>

namespace gpuprof::cuda {

struct Redirection {
  void* function;
  void* replacement;
};

// Has every module call the replacements of these functions of shared libraries: modules that are loaded,
// those that are loaded later, and those that use dlsym. Pointers that were taken before stay as they are.
// Throws Error.
void redirect(std::span<const Redirection> redirections);

}  // namespace gpuprof::cuda
