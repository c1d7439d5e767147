// How a grid's blocks share the multiprocessors.
#pragma once

#include "analysis/model/work.hpp"

namespace gpuprof::analysis::model {

inline constexpr double kSchedulers = 4;

// What keeps a multiprocessor from holding more warps.
enum class OccupancyLimit : uint8_t { none, grid, block_size, registers, shared_memory };

std::string_view name_of(OccupancyLimit limit);

// All of the multiprocessor that gets the most blocks.
struct Residence {
  double warps_per_block;
  double blocks;
  // At one time.
  double resident_blocks;
  // Of the grid's blocks.
  double share;
  // If the grid were large enough.
  double blocks_that_fit;
  OccupancyLimit limit;

  double warps() const { return blocks * warps_per_block; }
  double resident_warps() const { return resident_blocks * warps_per_block; }
  double busy_schedulers() const { return std::min(kSchedulers, resident_warps()); }
};

// Empty if not even one block fits.
std::optional<Residence> residence_of(const Work& work, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
