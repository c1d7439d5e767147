// The ways for a program to end that run no exit handler: _exit, quick_exit, exec and daemon. Its records are
// safe without this, but only this tells such an end from a crash.
#pragma once

#include <string_view>

namespace gpuprof::runtime {

// What tells the session first, and then does as the function of this name. Null for any other.
void* replacement_for_ending(std::string_view name) noexcept;

// In place of `syscall`. glibc has no function for seccomp, and some programs go past those that it has.
long system_call(long number, long first, long second, long third, long fourth, long fifth, long sixth);

}  // namespace gpuprof::runtime
