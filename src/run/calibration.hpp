#pragma once

#include <optional>
#include <string>

namespace gpuprof::run {

// The machine file that they print for the GPU of this number. Empty if they failed, and have said why.
std::optional<std::string> run_microbenchmarks(const std::string& device);

}  // namespace gpuprof::run
