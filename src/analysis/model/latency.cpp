#include "analysis/model/latency.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/model/fitted.hpp"

namespace gpuprof::analysis::model {
namespace {

using code::Operation;
using events::Machine;

// A warp waits for the slowest of the lines that it has asked for together. Those of one load miss together.
class LoadLatency {
 public:
  LoadLatency(const Work& work, const Machine& machine) : machine_(machine) {
    const double asked = std::max(
        work.load_sectors + work.local_load_sectors + kSectorsPerLine * work.textures, work.l2_read_sectors);
    const double misses = share_of(work.l2_read_sectors, asked);
    to_l2_ = std::pow(misses, fitted::kMissPower);
    on_to_dram_ = std::min(1.0, share_of(work.dram_read_bytes / kSectorBytes, work.l2_read_sectors));
  }

  // Of the last of so many loads, which have `lines` in all. So many warps wait for each miss.
  double cycles(double loads, double lines, double sharing = 1) const {
    const auto any_reaches = [&](double share) { return 1 - std::pow(1 - share, loads); };
    const auto slowest = [&](double share) {
      return 1 + fitted::kSpread * std::log(std::max(1.0, share * lines));
    };
    const double to_l2 = std::min(1.0, sharing * to_l2_);
    const double to_dram = to_l2 * on_to_dram_;
    return (lines - 1) * fitted::kPassCycles + (1 - any_reaches(to_l2)) * machine_.l1_latency_cycles +
           fitted::kLoadLatency *
               ((any_reaches(to_l2) - any_reaches(to_dram)) * machine_.l2_latency_cycles * slowest(to_l2) +
                any_reaches(to_dram) * machine_.dram_latency_cycles * slowest(to_dram));
  }

 private:
  const Machine& machine_;
  double to_l2_ = 0;
  double on_to_dram_ = 0;
};

// The share of the executions that must be fetched from beyond the instruction cache, which holds the most
// frequent.
double fetched_share(const code::Code& code) {
  constexpr size_t kCachedInstructions = 2048;
  std::vector<double> counts;
  for (const code::Step& step : code.steps) counts.push_back(step.executions * step.kept);
  if (counts.size() <= kCachedInstructions) return 0;
  std::ranges::nth_element(counts, counts.begin() + kCachedInstructions, std::greater());
  return share_of(std::accumulate(counts.begin() + kCachedInstructions, counts.end(), 0.0),
                  code.executions());
}

double barrier_cycles(const Work& work, const Machine& machine) {
  // The microbenchmark's block has 8 warps.
  return machine.barrier_latency_cycles +
         fitted::kBarrierCyclesPerWarp * std::max(0.0, work.threads_per_block / kLanes - 8);
}

// Follows one warp through the code. Each instruction says how long the next must wait, and which results of
// earlier ones it needs. A loop is walked twice: for its first iterations, and for all the others.
class Walk {
 public:
  Walk(const Work& work, const Machine& machine)
      : work_(work),
        machine_(machine),
        steps_(work.code.steps),
        loads_(work, machine),
        slowest_(work.code.has(Operation::barrier)
                     ? std::lerp(fitted::kSlowestWarp, 1.0, work.habits.barriers)
                     : fitted::kSlowestWarp) {}

  Latency run() && {
    walk(0, steps_.size(), {1, 1, std::ceil(work_.threads_per_block / kLanes), 0});
    latency_.instructions += fitted::kFetchCycles * fetched_share(work_.code) * work_.code.executions();
    return latency_;
  }

 private:
  // A result on its way, in so many of the executions.
  struct Pending {
    double cycles = 0;
    double executions = 0;
    double loads = 0;
    double lines = 0;
    double Latency::*part = &Latency::instructions;
  };

  struct Level {
    // Of its first instruction, and what each of its counts stands for on this pass.
    double executions;
    double weight;
    // Those of the block that may come here.
    double warps;
    size_t depth;
  };

  // What only some of a block's warps run may all fall to the same one.
  double crowding(double executions, const Level& level) const {
    return std::pow(std::clamp(level.executions / executions, 1.0, level.warps), slowest_);
  }

  void walk(size_t first, size_t end, const Level& level) {
    const std::vector<code::Loop>& loops = work_.code.loops;
    auto loop = std::ranges::lower_bound(loops, first + (level.depth > 0 ? 1 : 0), {}, &code::Loop::first);
    for (size_t i = first; i < end; ++i) {
      while (loop != loops.end() && loop->first < i) ++loop;
      if (loop != loops.end() && loop->first == i) {
        walk_loop(*loop, level);
        i = loop->last;
      } else {
        const code::Step& step = steps_[i];
        execute(step, step.executions * level.weight * crowding(step.executions, level));
      }
    }
  }

  void walk_loop(const code::Loop& loop, const Level& outer) {
    // Each level doubles the walk.
    constexpr size_t kDeepestTwice = 6;
    const double crowded = crowding(loop.entries, outer);
    Level inner{loop.iterations, outer.weight * crowded,
                std::max(1.0, outer.warps / std::max(1.0, outer.executions / loop.entries)), outer.depth + 1};
    const double entries = inner.weight * loop.entries;
    if (outer.depth < kDeepestTwice && loop.iterations > loop.entries) {
      const double all = inner.weight;
      const double first_share = loop.entries / loop.iterations;
      inner.weight = all * first_share;
      walk(loop.first, loop.last + 1, inner);
      for (Pending& pending : pending_) pending.executions *= (1 - first_share) / first_share;
      inner.weight = all * (1 - first_share);
      walk(loop.first, loop.last + 1, inner);
      for (Pending& pending : pending_) pending.executions *= first_share / (1 - first_share);
    } else {
      walk(loop.first, loop.last + 1, inner);
    }
    for (Pending& pending : pending_) pending.executions = std::min(pending.executions, entries);
  }

  void spend(double cycles, double Latency::*part) {
    latency_.*part += cycles;
    for (Pending& pending : pending_) {
      if (pending.executions > 0) pending.cycles -= cycles / pending.executions;
      if (pending.cycles <= 0) pending = {};
    }
  }

  void execute(const code::Step& step, double executions) {
    const code::Instruction& instruction = step.instruction;
    for (size_t scoreboard = 0; scoreboard < pending_.size(); ++scoreboard) {
      if ((instruction.waits_for >> scoreboard & 1U) == 0) continue;
      Pending awaited = std::exchange(pending_.at(scoreboard), {});
      const double waits = std::min(executions, awaited.executions);
      spend(waits * awaited.cycles, awaited.part);
      awaited.executions -= waits;
      if (awaited.executions > 0) pending_.at(scoreboard) = awaited;
    }
    // Copies of an instruction that a change has added are issued together.
    if (instruction.scoreboard)
      start(step, executions * std::min(1.0, step.kept), pending_.at(*instruction.scoreboard));
    executions *= step.kept;
    spend(executions * (instruction.stall_cycles +
                        (step.operation() == Operation::branch ? fitted::kBranchCycles : 0)),
          &Latency::instructions);
    if (step.operation() == Operation::barrier)
      spend(executions * barrier_cycles(work_, machine_), &Latency::barriers);
  }

  Pending load(double executions, double lines, double sharing = 1) const {
    double all_loads = 1;
    double all_lines = lines;
    for (const Pending& pending : pending_) all_loads += pending.loads, all_lines += pending.lines;
    return {loads_.cycles(all_loads, all_lines, sharing), executions, 1, lines, &Latency::global_memory};
  }

  Pending result_of(const code::Step& step, double executions) const {
    constexpr double kTextureCycles = 60;
    switch (step.operation()) {
      case Operation::global_load: {
        const bool is_broadcast =
            step.passes <= 1 && step.active_threads * step.instruction.bytes > kSectorBytes;
        // A predicate may keep it from all of a warp's threads.
        return load(executions * std::min(1.0, step.passes),
                    std::max(1.0, step.kept) *
                        std::max(1.0, step.passes - step.ideal_passes + step.ideal_passes / kSectorsPerLine),
                    is_broadcast ? std::pow(work_.threads_per_block / kLanes, fitted::kSharedMisses) : 1);
      }
      case Operation::local_load:
      case Operation::asynchronous_copy:
        return load(executions, 1);
      case Operation::texture: {
        Pending texel = load(executions, 1);
        texel.cycles += kTextureCycles;
        return texel;
      }
      case Operation::global_atomic:
        return {machine_.l2_latency_cycles, executions, 0, 0, &Latency::global_memory};
      case Operation::shared_load:
      case Operation::shared_atomic:
      case Operation::shuffle:
        return {machine_.shared_latency_cycles + fitted::kPassCycles * std::max(0.0, step.passes - 1),
                executions, 0, 0, &Latency::shared_memory};
      case Operation::constant_load:
      case Operation::special_register:
        return {machine_.shared_latency_cycles, executions};
      case Operation::fp64:
        return {machine_.fp64_latency_cycles, executions};
      default:
        return {machine_.special_latency_cycles + fitted::kSpecialCycles, executions};
    }
  }

  // Of the results on one scoreboard, that which costs more in all decides.
  void start(const code::Step& step, double executions, Pending& pending) const {
    Pending result = result_of(step, executions);
    if (result.executions == 0) return;
    if (result.cycles * result.executions >= pending.cycles * pending.executions) std::swap(result, pending);
    pending.loads += result.loads;
    pending.lines += result.lines;
  }

  const Work& work_;
  const Machine& machine_;
  const std::vector<code::Step>& steps_;
  const LoadLatency loads_;
  const double slowest_;
  std::array<Pending, code::kScoreboards> pending_{};
  Latency latency_;
};

// How often a warp waits for its loads.
double waits(double loads, double at_once) {
  return std::max(std::min(1.0, loads), fitted::kGuessedWaits * loads / at_once);
}

Latency guessed_latency(const Work& work, const Machine& machine) {
  const Habits& habits = work.habits;
  const double warps = work.warps();
  const double lines = std::max(1.0, share_of(work.load_sectors, work.loads) / kSectorsPerLine);
  // Scattered loads in a row are taken to follow pointers.
  const double at_once = std::max(1.0, habits.loads_at_once / std::max(1.0, lines / kSectorsPerLine));
  const double plain = std::max(0.0, work.instructions - work.fp64_instructions - work.special_instructions);
  const double chain = plain * machine.instruction_latency_cycles +
                       work.fp64_instructions * machine.fp64_latency_cycles +
                       work.special_instructions * machine.special_latency_cycles;
  return {
      (std::max(work.instructions, fitted::kChainLatency * chain / habits.independent_instructions) +
       work.branches * fitted::kGuessedBranchCycles) /
          warps,
      waits((std::max(0.0, work.loads - work.asynchronous_copies) + work.local_loads + work.textures) / warps,
            at_once) * LoadLatency(work, machine).cycles(at_once, lines * at_once),
      waits(work.shared_loads / warps, habits.shared_loads_at_once) * machine.shared_latency_cycles,
      work.barriers / warps * barrier_cycles(work, machine)};
}

}  // namespace

Latency latency_of(const Work& work, const Machine& machine) {
  Latency latency = work.code.steps.empty() ? guessed_latency(work, machine) : Walk(work, machine).run();
  const double issuing = std::min(latency.instructions, work.instructions / work.warps());
  latency.instructions = issuing + work.habits.instruction_waits * (latency.instructions - issuing);
  latency.global_memory *= work.habits.memory_waits;
  latency.barriers *= work.habits.barriers;
  return latency;
}

}  // namespace gpuprof::analysis::model
