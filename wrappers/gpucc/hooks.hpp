// How each compiler is made to call the runtime when a function is entered and left.
#pragma once

#include "gpucc/compiler.hpp"
#include "gpucc/options.hpp"

namespace gpuprof::gpucc {

enum class Hooks { none, gcc_after_inlining, gcc_all, clang_sleds, clang_after_inlining, clang_all, nvhpc };

Hooks hooks_for(const HostCompiler& host, Functions functions, const Request& request);

// For the host compiler.
Words hook_flags(Hooks hooks);

}  // namespace gpuprof::gpucc
