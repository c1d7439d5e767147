// Python's greenlets take turns on their thread's own stack, and tell nobody. The library's imports show
// which one runs: it calls a greenlet's function, allocates when it first moves one off the stack, and frees
// the copy once it has moved that back.
#pragma once

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

inline constexpr std::string_view kGreenletLibrary = "_greenlet";

void* replacement_for_greenlets(const Import& import) noexcept;

// An address inside the call that begins each greenlet. What lies above that on the stack is another's.
uintptr_t greenlet_root() noexcept;

}  // namespace gpuprof::runtime
