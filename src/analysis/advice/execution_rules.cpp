// Rules on a kernel's launch geometry and its instructions.

#include <fmt/core.h>

#include "analysis/advice/rules.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;

constexpr uint64_t kWarpSize = 32;

// The share of its warps' lanes that a block fills, if all launches have the same size.
double filled_lanes(const Kernel& kernel) {
  const auto [threads, greatest] = kernel.measures.threads_per_block;
  if (threads != greatest || threads % kWarpSize == 0) return 1;
  return static_cast<double>(threads) / static_cast<double>(threads - threads % kWarpSize + kWarpSize);
}

Fault partial_warps(const Kernel& kernel) {
  constexpr double kMaxFilled = 0.9;
  const double filled = filled_lanes(kernel);
  if (filled > kMaxFilled) return {};
  return KernelFault{std::min(1 - filled, kernel.headroom({Unit::issue, Unit::l1, Unit::integer, Unit::fp64,
                                                           Unit::special})),
                     fmt::format("Blocks of {} threads fill {} of their warps' lanes.",
                                 kernel.measures.threads_per_block.least, percent(filled)),
                     "Make the block a multiple of 32 threads, such as 128 or 256.",
                     {},
                     true};
}

Fault small_grid(const Kernel& kernel) {
  constexpr double kMaxUsed = 0.9;
  const uint64_t blocks = kernel.measures.blocks.greatest;
  const std::optional<double> activity = kernel.share(kSmActivity);
  // One block is too few for any GPU.
  if (blocks == 0 || static_cast<double>(blocks) > kMaxUsed * kernel.multiprocessors.value_or(2)) return {};
  const double used =
      kernel.multiprocessors ? static_cast<double>(blocks) / *kernel.multiprocessors : activity.value_or(0);
  return KernelFault{std::min(1 - used, kernel.headroom()),
                     kernel.multiprocessors
                         ? fmt::format("Its grid has work for at most {} of the {:.0f} multiprocessors.",
                                       blocks, *kernel.multiprocessors)
                         : "Its grid is one block, which runs on one multiprocessor.",
                     "Launch more blocks: make them smaller, give each thread less work, or batch several "
                     "problems in one launch.",
                     {},
                     true};
}

// With equal blocks the last wave is to blame, and otherwise the long blocks.
Fault long_tail(const Kernel& kernel) {
  constexpr double kMinIdle = 0.1;
  constexpr double kMaxEvenRatio = 2;
  // Before Hopper the timer steps once a microsecond.
  constexpr double kMinSeconds = 20e-6;
  if (!kernel.block_load || kernel.block_load->idle_in_tail < kMinIdle ||
      kernel.block_load->seconds < kMinSeconds)
    return {};
  const BlockLoad& load = *kernel.block_load;
  const double ratio = load.longest_block_seconds / load.mean_block_seconds;
  return KernelFault{load.idle_in_tail,
                     fmt::format("Its {:.0f} blocks run in {:.2f} waves, and the longest takes {:.1f} times "
                                 "the mean. For the last {} of "
                                 "its time some multiprocessors have no block left.",
                                 load.blocks, load.waves, ratio, percent(load.tail)),
                     ratio > kMaxEvenRatio ? "Start the longest blocks first, cut them into smaller ones, or "
                                             "let blocks draw their work from a shared counter."
                                           : "Fill the last wave: launch a multiple of the blocks that fit "
                                             "at once, with a grid-stride loop, or use "
                                             "smaller blocks.",
                     {},
                     true};
}

Fault uneven_load(const Kernel& kernel) {
  constexpr double kMinGap = 0.2;
  if (long_tail(kernel)) return {};
  const auto mean = kernel.share(kSmActivity);
  const auto busiest = kernel.share(kBusiestSmActivity);
  if (!mean || !busiest || *busiest - *mean < kMinGap || small_grid(kernel)) return {};
  return KernelFault{
      std::min(*busiest - *mean, kernel.headroom()),
      fmt::format("The busiest multiprocessor has work for {} of the time, and the mean one for {}.",
                  percent(*busiest), percent(*mean)),
      "Cut the work into more blocks of equal cost, or let blocks draw their work from a shared counter."};
}

Fault short_threads(const Kernel& kernel) {
  constexpr double kMaxInstructions = 32;
  // Fewer may be what it takes to fill the GPU once.
  constexpr double kMinWarps = 100'000;
  const auto instructions = kernel.count(kInstructions);
  const double warps = kernel.count(kWarps).value_or(0);
  if (!instructions || warps < kMinWarps || *instructions > kMaxInstructions * warps ||
      !kernel.is_latency_bound())
    return {};
  return KernelFault{
      kernel.headroom(),
      fmt::format("A warp executes only {:.0f} instructions, and no unit is more than {} busy.",
                  *instructions / warps, percent(1 - kernel.headroom())),
      "Give each thread several elements, in a grid-stride loop.",
      {},
      true};
}

// Time falls in step with the warps that hide latency, until a unit reaches its peak.
Fault low_occupancy(const Kernel& kernel, std::string cause, std::string change) {
  constexpr double kMaxOccupancy = 0.5;
  const double occupancy = kernel.share(kOccupancy).value_or(1);
  if (occupancy > kMaxOccupancy || !kernel.is_latency_bound() || small_grid(kernel)) return {};
  return KernelFault{std::min(1 - occupancy, kernel.headroom()),
                     fmt::format("Occupancy is {}{}, and no unit is more than {} busy.", percent(occupancy),
                                 std::move(cause), percent(1 - kernel.headroom())),
                     std::move(change),
                     {},
                     true};
}

// With 64 K registers on a multiprocessor, more than this leave room for fewer than 32 warps.
constexpr uint64_t kManyRegisters = 64;

Fault many_registers(const Kernel& kernel) {
  const uint64_t registers = kernel.measures.registers.greatest;
  if (registers <= kManyRegisters) return {};
  return low_occupancy(
      kernel, fmt::format(" with {} registers a thread", registers),
      "Cap the registers with __launch_bounds__, or split the kernel where few values are live.");
}

Fault few_warps(const Kernel& kernel) {
  if (kernel.measures.registers.greatest > kManyRegisters) return {};
  const uint64_t threads = kernel.measures.threads_per_block.greatest;
  const bool is_one_warp = threads > 0 && threads <= kWarpSize;
  // Short threads end as fast as new blocks start, and room for more would stay empty.
  if (!is_one_warp && short_threads(kernel)) return {};
  return low_occupancy(kernel, threads > 0 ? fmt::format(" with blocks of {} threads", threads) : "",
                       is_one_warp
                           ? "A multiprocessor holds only so many blocks: give each 128 or 256 threads."
                           : "Launch more threads, or use less shared memory a block. "
                             "cudaOccupancyMaxPotentialBlockSize suggests a size.");
}

Fault divergence(const Kernel& kernel) {
  constexpr double kMaxActive = 0.75;
  std::optional<double> active = kernel.line_totals().activity_factor();
  if (!active) active = kernel.share(kWarpEfficiency);
  // Lanes that the block never fills are another rule's.
  if (!active || *active / filled_lanes(kernel) > kMaxActive) return {};
  return KernelFault{
      std::min(1 - *active / filled_lanes(kernel),
               kernel.headroom({Unit::issue, Unit::integer, Unit::fp64, Unit::special})),
      fmt::format("An instruction has {:.1f} of 32 threads active on average.", *active * kWarpSize),
      "Let a warp's threads take the same path: branch on the warp's index, sort the work by kind, or "
      "give a whole warp to each item of uneven length.",
      kernel.worst_line(LineFault::Kind::divergence), true};
}

// Conversions to and from doubles take the special function pipe, and may cost more than the arithmetic.
Fault mixed_precision(const Kernel& kernel) {
  constexpr double kMinUse = 0.3;
  // With less, double precision is what the kernel is meant to use.
  constexpr double kMinSingleShare = 0.25;
  constexpr double kMinDoubleShare = 0.01;
  const double use = std::min(
      1.0, kernel.utilisation(Unit::fp64).value_or(0) + kernel.utilisation(Unit::special).value_or(0));
  const double singles = kernel.count(kFlopsFp32).value_or(0);
  const double doubles = kernel.count(kFlopsFp64).value_or(0);
  if (use < kMinUse || doubles <= kMinDoubleShare * singles ||
      singles < kMinSingleShare * (singles + doubles))
    return {};
  return KernelFault{std::min(use, kernel.headroom({Unit::fp64, Unit::special})),
                     fmt::format("The pipes for doubles and conversions are together {} busy, though {} of "
                                 "the flops are single precision.",
                                 percent(use), percent(singles / (singles + doubles))),
                     "If doubles are not meant, write 0.5f for 0.5, and call sqrtf or powf for sqrt or pow.",
                     kernel.most_stalled_line({"math_pipe_throttle", "mio_throttle"})};
}

Fault slow_functions(const Kernel& kernel) {
  constexpr double kMinUse = 0.6;
  const double use = kernel.utilisation(Unit::special).value_or(0);
  if (use < kMinUse || mixed_precision(kernel)) return {};
  return KernelFault{
      std::min(use, kernel.headroom({Unit::special})),
      fmt::format("The pipe for divisions, roots, transcendentals and conversions is {} busy.", percent(use)),
      "Multiply by a reciprocal, avoid / and % by an integer variable, use rsqrtf for 1 / sqrtf, and move "
      "conversions out of loops. Try "
      "--use_fast_math if its accuracy will do.",
      kernel.most_stalled_line({"math_pipe_throttle", "mio_throttle"})};
}

Fault stalled_on(const Kernel& kernel, Stalls reasons, double min_share, const char* what,
                 const char* change) {
  const double stall = kernel.stalled(reasons).value_or(0);
  if (stall < min_share || !kernel.is_latency_bound()) return {};
  return KernelFault{std::min(stall, kernel.headroom()),
                     fmt::format("Warps wait {} of their time {}.", percent(stall), what), change,
                     kernel.most_stalled_line(reasons), true};
}

Fault barrier_waits(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  return stalled_on(
      kernel, {"barrier", "membar"}, kMinStall, "at barriers and fences",
      "Do more between barriers, spread that work over all of the block's warps, and use __syncwarp where "
      "only one warp shares the data.");
}

Fault shared_memory_waits(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  if (kernel.count(kSharedWavefronts).value_or(0) == 0) return {};
  return stalled_on(
      kernel, {"short_scoreboard", "mio_throttle"}, kMinStall, "for shared memory",
      "Pass values within a warp by __shfl_down_sync or __reduce_add_sync, and not through shared memory.");
}

Fault dependent_instructions(const Kernel& kernel) {
  constexpr double kMinStall = 0.4;
  return stalled_on(kernel, {"wait", "branch_resolving"}, kMinStall, "for the last instruction or branch",
                    "Unroll the inner loop (#pragma unroll), and keep several independent sums.");
}

constexpr KernelRule kExecutionRules[] = {
    {"partial-warps", "Block size", partial_warps},
    {"small-grid", "Block size", small_grid},
    {"long-tail", "Load balancing", long_tail},
    {"uneven-load", "Load balancing", uneven_load},
    {"many-registers", "Fewer registers", many_registers},
    {"few-warps", "Block size", few_warps},
    {"short-threads", "Work per thread", short_threads},
    {"divergence", "Less divergence", divergence},
    {"slow-functions", "Fast maths", slow_functions},
    {"mixed-precision", "Fast maths", mixed_precision},
    {"barrier-waits", "Less synchronisation", barrier_waits},
    {"shared-memory-waits", "Warp functions", shared_memory_waits},
    {"dependent-instructions", "Loop unrolling", dependent_instructions},
};

}  // namespace

std::span<const KernelRule> execution_rules() { return kExecutionRules; }

}  // namespace gpuprof::analysis::advice
