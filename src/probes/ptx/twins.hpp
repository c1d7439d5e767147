// Gives each kernel of a PTX module a twin that times itself. The kernel stays as it is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "probes/ptx/timing_probe.hpp"

namespace gpuprof::ptx {

struct Refusal {
  // Mangled.
  std::string kernel;
  std::string reason;
};

struct Twinned {
  std::string text;
  // The kernels that got no twin.
  std::vector<Refusal> refusals{};
};

// These throw std::runtime_error for text that is cut short.
Twinned add_twins(std::string_view text, Detail detail);
Twinned remove_twins(std::string_view text, const std::string& reason);

// The name of a twin's kernel, or "" for any other name.
std::string_view kernel_of_twin(std::string_view name);

}  // namespace gpuprof::ptx
