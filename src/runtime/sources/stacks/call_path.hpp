#pragma once

#include <cstdint>

#include "runtime/sources/stacks/own_stack.hpp"

namespace gpuprof::runtime {

bool record_sampled_call_path(uint64_t time, bool is_shared) noexcept;

// Call it before the record of a call's entry, with the time of that. In a sampled process it records the
// caller's whole stack, as far as that differs from the last call's. Returns whether it had to wait for
// unwind rules. See PathHash for `is_shared`.
inline bool record_call_path(uint64_t time, bool is_shared = false) noexcept {
  return stack_block.load(std::memory_order_relaxed) != nullptr && record_sampled_call_path(time, is_shared);
}

struct PathHash {
  uint64_t value = 0;
  // It stands only for the callers that it shares with the calls around it, as those have too many paths.
  bool is_shared = false;
};

PathHash hash_sampled_call_path() noexcept;

// Tells the caller's stack from others, and records nothing. It is 0 unless the process is sampled.
inline PathHash hash_of_call_path() noexcept {
  return stack_block.load(std::memory_order_relaxed) != nullptr ? hash_sampled_call_path() : PathHash();
}

// After the record of the call's entry. Such a wait may take milliseconds, which are not the call's. Returns
// when it ended.
uint64_t note_wait_for_rules(uint64_t since) noexcept;

}  // namespace gpuprof::runtime
