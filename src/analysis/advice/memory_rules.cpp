// Rules on how a kernel uses memory.

#include <fmt/core.h>

#include "analysis/advice/rules.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;

// The share of the kernel's time that global memory decides, by its bandwidth or by its latency.
std::optional<double> memory_share(const Kernel& kernel) {
  return std::max({kernel.pressure(Unit::dram), kernel.pressure(Unit::l2), kernel.pressure(Unit::l1),
                   kernel.stalled({"long_scoreboard", "lg_throttle"})});
}

std::optional<double> sector_efficiency(const Kernel& kernel) {
  if (const auto by_lines = kernel.line_totals().memory_efficiency()) return by_lines;
  // A warp whose threads all read one word uses little of its sector, and still takes no more than any other.
  constexpr double kLineBytes = 128;
  const auto needed = [&](Counter bytes, Counter requests, Counter efficiency) -> std::optional<double> {
    const auto touched = kernel.count(bytes);
    const auto accesses = kernel.count(requests);
    const auto used = kernel.share(efficiency);
    if (!touched || !accesses || !used) return {};
    return std::clamp(kLineBytes * *accesses, *touched * *used, *touched);
  };
  const auto loaded = needed(kLoadBytes, kLoadRequests, kLoadEfficiency);
  const auto stored = needed(kStoreBytes, kStoreRequests, kStoreEfficiency);
  const double touched = kernel.count(kLoadBytes).value_or(0) + kernel.count(kStoreBytes).value_or(0);
  if (!loaded || !stored || touched == 0) return {};
  return (*loaded + *stored) / touched;
}

constexpr double kMinSectorEfficiency = 0.6;

// Wasted sectors load every level of memory, and the cure is then to coalesce.
bool is_uncoalesced(const Kernel& kernel) {
  return sector_efficiency(kernel).value_or(1) < kMinSectorEfficiency;
}

Fault uncoalesced_access(const Kernel& kernel) {
  if (!is_uncoalesced(kernel)) return {};
  const double efficiency = sector_efficiency(kernel).value_or(1);
  const std::optional<double> weight = memory_share(kernel);
  return KernelFault{
      std::min((1 - efficiency) * weight.value_or(1), kernel.headroom({Unit::dram, Unit::l2, Unit::l1})),
      fmt::format("It needs only {} of the global memory that its accesses touch.", percent(efficiency)),
      "Let neighbouring threads access neighbouring addresses: index the fastest dimension by threadIdx.x, "
      "use a "
      "structure of arrays, or transpose through shared memory.",
      kernel.worst_line(LineFault::Kind::uncoalesced), !weight};
}

Fault bank_conflicts(const Kernel& kernel) {
  constexpr double kMinConflictShare = 0.1;
  const LineMeasures& lines = kernel.line_totals();
  const bool has_lines = lines.counts.contains("ideal_shared_wavefronts");
  const double passes =
      has_lines ? lines.count("shared_wavefronts") : kernel.count(kSharedWavefronts).value_or(0);
  const double conflicts = has_lines ? lines.bank_conflicts() : kernel.count(kBankConflicts).value_or(0);
  if (passes == 0 || conflicts < kMinConflictShare * passes) return {};
  const double share = std::min(1.0, conflicts / passes);
  const std::optional<double> weight = kernel.pressure(Unit::l1);
  return KernelFault{
      std::min(share * weight.value_or(1), kernel.headroom({Unit::l1})),
      fmt::format("{} of its passes over shared memory are due to bank conflicts.", percent(share)),
      "Pad each row of the shared array by one element, or index it so that a warp's threads take "
      "consecutive words.",
      kernel.worst_line(LineFault::Kind::bank_conflicts), !weight};
}

Fault local_memory(const Kernel& kernel) {
  constexpr double kMinLocalShare = 0.1;
  const double local = kernel.count(kLocalLoads).value_or(0) + kernel.count(kLocalStores).value_or(0);
  const auto loads = kernel.count(kLoadRequests);
  const auto stores = kernel.count(kStoreRequests);
  if (local == 0 || !loads || !stores) return {};
  const double share = local / (local + *loads + *stores);
  if (share < kMinLocalShare) return {};
  const std::optional<double> weight = memory_share(kernel);
  return KernelFault{
      share * weight.value_or(1),
      fmt::format("{} of its accesses outside shared memory are to local memory.", percent(share)),
      "Index private arrays by constants (unroll their loops), keep fewer values live, or lift a limit "
      "set by __launch_bounds__ or -maxrregcount. nvcc -Xptxas -v shows spills.",
      {},
      !weight};
}

Fault repeated_reads(const Kernel& kernel) {
  constexpr double kMinL2Use = 0.6;
  constexpr double kMinReadsPerByte = 4;
  const auto from_l2 = kernel.count(kL2ReadBytes);
  const auto from_dram = kernel.count(kDramReadBytes);
  const double use = kernel.utilisation(Unit::l2).value_or(0);
  if (!from_l2 || !from_dram || *from_l2 == 0 || use < kMinL2Use ||
      *from_l2 < kMinReadsPerByte * *from_dram || is_uncoalesced(kernel))
    return {};
  const double repeated = 1 - *from_dram / *from_l2;
  return KernelFault{
      std::min(use * repeated, kernel.headroom({Unit::l2})),
      fmt::format("The L2 cache is {} busy, and {} of what is read from it was there already.", percent(use),
                  percent(repeated)),
      "If a block reads the same data more than once, work in tiles and load each into shared memory once.",
      {},
      true};
}

Fault load_bound(const Kernel& kernel) {
  constexpr double kMinL1Use = 0.7;
  const double use = kernel.utilisation(Unit::l1).value_or(0);
  if (use < kMinL1Use || is_uncoalesced(kernel) || bank_conflicts(kernel)) return {};
  return KernelFault{
      std::min(use / 2, kernel.headroom({Unit::l1})),
      fmt::format("L1 and shared memory are {} busy. The gain is that of half as many loads.", percent(use)),
      "Let each thread compute several neighbouring results, and keep the inputs that they share in "
      "registers."};
}

Fault narrow_accesses(const Kernel& kernel) {
  constexpr double kMinStall = 0.2;
  // Words of 16 bytes need a quarter of the instructions of words of 4.
  constexpr double kInstructionsSaved = 0.75;
  const double stall = kernel.stalled({"lg_throttle"}).value_or(0);
  if (stall < kMinStall || !kernel.busiest_unit() || is_uncoalesced(kernel)) return {};
  return KernelFault{std::min(stall * kInstructionsSaved, kernel.headroom()),
                     fmt::format("Warps wait {} of their time for room in the queue of memory instructions.",
                                 percent(stall)),
                     "Load and store 16 bytes at a time, as float4, double2 or int4.",
                     kernel.most_stalled_line({"lg_throttle"}), true};
}

Fault memory_latency(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  const double stall = kernel.stalled({"long_scoreboard"}).value_or(0);
  if (stall < kMinStall || !kernel.is_latency_bound() || is_uncoalesced(kernel)) return {};
  // No prefetch fills the rest of the kernel's time.
  const double working = kernel.working_share();
  const double busiest = 1 - kernel.headroom();
  if (busiest >= working) return {};
  return KernelFault{
      std::min(stall, 1 - busiest / working),
      fmt::format("Warps wait {} of their time for loads, while no unit is more than {} busy.",
                  percent(stall), percent(busiest)),
      "Keep more loads in flight: issue several before the first is used, or fetch the next tile with "
      "cuda::memcpy_async.",
      kernel.most_stalled_line({"long_scoreboard"}), true};
}

Fault contended_atomics(const Kernel& kernel) {
  constexpr double kMinAtomicUse = 0.5;
  const double use = kernel.utilisation(Unit::atomic).value_or(0);
  if (use < kMinAtomicUse) return {};
  return KernelFault{
      std::min(use, kernel.headroom({Unit::atomic})),
      fmt::format("The busiest atomic unit of the L2 cache is taken for {} of the time.", percent(use)),
      "Make fewer atomic updates: combine values within the warp or block first, and give each block more "
      "values.",
      {},
      true};
}

constexpr KernelRule kMemoryRules[] = {
    {"uncoalesced-access", "Coalescing", uncoalesced_access},
    {"bank-conflicts", "Dedicated memories", bank_conflicts},
    {"local-memory", "Fewer registers", local_memory},
    {"repeated-reads", "Spatial blocking", repeated_reads},
    {"load-bound", "Register blocking", load_bound},
    {"narrow-accesses", "Vectorisation", narrow_accesses},
    {"memory-latency", "Prefetching", memory_latency},
    {"contended-atomics", "Fewer atomics", contended_atomics},
};

}  // namespace

std::span<const KernelRule> memory_rules() { return kMemoryRules; }

}  // namespace gpuprof::analysis::advice
