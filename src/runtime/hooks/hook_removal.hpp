#pragma once

#include <cstdint>

namespace gpuprof::runtime {

// Turns the hooks of the function whose entry hook returns to `site` into instructions that do nothing. It
// knows only GCC's hooks on x86-64. Where it fails the hooks stay, and go on skipping the function. It
// allocates nothing.
void remove_hooks(uint64_t site) noexcept;

}  // namespace gpuprof::runtime
