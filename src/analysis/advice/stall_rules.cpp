// Rules on what a kernel's warps wait for. The model says what less waiting would gain, and measured stalls,
// where there are any, must agree that they wait.

#include "analysis/advice/rules.hpp"
#include "analysis/model/changes.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;
using code::Operation;
using code::Step;
using model::Work;

// At the stalled line if it was sampled, and otherwise at the one with the most of these instructions.
Fault stalled_on(const Kernel& kernel, Stalls reasons, double min_share, Operation operation,
                 const char* what, const char* change, std::function<void(Work&)> remedy) {
  const double stall = kernel.stalled(reasons).value_or(0);
  if (stall < min_share) return {};
  events::SourceLine source = kernel.most_stalled_line(reasons);
  if (source.line == 0)
    source = kernel.heaviest_line([&](const Step& step) { return step.operation() == operation ? 1 : 0; });
  return KernelFault{fmt::format("Warps wait {} of their time {}.", percent(stall), what), change,
                     std::move(remedy), source, true, stall};
}

// Of a warp's waits for global memory, what is left if it makes four loads at a time. One wait always is.
void load_together(Work& work, const Kernel& kernel) {
  constexpr double kLeftOfMany = 0.35;
  const double cycles = kernel.estimate ? kernel.estimate->latency.global_memory : 0;
  work.habits.memory_waits *=
      std::clamp(model::share_of(kernel.machine.dram_latency_cycles, cycles), kLeftOfMany, 1.0);
}

Fault narrow_accesses(const Kernel& kernel) {
  constexpr double kMinStall = 0.2;
  constexpr double kWidest = 16;
  return stalled_on(
      kernel, {"lg_throttle"}, kMinStall, Operation::global_load,
      "for room in the queue of memory instructions",
      "Load and store 16 bytes at a time, as float4, double2 or int4.", [&kernel](Work& work) {
        const double accesses = work.loads + work.stores;
        const double bytes = model::share_of(model::kSectorBytes * (work.load_sectors + work.store_sectors),
                                             model::kLanes * accesses);
        const double removed = accesses * std::clamp(1 - bytes / kWidest, 0.0, 0.75);
        work.instructions = std::max(work.warps(), work.instructions - removed);
        const double fewest =
            work.shared_wavefronts + (work.load_sectors + work.store_sectors) / model::kSectorsPerLine;
        work.l1_wavefronts = std::min(work.l1_wavefronts, std::max(fewest, work.l1_wavefronts - removed));
        if (removed > 0) load_together(work, kernel);
      });
}

Fault memory_latency(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  if (kernel.has_short_threads() || narrow_accesses(kernel)) return {};
  return stalled_on(kernel, {"long_scoreboard"}, kMinStall, Operation::global_load, "for loads",
                    "Keep more loads in flight: load 16 bytes at a time, issue several loads before the "
                    "first is used, or fetch the next tile with cuda::memcpy_async.",
                    [&kernel](Work& work) { load_together(work, kernel); });
}

Fault barrier_waits(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  return stalled_on(kernel, {"barrier", "membar"}, kMinStall, Operation::barrier, "at barriers and fences",
                 "Do more between barriers, spread that work over all of the block's warps, and use "
                 "__syncwarp where only one warp shares the data.",
                 [](Work& work) { work.habits.barriers = 0; });
}

Fault shared_memory_waits(const Kernel& kernel) {
  constexpr double kMinStall = 0.3;
  constexpr double kMaxLoad = 0.7;
  if (!kernel.work || kernel.work->shared_loads == 0 || kernel.load_on({"L1 and shared memory"}) >= kMaxLoad)
    return {};
  return stalled_on(kernel, {"short_scoreboard", "mio_throttle"}, kMinStall, Operation::shared_load,
                    "for shared memory",
                    "Pass values within a warp by __shfl_down_sync or __reduce_add_sync, and not through "
                    "shared memory. The gain is that of half as many accesses.",
                    [](Work& work) { model::scale_loads(work, 1, 0.5); });
}

Fault dependent_instructions(const Kernel& kernel) {
  constexpr double kMinStall = 0.4;
  return stalled_on(kernel, {"wait", "branch_resolving"}, kMinStall, Operation::branch,
                    "for the last instruction or branch",
                    "Unroll the inner loop (#pragma unroll), and keep several independent sums. The gain is "
                    "that of half the waiting.",
                    [](Work& work) { work.habits.instruction_waits /= 2; });
}

constexpr KernelRule kStallRules[] = {
    {"narrow-accesses", "Vectorisation", RuleKind::tuning, narrow_accesses},
    {"memory-latency", "Prefetching", RuleKind::tuning, memory_latency},
    {"barrier-waits", "Less synchronisation", RuleKind::tuning, barrier_waits},
    {"shared-memory-waits", "Warp functions", RuleKind::tuning, shared_memory_waits},
    {"dependent-instructions", "Loop unrolling", RuleKind::tuning, dependent_instructions},
};

}  // namespace

std::span<const KernelRule> stall_rules() { return kStallRules; }

}  // namespace gpuprof::analysis::advice
