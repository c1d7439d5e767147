// Rules on a kernel's grid and blocks.

#include "analysis/advice/rules.hpp"
#include "analysis/model/changes.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;
using model::OccupancyLimit;
using model::Work;

constexpr double kUsualBlock = 256;

// With smaller blocks of equal cost, no multiprocessor waits long for another.
void even_out(Work& work) {
  constexpr double kPieces = 4;
  model::split_work(work, kPieces);
  work.habits.unevenness = 1;
}

bool is_held_back_by(const Kernel& kernel, OccupancyLimit limit) {
  return kernel.estimate && kernel.estimate->residence.limit == limit &&
         2 * kernel.estimate->residence.resident_warps() <= kernel.machine.warps_per_multiprocessor;
}

std::string occupancy_of(const Kernel& kernel) {
  return fmt::format("A multiprocessor has {:.0f} of {:.0f} warps",
                     kernel.estimate ? kernel.estimate->residence.resident_warps() : 0,
                     kernel.machine.warps_per_multiprocessor);
}

Fault partial_warps(const Kernel& kernel) {
  constexpr double kMaxFilled = 0.9;
  const double filled = kernel.filled_lanes();
  if (filled > kMaxFilled) return {};
  return KernelFault{fmt::format("Blocks of {} fill {} of their warps' lanes.",
                                 counted(kernel.geometry().threads_per_block, "thread"), percent(filled)),
                     "Make the block a multiple of 32 threads, such as 128 or 256.",
                     [multiprocessors = kernel.machine.multiprocessors](Work& work) {
                       // As large as leaves every multiprocessor a block.
                       const double even = work.blocks * work.threads_per_block / multiprocessors;
                       model::resize_blocks(work, std::clamp(model::kLanes * std::floor(even / model::kLanes),
                                                             model::kLanes, kUsualBlock));
                     },
                     {},
                     false,
                     kernel.work ? 0 : 1 - filled};
}

Fault small_grid(const Kernel& kernel) {
  constexpr double kMaxUsed = 0.9;
  // A thread with less has nothing to hand over.
  constexpr double kMinInstructions = 100;
  const uint64_t blocks = kernel.geometry().blocks;
  // One block is too few for any GPU.
  const double used = static_cast<double>(blocks) / kernel.multiprocessors.value_or(2);
  if (blocks == 0 || (used > kMaxUsed && !is_held_back_by(kernel, OccupancyLimit::grid))) return {};
  std::string evidence =
      !kernel.multiprocessors && blocks == 1 ? "Its grid is one block, which runs on one multiprocessor."
      : used <= kMaxUsed ? fmt::format("Its grid has work for at most {} of the {:.0f} multiprocessors.",
                                       blocks, kernel.machine.multiprocessors)
                         : fmt::format("Its grid has only {}.", describe(kernel.geometry()));
  double room = 0;
  if (kernel.estimate) {
    const model::Residence& residence = kernel.estimate->residence;
    evidence += fmt::format(" {}, with room for {:.0f}.", occupancy_of(kernel),
                            residence.blocks_that_fit * residence.warps_per_block);
    // Few problems have much more parallel work to give than reaches every multiprocessor.
    constexpr double kMostSplit = 4;
    room = std::min(residence.blocks_that_fit * kernel.machine.multiprocessors,
                    std::max(kernel.machine.multiprocessors, kMostSplit * static_cast<double>(blocks)));
  }
  return KernelFault{
      std::move(evidence),
      "Launch more blocks: make them smaller, give each thread less work, or batch several problems in one "
      "launch.",
      [room](Work& work) {
        model::split_work(work, std::max(1.0, std::min(room / work.blocks,
                                                       work.instructions / work.warps() / kMinInstructions)));
      },
      {},
      true,
      kernel.work              ? 0
      : kernel.multiprocessors ? 1 - used
                               : 1};
}

// With equal blocks the last wave is to blame, and otherwise the long blocks.
Fault long_tail(const Kernel& kernel) {
  constexpr double kMinIdle = 0.1;
  constexpr double kMaxEvenRatio = 2;
  // Before Hopper the timer steps once a microsecond.
  constexpr double kMinSeconds = 20e-6;
  const std::optional<BlockLoad>& load = kernel.measured.block_load;
  if (!load || load->idle_in_tail < kMinIdle || load->seconds < kMinSeconds) return {};
  const double ratio = load->longest_block_seconds / load->mean_block_seconds;
  return KernelFault{fmt::format("Its {:.0f} blocks run in {:.2f} waves, and the longest takes {:.1f} times "
                                 "the mean. For the last {} of "
                                 "its time some multiprocessors have no block left.",
                                 load->blocks, load->waves, ratio, percent(load->tail)),
                     ratio > kMaxEvenRatio ? "Start the longest blocks first, cut them into smaller ones, or "
                                             "let blocks draw their work from a shared counter."
                                           : "Fill the last wave: launch a multiple of the blocks that fit "
                                             "at once, with a grid-stride loop, or use smaller blocks.",
                     even_out,
                     {},
                     true,
                     load->idle_in_tail};
}

Fault uneven_load(const Kernel& kernel) {
  constexpr double kMinGap = 0.2;
  const auto mean = kernel.share(kSmActivity);
  const auto busiest = kernel.share(kBusiestSmActivity);
  if (!mean || !busiest || long_tail(kernel)) return {};
  // Those that get no block are another rule's.
  const double used = std::min(1.0, static_cast<double>(kernel.geometry().blocks) / kernel.machine.multiprocessors);
  if (used * *busiest - *mean < kMinGap) return {};
  return KernelFault{
      fmt::format("The busiest multiprocessor has work for {} of the time, and the mean one for {}.",
                  percent(*busiest), percent(*mean)),
      "Cut the work into more blocks of equal cost, or let blocks draw their work from a shared counter.",
      even_out,
      {},
      false,
      *busiest - *mean};
}

Fault few_warps(const Kernel& kernel) {
  constexpr uint64_t kMaxThreads = 64;
  const uint64_t threads = kernel.geometry().threads_per_block;
  const bool starts_slowly = threads <= kMaxThreads && kernel.load_on({"starting blocks"}) > 0.5;
  if ((!is_held_back_by(kernel, OccupancyLimit::block_size) && !starts_slowly) || partial_warps(kernel))
    return {};
  return KernelFault{
      starts_slowly
          ? fmt::format("The GPU cannot start its {} as fast as they end.", describe(kernel.geometry()))
          : fmt::format("{}, as it holds only so many blocks of {} threads.", occupancy_of(kernel), threads),
      "Give each block 128 or 256 threads.", [](Work& work) { model::resize_blocks(work, kUsualBlock); }};
}

Fault many_registers(const Kernel& kernel) {
  // With fewer than this share, values are spilled.
  constexpr double kLeastKept = 2.0 / 3;
  if (!is_held_back_by(kernel, OccupancyLimit::registers)) return {};
  return KernelFault{
      fmt::format("{}, as each thread has {} registers.", occupancy_of(kernel), kernel.geometry().registers),
      "Cap the registers with __launch_bounds__, or split the kernel where few values are live. The gain is "
      "that of a third fewer, without spills.",
      [](Work& work) { work.registers *= kLeastKept; },
      {},
      true};
}

Fault much_shared_memory(const Kernel& kernel) {
  if (!is_held_back_by(kernel, OccupancyLimit::shared_memory)) return {};
  return KernelFault{fmt::format("{}, as each block has {} of shared memory.", occupancy_of(kernel),
                                 readable_bytes(kernel.geometry().shared_bytes)),
                     "Use smaller tiles, reuse one array for several phases, or let more threads share a "
                     "block's. The gain is that of half as much.",
                     [](Work& work) { work.shared_bytes /= 2; },
                     {},
                     true};
}

Fault short_threads(const Kernel& kernel) {
  constexpr double kElements = 4;
  if (!kernel.work || !kernel.has_short_threads()) return {};
  const Work& work = *kernel.work;
  return KernelFault{
      fmt::format("A warp executes only {:.0f} instructions, and moves {:.0f} bytes of global memory.",
                  work.instructions / work.warps(),
                  model::kSectorBytes * (work.load_sectors + work.store_sectors) / work.warps()),
      "Give each thread four elements or more, and load them before it uses the first: as a float4, or in an "
      "unrolled grid-stride loop.",
      [](Work& changed) { model::coarsen(changed, kElements); }, {}, false, kernel.stalled({"long_scoreboard"}).value_or(0)};
}

constexpr KernelRule kLaunchRules[] = {
    {"partial-warps", "Block size", RuleKind::cause, partial_warps},
    {"small-grid", "Block size", RuleKind::cause, small_grid},
    {"few-warps", "Block size", RuleKind::cause, few_warps},
    {"long-tail", "Load balancing", RuleKind::cause, long_tail},
    {"uneven-load", "Load balancing", RuleKind::cause, uneven_load},
    {"many-registers", "Fewer registers", RuleKind::tuning, many_registers},
    {"much-shared-memory", "Block size", RuleKind::tuning, much_shared_memory},
    {"short-threads", "Work per thread", RuleKind::tuning, short_threads},
};

}  // namespace

std::span<const KernelRule> launch_rules() { return kLaunchRules; }

}  // namespace gpuprof::analysis::advice
