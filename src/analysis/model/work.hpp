// One launch of a kernel, as the model sees it. Nothing here is a time, a stall or a utilisation.
#pragma once

#include <array>

#include "analysis/kernels/measured.hpp"
#include "events/machine.hpp"

namespace gpuprof::analysis::model {

inline constexpr double kLanes = 32;
inline constexpr double kSectorBytes = 32;
inline constexpr double kSectorsPerLine = 4;

inline double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

struct TensorType {
  // As in the events' names, and for people.
  std::string_view name;
  std::string_view label;
  double events::Machine::*ops_per_cycle;
};

inline constexpr std::array<TensorType, 6> kTensorTypes = {
    {{"fp64", "FP64", &events::Machine::tensor_fp64_ops_per_cycle},
     {"tf32", "TF32", &events::Machine::tensor_tf32_ops_per_cycle},
     {"fp16", "FP16", &events::Machine::tensor_fp16_ops_per_cycle},
     {"bf16", "BF16", &events::Machine::tensor_bf16_ops_per_cycle},
     {"fp8", "FP8", &events::Machine::tensor_fp8_ops_per_cycle},
     {"int8", "INT8", &events::Machine::tensor_int8_ops_per_cycle}}};

using TensorOps = std::array<double, kTensorTypes.size()>;

// Empty if no type was counted.
std::optional<TensorOps> tensor_ops_of(const Launches& launches);

// What belongs to the compiled code, and so stays when only the launch or the machine changes.
struct Habits {
  // Guesses for a kernel whose code is not known: the loads that it issues before it needs the first, and the
  // instructions that do not wait for each other.
  double loads_at_once = 1;
  double shared_loads_at_once = 1;
  double independent_instructions = 1;
  // The busiest scheduler's instructions, over what its multiprocessor's share of the blocks would give it.
  double unevenness = 1;
  // The shares that a change leaves of a warp's waits for global memory, and for its own instructions.
  double memory_waits = 1;
  double instruction_waits = 1;
  // The share that a change leaves of the barriers.
  double barriers = 1;
};

struct Work {
  double blocks = 0;
  double threads_per_block = 0;
  double registers = 0;
  double shared_bytes = 0;
  // The share of a multiprocessor's warps that may be resident, whatever its resources allow.
  std::optional<double> forced_occupancy{};

  // Counted for each warp. The FP32 pipes also multiply integers, at half the rate.
  double instructions = 0;
  double fp32_instructions = 0;
  double multiply_instructions = 0;
  double integer_instructions = 0;
  double fp64_instructions = 0;
  double special_instructions = 0;
  double constant_loads = 0;
  double branches = 0;
  double barriers = 0;
  double shared_loads = 0;
  double loads = 0;
  double stores = 0;
  double local_loads = 0;
  double local_stores = 0;
  double textures = 0;
  // Those of the loads that go straight to shared memory.
  double asynchronous_copies = 0;

  TensorOps tensor_ops{};
  double shared_wavefronts = 0;
  // Those of shared memory included.
  double l1_wavefronts = 0;
  double load_sectors = 0;
  double store_sectors = 0;
  double local_load_sectors = 0;
  double local_store_sectors = 0;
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

  Habits habits{};
  // Empty if its instructions were not counted.
  code::Code code{};
  // False if some counts were missing, and are guessed from others.
  bool is_whole = true;

  double warps() const;
};

// Empty unless the instructions of these launches were counted, by the hardware or by probes.
std::optional<Work> work_of(const MeasuredKernel& kernel, const Launches& launches,
                            const events::Machine& machine);

}  // namespace gpuprof::analysis::model
