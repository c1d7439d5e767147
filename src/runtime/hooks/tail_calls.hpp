// A tail call must stay a jump, and its callee may have no hook to tell when it returns. So the exit hook
// replaces the return address by that of a trampoline, which records the return and goes on to the real one.
//
// Each pair of a return address and a jump has its own trampoline for good. Nothing is kept for a call, so
// exceptions, longjmp, fibers and forks need no care, and a chain of tail calls passes through one
// trampoline.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

// For a function whose return address lies at `frame`, and which is about to make the tail call at `jump`.
// Returns the subject of its function_leave record.
uint64_t follow_tail_call(uint64_t jump, uintptr_t frame) noexcept;

// The jump that a return address stands for if it is a trampoline's, or 0.
uint64_t tail_call_behind(uintptr_t return_address) noexcept;

bool has_followed_tail_calls() noexcept;

// For an unwinder. Both have this many bytes, and an entry begins with its return address.
struct TailCallTables {
  uintptr_t trampolines = 0;
  uintptr_t entries = 0;
  size_t bytes = 0;
};
TailCallTables tail_call_tables() noexcept;

// dlopen and dlsym act for the module that their return address lies in, so a jump to them is left alone.
// gprof counts calls by their return addresses, so with it every jump is.
void note_reader_of_return_addresses(const Import& import) noexcept;

}  // namespace gpuprof::runtime
