// A program may forbid itself system calls that the runtime makes. Its recording then ends, and the runtime
// makes no more calls in it, in its children or in what it becomes by exec.
#pragma once

#include <atomic>

namespace gpuprof::runtime {

inline std::atomic<bool> is_sandboxed = false;

// Call it with the arguments of a prctl or a seccomp, before that is made.
void before_prctl(long option, long mode, long filter) noexcept;
void before_seccomp(long operation, long flags, long filter) noexcept;

}  // namespace gpuprof::runtime
