// What following a tail call must know of the processor.
#pragma once

#include <cstdint>

namespace gpuprof::runtime {

// Each is 0 if it is not known.
struct JumpTarget {
  // That of the import that it goes through, directly or by way of the PLT.
  uintptr_t slot = 0;
  uintptr_t code = 0;
};

// For the exit hook of the function whose return address lies at `frame`.
JumpTarget target_of_jump(uintptr_t jump, uintptr_t frame) noexcept;

bool has_shadow_stack() noexcept;

}  // namespace gpuprof::runtime
