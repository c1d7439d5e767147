#include "probes/buffers/slots.hpp"

#include <cstring>

namespace gpuprof::stamps {
namespace {

// About one for each multiprocessor.
constexpr uint32_t kLateBlocks = 128;

uint64_t stamp_at(std::span<const std::byte> launch, size_t offset) {
  uint64_t stamp = 0;
  std::memcpy(&stamp, &launch[offset], sizeof stamp);
  return stamp;
}

}  // namespace

events::ProbeArgument Slot::argument() const {
  events::ProbeArgument argument{.cell_mask = cells() - 1};
  if (grid.volume() <= kLateBlocks) return argument;
  uint32_t wanted = kLateBlocks;
  uint32_t* late = argument.late.data();
  for (const uint32_t size : {grid.x, grid.y, grid.z}) {
    const uint32_t taken = std::clamp(size, 1U, wanted);
    *late++ = size - taken;
    wanted = (wanted + taken - 1) / taken;
  }
  return argument;
}

uint64_t Slot::start(std::span<const std::byte> launch) const { return stamp_at(launch, offset); }

uint64_t Slot::end(std::span<const std::byte> launch) const {
  uint64_t latest = 0;
  for (size_t cell = 0, count = cells(); cell < count; ++cell)
    latest =
        std::max(latest, stamp_at(launch, offset + events::kFirstCellOffset + cell * events::kCellStride));
  return latest;
}

}  // namespace gpuprof::stamps
