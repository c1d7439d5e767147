// The PTX of the modules that the program has loaded.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "cuda/cubins.hpp"

namespace gpuprof::tuner {

// Any thread may call it.
class KernelTexts {
 public:
  struct Found {
    // The kernel alone.
    std::string ptx;
    cuda::Instruction first_line;
  };

  // Returns whether its code uses the GPU's heap.
  bool note_module(std::string_view cubin);
  // Throws std::runtime_error with the reason why it cannot be tuned.
  Found find(const std::string& symbol) const;
  // Of the modules that have this kernel.
  std::vector<std::string> global_variables_beside(const std::string& symbol) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> cubins_;
};

}  // namespace gpuprof::tuner
