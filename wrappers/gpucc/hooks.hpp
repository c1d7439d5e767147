// How each compiler is made to call the runtime when a function is entered and left.
#pragma once

#include "gpucc/compiler.hpp"
#include "gpucc/installation.hpp"
#include "gpucc/options.hpp"

namespace gpuprof::gpucc {

enum class Hooks { none, gcc_after_inlining, gcc_in_assembly, gcc_all, clang_sleds, clang_all, nvhpc };

// Those also leave tail calls as they are.
inline bool come_after_inlining(Hooks hooks) {
  return hooks == Hooks::gcc_after_inlining || hooks == Hooks::gcc_in_assembly || hooks == Hooks::clang_sleds;
}

Hooks hooks_for(const HostCompiler& host, Functions functions, const Request& request);

// For the host compiler.
Words hook_flags(Hooks hooks, const Request& request, const Installation& installation);

}  // namespace gpuprof::gpucc
