// The part of a trace that a command reads.
#pragma once

#include "cli/command.hpp"
#include "run/load.hpp"

namespace gpuprof::cli {

Option window_option();

// With the window of --window, if it is given.
run::LoadOptions load_options(const Arguments& arguments);

inline run::LoadOptions load_options_with_causality(const Arguments& arguments) {
  return {load_options(arguments).window, true};
}

}  // namespace gpuprof::cli
