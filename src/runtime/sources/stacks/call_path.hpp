#pragma once

#include <cstdint>

#include "runtime/sources/stacks/own_stack.hpp"

namespace gpuprof::runtime {

bool record_sampled_call_path(uint64_t time) noexcept;

// Call it before the record of a call's entry, with the time of that. In a sampled process it records the
// caller's whole stack, as far as that differs from the last call's. Returns whether it had to wait for
// unwind rules.
inline bool record_call_path(uint64_t time) noexcept {
  return stack_block.load(std::memory_order_relaxed) != nullptr && record_sampled_call_path(time);
}

uint64_t hash_sampled_call_path() noexcept;

// Tells the caller's stack from others, and records nothing. It is 0 unless the process is sampled.
inline uint64_t hash_of_call_path() noexcept {
  return stack_block.load(std::memory_order_relaxed) != nullptr ? hash_sampled_call_path() : 0;
}

// After the record of the call's entry. Such a wait may take milliseconds, which are not the call's. Returns
// when it ended.
uint64_t note_wait_for_rules(uint64_t since) noexcept;

}  // namespace gpuprof::runtime
