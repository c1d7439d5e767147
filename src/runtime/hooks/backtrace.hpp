// libgcc's unwinder follows whatever it takes for a return address, and a fiber's stack may begin with any
// number, or with no room for one. Here each step is checked before libgcc makes it.
#pragma once

#include <unwind.h>

#include <cstdint>
#include <optional>

namespace gpuprof::runtime {

#if defined(__x86_64__)
inline constexpr int kFramePointer = 6;
inline constexpr uintptr_t kCodeAddressBits = UINTPTR_MAX;
#else
inline constexpr int kFramePointer = 29;
// A return address may be signed in the others.
inline constexpr uintptr_t kCodeAddressBits = (uintptr_t{1} << 48U) - 1;
#endif

// Where a stack's frames end, and the last that was taken for a return address there.
struct StackRoot {
  uintptr_t top;
  uintptr_t return_address;
};

// The step from a hook in assembly to its function's caller is not checked. Ask this of that address first.
bool can_unwind_to(uintptr_t return_address) noexcept;

// Visits this thread's frames from the innermost on. There is no root if `visit` ends that by returning
// false.
std::optional<StackRoot> visit_frames(bool (*visit)(_Unwind_Context* context, void* data),
                                      void* data) noexcept;

template <class Visit>
std::optional<StackRoot> visit_frames(Visit visit) noexcept {
  return visit_frames(
      [](_Unwind_Context* context, void* data) { return (*static_cast<Visit*>(data))(context); }, &visit);
}

}  // namespace gpuprof::runtime
