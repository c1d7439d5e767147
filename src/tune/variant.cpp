#include "tune/variant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "common/hash.hpp"
#include "probes/abi/stamps.hpp"
#include "tune/files.hpp"

namespace gpuprof::tune {

std::string TunedKernel::twin_name() const {
  const std::string tag = fmt::format("{:012x}", hash_of(json_of(*this)) >> 16U);
  return events::TwinName{
      .kernel = symbol, .parameters = parameter_bytes.size(), .tag = tag, .is_tuned = true}
      .text();
}

uint64_t bits_in(void* const* arguments, const Slot& slot) {
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(arguments[slot.parameter]) + slot.offset, slot.bytes);
  return bits;
}

std::optional<Reshaped> launch_for(const TunedKernel& kernel, const Shape& grid, const Shape& block,
                                   void* const* arguments, uint64_t (*allocation_of)(uint64_t)) {
  constexpr Shape kLargestGrid = {INT32_MAX, 65535, 65535};
  const Variant& variant = kernel.variant;
  const auto holds = [&](const Constant& constant) {
    return bits_in(arguments, constant.slot) == constant.bits;
  };
  if (block != kernel.block || !std::ranges::all_of(variant.constants, holds)) return {};
  Reshaped launch{grid, {}};
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    if (variant.block[axis] == block[axis]) continue;
    const uint64_t threads = uint64_t{grid[axis]} * block[axis];
    const uint64_t blocks = (threads + variant.block[axis] - 1) / variant.block[axis];
    if (threads > INT32_MAX || std::max<uint64_t>(blocks, grid[axis]) > kLargestGrid[axis]) return {};
    launch.grid[axis] = blocks;
    launch.threads[axis] = threads;
  }
  if (std::ranges::any_of(variant.indexes,
                          [&](const Slot& slot) { return may_be_pointer(bits_in(arguments, slot)); }))
    return {};
  std::vector<uint64_t> written;
  for (const Slot& slot : variant.written) {
    if (const uint64_t address = bits_in(arguments, slot); may_be_pointer(address))
      written.push_back(allocation_of(address));
  }
  for (const Slot& slot : variant.read_only) {
    const uint64_t allocation = allocation_of(bits_in(arguments, slot));
    // A pointer that leads nowhere may lie just outside the array that it is used for.
    if (allocation == 0 || std::ranges::count(written, allocation) + std::ranges::count(written, 0U) > 0)
      return {};
  }
  return launch;
}

}  // namespace gpuprof::tune
