// How the hooks in C tell one call from another.
#pragma once

#include <cstdint>

namespace gpuprof::runtime {

// The address of the hooked function's return address, which is what the hooks in assembly record too.
// `hook_frame` points at the saved frame pointer of that function; gpucc has the compiler keep one.
inline uintptr_t hooked_frame(const void* hook_frame) {
  const uintptr_t address = *static_cast<const uintptr_t*>(hook_frame);
#if defined(__aarch64__)
  // There it lies below the function's variables, so two functions called from one place would differ in
  // depth. They agree on their caller's, unless the caller keeps something else in that register.
  constexpr uintptr_t kMaxFrameBytes = 1U << 30U;
  const uintptr_t callers =
      *reinterpret_cast<const uintptr_t*>(address);  // NOLINT(performance-no-int-to-ptr)
  if (callers > address && callers - address < kMaxFrameBytes) return callers - sizeof(void*);
#endif
  return address + sizeof(void*);
}

// An inlined function is given the return address of the one that it lies in.
inline uint8_t activation_of(uintptr_t return_address) { return return_address % UINT8_MAX + 1; }

}  // namespace gpuprof::runtime
