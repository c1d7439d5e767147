// The part of a trace that a command reads.
#pragma once

#include "cli/command.hpp"
#include "run/load.hpp"

namespace gpuprof::cli {

Option window_option();

// With the window of --window, if it is given.
run::LoadOptions load_options(const Arguments& arguments);

}  // namespace gpuprof::cli
