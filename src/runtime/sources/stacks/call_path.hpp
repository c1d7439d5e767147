#pragma once

#include <cstdint>

#include "runtime/sources/stacks/own_stack.hpp"

namespace gpuprof::runtime {

void record_sampled_call_path(uint64_t time) noexcept;

// Call it before the record of a call's entry, with the time of that. In a sampled process it records the
// caller's whole stack, as far as that differs from the last call's.
inline void record_call_path(uint64_t time) noexcept {
  if (stack_block.load(std::memory_order_relaxed) != nullptr) record_sampled_call_path(time);
}

}  // namespace gpuprof::runtime
