#pragma once

#include <string>
#include <vector>

#include "common/file.hpp"

namespace gpuprof::runtime {

// Starts a command of gpuprof that works for the program, which never hears of it: wait() does not see it,
// and it has all signals blocked. Returns a socket whose other end is its standard input and output.
File start_helper(std::vector<std::string> arguments);

}  // namespace gpuprof::runtime
