#pragma once

#include <array>
#include <cstdint>
#include <optional>

// libgcc's. The last of the three bases is the function's start.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const void* _Unwind_Find_FDE(uintptr_t address, uintptr_t* bases);

namespace gpuprof::runtime {

// A function's entry in the unwind tables.
struct FrameDescription {
  uintptr_t entry;
  uintptr_t function;
};

inline std::optional<FrameDescription> frame_description_of(uintptr_t code) noexcept {
  std::array<uintptr_t, 3> bases{};
  const auto entry = reinterpret_cast<uintptr_t>(_Unwind_Find_FDE(code, bases.data()));
  return entry != 0 ? std::optional(FrameDescription{entry, bases[2]}) : std::nullopt;
}

}  // namespace gpuprof::runtime
