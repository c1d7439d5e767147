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

// A function's return address lies this far from where the register `base` points. It has DWARF's number.
struct ReturnSlot {
  uint32_t base;
  int32_t offset;
};

// While the instruction at `code` runs. None if there is no table, or if its rule is of another form.
std::optional<ReturnSlot> return_slot_at(uintptr_t code) noexcept;

}  // namespace gpuprof::runtime
