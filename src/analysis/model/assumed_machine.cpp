#include "analysis/model/assumed_machine.hpp"

namespace gpuprof::analysis::model {
namespace {

events::Machine of_multiprocessors(double count) {
  return {.name = "an assumed GPU",
          .multiprocessors = count,
          .warps_per_multiprocessor = 64,
          .blocks_per_multiprocessor = 32,
          .registers_per_multiprocessor = 65536,
          .shared_bytes_per_multiprocessor = 233472,
          .reserved_shared_bytes_per_block = 1024,
          .clock_ghz = 1.98,
          .instruction_latency_cycles = 4.04,
          .fp64_latency_cycles = 8.02,
          .special_latency_cycles = 17,
          .barrier_latency_cycles = 28.8,
          .shared_latency_cycles = 23,
          .l1_latency_cycles = 32,
          .l2_latency_cycles = 276,
          .dram_latency_cycles = 676,
          .shared_gb_per_s = 251 * count,
          .l1_gb_per_s = 241 * count,
          .l2_read_gb_per_s = 60.2 * count,
          .l2_write_gb_per_s = 31.3 * count,
          .dram_read_gb_per_s = 24 * count,
          .dram_write_gb_per_s = 24.7 * count,
          .dram_copy_gb_per_s = 22.9 * count,
          .pinned_copy_gb_per_s = 43.2,
          .l2_scattered_reads_per_ns = 1.02 * count,
          .l2_scattered_writes_per_ns = 0.496 * count,
          .dram_scattered_reads_per_ns = 0.247 * count,
          .dram_scattered_writes_per_ns = 0.103 * count,
          .coalesced_departure_cycles = 2.08,
          .uncoalesced_departure_cycles = 0.993,
          .atomic_sectors_per_ns = 0.782 * count,
          .contended_atomic_cycles = 3.48,
          .issue_per_cycle = 3.93,
          .fp32_per_cycle = 3.93,
          .integer_per_cycle = 1.98,
          .fp64_per_cycle = 1.99,
          .special_per_cycle = 0.5,
          .tensor_ops_per_cycle = 2442,
          .block_starts_per_ns = 1.64,
          .warp_starts_per_cycle = 0.179,
          .block_turnaround_cycles = 287,
          .empty_kernel_us = 0.792,
          .launch_us = 3.7,
          .launch_and_wait_us = 9.11};
}

// What the kernel that came nearest to a unit's peak did in a nanosecond, raised to that peak.
std::optional<double> peak_rate(std::span<const MeasuredKernel> kernels, std::string_view use,
                                std::initializer_list<std::string_view> parts) {
  constexpr double kLeastPercent = 5;
  double most_percent = kLeastPercent;
  std::optional<double> rate;
  for (const MeasuredKernel& kernel : kernels) {
    const Launches& launches = kernel.geometries.front();
    const double percent =
        launches.count(std::string(use) + ".avg.pct_of_peak_sustained_elapsed").value_or(0);
    double count = 0;
    for (const std::string_view part : parts) count += launches.count(part).value_or(0);
    if (percent > most_percent && count > 0 && launches.seconds > 0)
      most_percent = percent, rate = count / (1e9 * launches.seconds) * 100 / percent;
  }
  return rate;
}

}  // namespace

events::Machine assumed_machine(std::optional<double> multiprocessors,
                                std::span<const MeasuredKernel> kernels) {
  constexpr double kOfH100 = 132;
  constexpr double kReachedOfPeak = 0.92;
  events::Machine machine = of_multiprocessors(multiprocessors.value_or(kOfH100));
  if (const auto peak = peak_rate(kernels, "dram__throughput", {"dram_read_bytes", "dram_write_bytes"}))
    machine.dram_read_gb_per_s = machine.dram_write_gb_per_s = machine.dram_copy_gb_per_s =
        kReachedOfPeak * *peak;
  if (const auto peak = peak_rate(kernels, "sm__pipe_fp64_cycles_active", {"fp64_pipe_instructions"}))
    machine.fp64_per_cycle = *peak / machine.clock_ghz / machine.multiprocessors;
  return machine;
}

}  // namespace gpuprof::analysis::model
