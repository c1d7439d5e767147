// A multiprocessor's resident warps go round between their own latency and the queues of the resources that
// they share. Schweitzer's approximation of such a closed network gives the time of a round.

#include "analysis/model/extended.hpp"

#include <cmath>

#include "analysis/model/fitted.hpp"

namespace gpuprof::analysis::model {
namespace {

using events::Machine;

double longest(const std::vector<Bound>& bounds) {
  return std::ranges::max(bounds, {}, &Bound::cycles).cycles;
}

double overlapped(const std::vector<Bound>& bounds, double power) {
  const double most = longest(bounds);
  double sum = 0;
  for (const Bound& bound : bounds) sum += std::pow(share_of(bound.cycles, most), power);
  return most * std::pow(sum, 1 / power);
}

struct Queue {
  // For all of a wave's warps.
  double cycles;
  // Those that share it, and as how many independent ones they act.
  double warps;
  double customers;

  // What a warp spends here beyond its own part, which its latency has.
  double delay(double round) const {
    return cycles / customers / (1 - cycles / round * (1 - 1 / customers)) - cycles / warps;
  }
};

double round_cycles(double latency, std::span<const Queue> queues) {
  constexpr int kHalvings = 50;
  double least = latency;
  double most = latency;
  for (const Queue& queue : queues) least = std::max(least, queue.cycles), most += queue.cycles;
  for (int i = 0; i < kHalvings; ++i) {
    const double round = (least + most) / 2;
    double needed = latency;
    for (const Queue& queue : queues) needed += queue.delay(round);
    (needed > round ? least : most) = round;
  }
  return most;
}

// Of a wave with so many blocks on the busiest multiprocessor, and this share of all blocks.
double wave_cycles(const Work& work, const Residence& residence, const Bounds& bounds, double latency,
                   double blocks, double share_of_grid) {
  const double share = blocks / residence.blocks;
  const double warps = blocks * residence.warps_per_block;
  const bool has_barriers =
      work.code.steps.empty() ? work.barriers >= work.warps() : work.code.has(code::Operation::barrier);
  const double lockstep = has_barriers ? fitted::kLockstep * work.habits.barriers : 0;
  const auto queue = [&](double cycles, double sharing, double evenness) {
    const double independent = sharing * std::pow(std::min(1.0, blocks / sharing), lockstep);
    return Queue{cycles, sharing, 1 + evenness * (independent - 1)};
  };
  std::vector<Bound> pipes = bounds.pipes;
  pipes.push_back(bounds.tensor_cores);
  std::vector<Bound> memory = bounds.memory;
  for (Bound& bound : memory) bound.cycles *= share_of_grid;
  memory.push_back({"", share * bounds.requests.cycles});
  // No pipe is busier than the slots that feed it at the same rate, so that one does not add to them.
  std::erase_if(pipes, [&](const Bound& pipe) {
    return pipe.resource == "FP32 pipe" && pipe.cycles <= bounds.pipes.front().cycles;
  });
  const double unawaited =
      std::min(1.0, share_of(work.asynchronous_copies + work.stores, work.loads + work.stores));
  const std::array queues = {
      queue(share * overlapped(pipes, fitted::kPipeOverlap), std::max(1.0, warps / kSchedulers),
            fitted::kPipeEvenness),
      queue(share * bounds.l1.cycles, warps, fitted::kL1Evenness),
      queue(overlapped(memory, fitted::kMemoryOverlap), warps,
            fitted::kMemoryEvenness * (1 + fitted::kAsynchronousEvenness * unawaited))};
  return round_cycles(latency, queues);
}

// Its warps feed the tensor cores through queues, and mostly wait for them.
bool is_asynchronous(const Work& work, const Bounds& bounds) {
  return work.code.steps.empty() ? bounds.tensor_cores.cycles > 4 * bounds.pipes.front().cycles
                                 : work.code.has(code::Operation::asynchronous_tensor);
}

}  // namespace

std::optional<Estimate> estimate(const Work& work, const Machine& machine) {
  const std::optional<Residence> found = residence_of(work, machine);
  if (!found) return {};
  const Residence& residence = *found;
  const Bounds bounds = bounds_of(work, residence, machine);
  const Latency latency = is_asynchronous(work, bounds) ? Latency() : latency_of(work, machine);
  const double full_waves = std::ceil(residence.blocks / residence.resident_blocks) - 1;
  // With one wave, the block that has the most work ends it.
  const double block = latency.all() * std::pow(work.habits.unevenness, 1 / (full_waves + 1)) +
                       fitted::kTurnaroundCost * machine.block_turnaround_cycles +
                       residence.warps_per_block / machine.warp_starts_per_cycle;
  const double full_share = residence.resident_blocks * machine.multiprocessors / work.blocks;
  double running =
      wave_cycles(work, residence, bounds, block, residence.blocks - full_waves * residence.resident_blocks,
                  1 - full_waves * full_share);
  if (full_waves > 0)
    running +=
        full_waves * wave_cycles(work, residence, bounds, block, residence.resident_blocks, full_share);
  const double start = 1e3 * machine.clock_ghz * (machine.empty_kernel_us + fitted::kKernelStartMicroseconds);
  const double cycles = start + overlapped({{"", running}, bounds.starts}, fitted::kStartOverlap);

  std::vector<Bound> memory = bounds.memory;
  memory.insert(memory.end(), {bounds.requests, bounds.l1});
  std::vector<Bound> all = bounds.pipes;
  all.push_back(bounds.tensor_cores);
  const double computing = longest(all);
  all.insert(all.end(), memory.begin(), memory.end());
  all.insert(all.end(),
             {bounds.starts,
              {2 * latency.global_memory > latency.all() ? "memory latency" : "instruction latency",
               (full_waves + 1) * block},
              {"starting the kernel", start}});
  std::ranges::stable_sort(all, std::greater(), &Bound::cycles);

  // As in the paper: how many warps' waits the memory can serve at once, and how many compute during one.
  const double n = residence.resident_warps();
  const auto during_a_wait = [&](double bound) {
    return bound > 0 ? latency.global_memory * residence.warps() / bound : n;
  };
  return Estimate{
      cycles / machine.clock_ghz / 1e9,
      std::move(all),
      residence,
      latency,
      latency.global_memory > 0 ? std::optional(std::min(n, during_a_wait(longest(memory)))) : std::nullopt,
      std::min(n, 1 + during_a_wait(computing))};
}

}  // namespace gpuprof::analysis::model
