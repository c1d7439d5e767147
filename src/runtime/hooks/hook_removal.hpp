#pragma once

#include <cstdint>

#include "channel/sender.hpp"

namespace gpuprof::runtime {

// Turns the hooks of the function whose entry hook returns to `site` into instructions that do nothing. It
// knows only GCC's hooks on x86-64. Where it fails the hooks stay, and go on skipping the function. It
// allocates nothing.
void remove_hooks(uint64_t site, channel::Sender& spool) noexcept;
// For a forked child: lets the spooler restore those that its parent has removed.
void hand_over_removed_hooks(channel::Sender& spool) noexcept;

// The site of the function that begins there, or 0 if it has no hook in assembly.
uint64_t entry_hook_of(uint64_t function) noexcept;

}  // namespace gpuprof::runtime
