#pragma once

#include <string>
#include <vector>

#include "common/file.hpp"

namespace gpuprof::run {

// Runs the program of this path to its end, with `output` as its standard output, and returns its wait
// status. Throws std::system_error.
int run_child(const std::vector<std::string>& words, const File& output);

}  // namespace gpuprof::run
