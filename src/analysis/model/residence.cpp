#include "analysis/model/residence.hpp"

#include <cmath>

namespace gpuprof::analysis::model {
namespace {

// As every GPU from Turing on hands them out.
constexpr double kRegisterUnit = 256;
constexpr double kRegisterFiles = 4;
constexpr double kSharedUnit = 128;

double rounded_up(double value, double unit) { return std::ceil(value / unit) * unit; }

// The first of equals is named.
std::pair<double, OccupancyLimit> blocks_that_fit(const Work& work, double warps_per_block, const events::Machine& machine) {
  using enum OccupancyLimit;
  if (work.forced_occupancy)
    return {std::max(1.0, std::floor(*work.forced_occupancy * machine.warps_per_multiprocessor / warps_per_block)), none};
  const double registers_per_warp = rounded_up(std::max(1.0, work.registers) * kLanes, kRegisterUnit);
  const double warps_by_registers = kRegisterFiles * std::floor(machine.registers_per_multiprocessor / kRegisterFiles / registers_per_warp);
  const double shared_bytes = rounded_up(std::max(1.0, work.shared_bytes + machine.reserved_shared_bytes_per_block), kSharedUnit);
  const double by_warps = std::floor(machine.warps_per_multiprocessor / warps_per_block);
  constexpr double kNearlyFull = 0.9;
  return std::min({std::pair(by_warps, by_warps * warps_per_block >= kNearlyFull * machine.warps_per_multiprocessor ? none : block_size),
                   {machine.blocks_per_multiprocessor, block_size},
                   {std::floor(warps_by_registers / warps_per_block), registers},
                   {std::floor(machine.shared_bytes_per_multiprocessor / shared_bytes), shared_memory}});
}

}  // namespace

std::string_view name_of(OccupancyLimit limit) {
  constexpr std::array<std::string_view, 5> kNames = {"nothing", "grid", "block size", "registers", "shared memory"};
  return kNames.at(static_cast<size_t>(limit));
}

std::optional<Residence> residence_of(const Work& work, const events::Machine& machine) {
  const double warps_per_block = std::ceil(work.threads_per_block / kLanes);
  const double blocks = std::ceil(work.blocks / machine.multiprocessors);
  const auto [fit, limit] = blocks_that_fit(work, warps_per_block, machine);
  if (fit < 1) return {};
  // More room is of no use while the grid does not fill what there is.
  const bool lacks_blocks = work.blocks <= fit * machine.multiprocessors && (blocks < fit || limit != OccupancyLimit::none || work.blocks < machine.multiprocessors);
  return Residence{warps_per_block, blocks, std::min(blocks, fit), blocks / work.blocks, fit, lacks_blocks ? OccupancyLimit::grid : limit};
}

}  // namespace gpuprof::analysis::model
