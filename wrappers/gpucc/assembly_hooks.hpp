// Only GCC 9 and later for x86-64 can call a hook before a tail call. Any other GCC, and one that calls gprof
// too, is asked to call a profiler as each function begins, and to name the pattern of each instruction
// (-dp). link/assembly_hooks.specs has its assembly pass through here, where those marks become hooks.
#pragma once

#include <string>
#include <string_view>

namespace gpuprof::gpucc {

// For x86-64 or 64-bit Arm. What has no marks comes back unchanged. For gprof, the marks stay.
std::string with_hooks(std::string_view assembly, bool counts_for_gprof);

}  // namespace gpuprof::gpucc
