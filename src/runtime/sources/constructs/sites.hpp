// A construct is what a directive of OpenMP or OpenACC makes of the code after it. Each place that has one is
// recorded as a call of its own, which the decoder names after its function and line.
#pragma once

#include <cstdint>

#include "events/definitions.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

// Each is a constant, and known by its address.
struct Construct {
  const char* name;
  events::RegionRole role;
  events::Paradigm paradigm = events::Paradigm::openmp;
};

struct CodeSite {
  // A return address, or the start of the function that the compiler has made of the construct's body.
  uintptr_t address = 0;
  bool is_body = false;
};

// The id of its call.
uint32_t call_at(const Construct& construct, CodeSite site) noexcept;

// The hooks must be on.
void enter_construct(uint32_t call) noexcept;
// It does no harm if the call has been left with its function, or is 0.
inline void leave_construct(uint32_t call) noexcept {
  if (call != 0) append_even_if_paused(spool::RecordKind::construct_leave, call);
}

}  // namespace gpuprof::runtime
