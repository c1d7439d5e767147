// Libraries that copy coroutines through one stack switch in assembly of their own. link_object.c wraps that.
#pragma once

#include "gpucc/arguments.hpp"

namespace gpuprof::gpucc {

// The linker's flags, for those that this link has.
Words flags_to_wrap_context_switches(const Request& request);

}  // namespace gpuprof::gpucc
