// One launch of a kernel, as the model sees it. Nothing here is a time, a stall or a utilisation.
#pragma once

#include <optional>

#include "profile/profile.hpp"

namespace gpuprof::analysis::model {

inline constexpr double kLanes = 32;
inline constexpr double kSectorBytes = 32;
inline constexpr double kSectorsPerLine = 4;

struct Work {
  double blocks = 0;
  double threads_per_block = 0;
  double registers = 0;
  double shared_bytes = 0;
  // The share of a multiprocessor's warps that may be resident, whatever its resources allow.
  std::optional<double> forced_occupancy{};

  // Counted for each warp.
  double instructions = 0;
  double busiest_scheduler_instructions = 0;
  double fp32_instructions = 0;
  double integer_instructions = 0;
  double fp64_instructions = 0;
  double special_instructions = 0;
  double branches = 0;
  double barriers = 0;
  double shared_loads = 0;
  double loads = 0;
  double stores = 0;

  double tensor_ops = 0;
  double shared_wavefronts = 0;
  // Those of shared memory included.
  double l1_wavefronts = 0;
  double load_sectors = 0;
  double store_sectors = 0;
  double l2_read_requests = 0;
  double l2_write_requests = 0;
  double l2_read_sectors = 0;
  double l2_write_sectors = 0;
  double atomic_sectors = 0;
  // The requests that the busiest slice of L2 had beyond the mean slice.
  double contended_atomics = 0;
  double dram_read_bytes = 0;
  double dram_write_bytes = 0;
  // The share of the sectors' bytes that were needed, if that was counted.
  std::optional<double> load_efficiency{};
  std::optional<double> store_efficiency{};
};

// The mean launch. Empty unless `measures` has the group `model`.
std::optional<Work> work_of(const profile::Measures& measures);

struct Change {
  std::optional<double> threads_per_block{};
  std::optional<double> registers{};
  std::optional<double> occupancy{};
  bool coalesces = false;

  bool is_none() const { return !threads_per_block && !registers && !occupancy && !coalesces; }
};

Work changed(Work work, const Change& change);

}  // namespace gpuprof::analysis::model
