// What `gpuprof calibrate` measures of a GPU. docs/model.md gives each field's meaning and method.
#pragma once

#include <string>

// Cycles are those of the multiprocessors. A rate `per_cycle` is of one multiprocessor, and all others are of
// the whole GPU.
#define GPUPROF_MACHINE_FIELDS(FIELD)                      \
  FIELD(multiprocessors, whole)                            \
  FIELD(warps_per_multiprocessor, whole)                   \
  FIELD(blocks_per_multiprocessor, whole)                  \
  FIELD(registers_per_multiprocessor, whole)               \
  FIELD(shared_bytes_per_multiprocessor, whole)            \
  FIELD(reserved_shared_bytes_per_block, zero_or_positive) \
  FIELD(clock_ghz, positive)                               \
  FIELD(instruction_latency_cycles, positive)              \
  FIELD(fp64_latency_cycles, positive)                     \
  FIELD(special_latency_cycles, positive)                  \
  FIELD(barrier_latency_cycles, positive)                  \
  FIELD(shared_latency_cycles, positive)                   \
  FIELD(l1_latency_cycles, positive)                       \
  FIELD(l2_latency_cycles, positive)                       \
  FIELD(dram_latency_cycles, positive)                     \
  FIELD(shared_gb_per_s, positive)                         \
  FIELD(l1_gb_per_s, positive)                             \
  FIELD(l2_read_gb_per_s, positive)                        \
  FIELD(l2_write_gb_per_s, positive)                       \
  FIELD(dram_read_gb_per_s, positive)                      \
  FIELD(dram_write_gb_per_s, positive)                     \
  FIELD(dram_copy_gb_per_s, positive)                      \
  FIELD(pinned_copy_gb_per_s, positive)                    \
  FIELD(l2_scattered_reads_per_ns, positive)               \
  FIELD(l2_scattered_writes_per_ns, positive)              \
  FIELD(dram_scattered_reads_per_ns, positive)             \
  FIELD(dram_scattered_writes_per_ns, positive)            \
  FIELD(coalesced_departure_cycles, positive)              \
  FIELD(uncoalesced_departure_cycles, positive)            \
  FIELD(atomic_sectors_per_ns, positive)                   \
  FIELD(contended_atomic_cycles, positive)                 \
  FIELD(issue_per_cycle, positive)                         \
  FIELD(fp32_per_cycle, positive)                          \
  FIELD(integer_per_cycle, positive)                       \
  FIELD(fp64_per_cycle, positive)                          \
  FIELD(special_per_cycle, positive)                       \
  FIELD(tensor_ops_per_cycle, positive)                    \
  FIELD(block_starts_per_ns, positive)                     \
  FIELD(warp_starts_per_cycle, positive)                   \
  FIELD(block_turnaround_cycles, positive)                 \
  FIELD(empty_kernel_us, positive)                         \
  FIELD(launch_us, positive)                               \
  FIELD(launch_and_wait_us, positive)

// Version 2 added these. They are 0 in older files, and for a type that the tensor cores do not take.
#define GPUPROF_LATER_MACHINE_FIELDS(FIELD)          \
  FIELD(l2_bytes, zero_or_positive)                  \
  FIELD(tensor_fp64_ops_per_cycle, zero_or_positive) \
  FIELD(tensor_tf32_ops_per_cycle, zero_or_positive) \
  FIELD(tensor_fp16_ops_per_cycle, zero_or_positive) \
  FIELD(tensor_bf16_ops_per_cycle, zero_or_positive) \
  FIELD(tensor_fp8_ops_per_cycle, zero_or_positive)  \
  FIELD(tensor_int8_ops_per_cycle, zero_or_positive)

namespace gpuprof::events {

inline constexpr int kMachineFileVersion = 2;

struct Machine {
  std::string name;
#define GPUPROF_MEMBER(field, range) double field = 0;
  GPUPROF_MACHINE_FIELDS(GPUPROF_MEMBER)
  GPUPROF_LATER_MACHINE_FIELDS(GPUPROF_MEMBER)
#undef GPUPROF_MEMBER
};

}  // namespace gpuprof::events
