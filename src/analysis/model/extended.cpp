#include "analysis/model/extended.hpp"

#include <cmath>

#include "analysis/model/hong_kim.hpp"

namespace gpuprof::analysis::model {
namespace {

using events::Machine;

// No count gives these four. They may be fitted only to the kernels that bench/model_kernels.cu sets aside
// for it.
constexpr double kRegistersPerLoad = 4;
constexpr double kBranchCycles = 20;
// The slowest of n lines takes 1 + kSpread x ln n times as long as one.
constexpr double kSpread = 0.15;
// Bounds overlap fully at infinity, and not at all at 1.
constexpr double kOverlap = 3;

constexpr double kSchedulers = 4;
constexpr double kWavefrontBytes = 128;
constexpr double kMostLoadsInFlight = 16;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double busy_schedulers(const Residence& residence) { return std::min(kSchedulers, residence.warps()); }

std::vector<Bound> pipe_bounds(const Work& work, const Habits& habits, const Residence& residence,
                               const Machine& machine) {
  // With fewer warps than schedulers, a multiprocessor has only a part of each pipe.
  const double share = residence.share * habits.unevenness * kSchedulers / busy_schedulers(residence);
  return {{"issue slots", share * work.instructions / machine.issue_per_cycle},
          {"FP32 pipe", share * work.fp32_instructions / machine.fp32_per_cycle},
          {"integer pipe", share * work.integer_instructions / machine.integer_per_cycle},
          {"FP64 pipe", share * work.fp64_instructions / machine.fp64_per_cycle},
          {"special functions", share * work.special_instructions / machine.special_per_cycle},
          {"tensor cores", share * work.tensor_ops / machine.tensor_ops_per_cycle}};
}

// At most this many sectors came alone in their request, given that the others came in whole lines.
double lone_sectors(double requests, double sectors) {
  return std::max(0.0, (kSectorsPerLine * requests - sectors) / (kSectorsPerLine - 1));
}

// Reads and writes that come in equal parts have the rate of a copy, and the rest its own.
double dram_nanoseconds(const Work& work, const Machine& machine) {
  const double paired = std::min(work.dram_read_bytes, work.dram_write_bytes);
  const double streaming = 2 * paired / machine.dram_copy_gb_per_s +
                           (work.dram_read_bytes - paired) / machine.dram_read_gb_per_s +
                           (work.dram_write_bytes - paired) / machine.dram_write_gb_per_s;
  const double read = work.dram_read_bytes / kSectorBytes;
  const double lone_reads = std::min(lone_sectors(work.l2_read_requests, work.l2_read_sectors), read / 2);
  // A write that its neighbours do not complete in L2 must first read its sector.
  const double lone_writes =
      std::min({lone_sectors(work.l2_write_requests, work.l2_write_sectors),
                std::max(0.0, read - work.l2_read_sectors), work.dram_write_bytes / kSectorBytes});
  return std::max(streaming, lone_reads / machine.dram_scattered_reads_per_ns +
                                 lone_writes / machine.dram_scattered_writes_per_ns);
}

double l2_nanoseconds(const Work& work, const Machine& machine) {
  return std::max(kSectorBytes * work.l2_read_sectors / machine.l2_read_gb_per_s,
                  work.l2_read_requests / machine.l2_scattered_reads_per_ns) +
         std::max(kSectorBytes * work.l2_write_sectors / machine.l2_write_gb_per_s,
                  work.l2_write_requests / machine.l2_scattered_writes_per_ns);
}

Bound l1_bound(const Work& work, const Residence& residence, const Machine& machine) {
  const double others = std::max(0.0, work.l1_wavefronts - work.shared_wavefronts);
  return {"L1 and shared memory",
          residence.share * kWavefrontBytes * machine.multiprocessors * machine.clock_ghz *
              (work.shared_wavefronts / machine.shared_gb_per_s + others / machine.l1_gb_per_s)};
}

std::vector<Bound> memory_bounds(const Work& work, const Residence& residence, const Machine& machine) {
  const double clock = machine.clock_ghz;
  // A request costs the delay of one sector, and each further sector a third of what a whole line adds.
  const double requests = work.l2_read_requests + work.l2_write_requests;
  const double further = std::max(0.0, work.l2_read_sectors + work.l2_write_sectors - requests);
  const double per_sector =
      std::max(0.0, machine.coalesced_departure_cycles - machine.uncoalesced_departure_cycles) /
      (kSectorsPerLine - 1);
  return {{"requests to L2",
           residence.share * (requests * machine.uncoalesced_departure_cycles + further * per_sector)},
          {"L2 cache", clock * l2_nanoseconds(work, machine)},
          {"DRAM", clock * dram_nanoseconds(work, machine)},
          {"atomics", clock * work.atomic_sectors / machine.atomic_sectors_per_ns +
                          work.contended_atomics * machine.contended_atomic_cycles}};
}

// How often a warp waits for its loads.
double waits(double loads, double at_once) { return std::max(std::min(1.0, loads), loads / at_once); }

// A warp waits for the slowest of the lines that it has asked for together. Scattered loads in a row are
// taken to follow pointers.
double memory_cycles_of_warp(const Work& work, const Habits& habits, double warps, const Machine& machine) {
  const double lines = std::max(1.0, ratio(work.load_sectors, work.loads) / kSectorsPerLine);
  const double in_flight = std::max(lines, habits.loads_at_once);
  const auto share_of = [&](double sectors) { return std::min(1.0, ratio(sectors, work.load_sectors)); };
  const auto any_reaches = [&](double share) { return 1 - std::pow(1 - share, in_flight); };
  const auto slowest = [&](double share) { return 1 + kSpread * std::log(std::max(1.0, share * in_flight)); };
  const double to_l2 = share_of(work.l2_read_sectors);
  const double to_dram = std::min(to_l2, share_of(work.dram_read_bytes / kSectorBytes));
  const double wait =
      (lines - 1) * machine.uncoalesced_departure_cycles +
      (1 - any_reaches(to_l2)) * machine.l1_latency_cycles +
      (any_reaches(to_l2) - any_reaches(to_dram)) * machine.l2_latency_cycles * slowest(to_l2) +
      any_reaches(to_dram) * machine.dram_latency_cycles * slowest(to_dram);
  return waits(work.loads / warps, in_flight / lines) * wait;
}

// Each instruction is taken to need the one before it.
double computing_cycles_of_warp(const Work& work, const Habits& habits, double warps,
                                const Machine& machine) {
  const double plain = std::max(0.0, work.instructions - work.fp64_instructions - work.special_instructions);
  const double chain =
      plain * machine.instruction_latency_cycles + work.fp64_instructions * machine.fp64_latency_cycles +
      work.special_instructions * machine.special_latency_cycles + work.branches * kBranchCycles;
  return (habits.unevenness * chain + work.barriers * machine.barrier_latency_cycles) / warps +
         waits(work.shared_loads / warps, habits.shared_loads_at_once) * machine.shared_latency_cycles;
}

double overlapped(std::initializer_list<double> bounds) {
  const double most = std::max(bounds);
  double sum = 0;
  for (const double bound : bounds) sum += std::pow(bound / most, kOverlap);
  return most * std::pow(sum, 1 / kOverlap);
}

double longest(const std::vector<Bound>& bounds) {
  return std::ranges::max(bounds, {}, &Bound::cycles).cycles;
}

}  // namespace

Habits habits_of(const Work& work, const Machine& machine) {
  const Residence residence = residence_of(work, machine).value();
  const double fair_share = work.instructions * residence.share / busy_schedulers(residence);
  // A warp's last branch is its exit.
  const double warps = work.blocks * residence.warps_per_block;
  const auto at_once = [&](double loads) {
    const double between_branches = loads / std::max(warps, work.branches - warps);
    return std::clamp(std::min(between_branches, work.registers / kRegistersPerLoad), 1.0,
                      kMostLoadsInFlight);
  };
  return {at_once(work.loads), at_once(work.shared_loads),
          std::max(1.0, work.busiest_scheduler_instructions / fair_share)};
}

std::optional<Estimate> estimate(const Work& work, const Habits& habits, const Machine& machine) {
  const std::optional<Residence> residence = residence_of(work, machine);
  if (!residence) return {};
  const double warps = work.blocks * residence->warps_per_block;
  const double mem_cycles = memory_cycles_of_warp(work, habits, warps, machine);
  const double comp_cycles = computing_cycles_of_warp(work, habits, warps, machine);
  const double latency = residence->waves * (mem_cycles + comp_cycles + machine.block_turnaround_cycles);

  const std::vector<Bound> pipes = pipe_bounds(work, habits, *residence, machine);
  std::vector<Bound> memory = memory_bounds(work, *residence, machine);
  const Bound l1 = l1_bound(work, *residence, machine);
  const Bound blocks{"starting blocks",
                     std::max(machine.clock_ghz * work.blocks / machine.block_starts_per_ns,
                              residence->warps() / machine.warp_starts_per_cycle)};
  const double start = 1e3 * machine.empty_kernel_us * machine.clock_ghz;
  const double cycles =
      start + overlapped({longest(pipes), l1.cycles, longest(memory), blocks.cycles, latency});
  memory.push_back(l1);
  std::vector<Bound> bounds = pipes;
  bounds.insert(bounds.end(), memory.begin(), memory.end());
  bounds.push_back(blocks);
  bounds.push_back({mem_cycles > comp_cycles ? "memory latency" : "instruction latency", latency});
  bounds.push_back({"starting the kernel", start});
  std::ranges::stable_sort(bounds, std::greater(), &Bound::cycles);

  // As in the paper: how many warps' waits the memory can serve at once, and how many compute during one.
  const double n = residence->resident_warps();
  const auto per_warp = [&](const std::vector<Bound>& some) { return longest(some) / residence->warps(); };
  std::optional<double> mwp;
  if (mem_cycles > 0) mwp = per_warp(memory) > 0 ? std::min(n, mem_cycles / per_warp(memory)) : n;
  return Estimate{cycles / machine.clock_ghz / 1e9, std::move(bounds), n, mwp,
                  std::min(n, 1 + mem_cycles / per_warp(pipes))};
}

double roofline_seconds(const Work& work, const Machine& machine) {
  const double cycles = std::max({work.fp32_instructions / machine.fp32_per_cycle,
                                  work.fp64_instructions / machine.fp64_per_cycle,
                                  work.tensor_ops / machine.tensor_ops_per_cycle});
  return std::max(cycles / machine.multiprocessors / machine.clock_ghz,
                  (work.dram_read_bytes + work.dram_write_bytes) / machine.dram_copy_gb_per_s) /
         1e9;
}

double paper_seconds(const Work& work, const Machine& machine) {
  const Residence residence = residence_of(work, machine).value();
  const double warps = work.blocks * residence.warps_per_block;
  const double accesses = work.loads + work.stores;
  const double sectors_per_access = ratio(work.load_sectors + work.store_sectors, accesses);
  // Four lines hold a warp's widest coalesced access.
  const bool is_coalesced = sectors_per_access <= 4 * kSectorsPerLine;
  return predict({.clock_ghz = machine.clock_ghz,
                  .memory_bandwidth_gb_per_s = machine.dram_copy_gb_per_s,
                  .multiprocessors = machine.multiprocessors,
                  .memory_latency_cycles = machine.dram_latency_cycles,
                  .coalesced_departure_cycles = machine.coalesced_departure_cycles,
                  .uncoalesced_departure_cycles = machine.uncoalesced_departure_cycles,
                  .issue_cycles = 1 / machine.issue_per_cycle,
                  .blocks = work.blocks,
                  .threads_per_block = work.threads_per_block,
                  .active_blocks_per_multiprocessor = residence.resident_blocks,
                  .compute_instructions = std::max(0.0, work.instructions - accesses) / warps,
                  .coalesced_instructions = is_coalesced ? accesses / warps : 0,
                  .uncoalesced_instructions = is_coalesced ? 0 : accesses / warps,
                  .barriers = work.barriers / warps,
                  .transactions_per_uncoalesced_access = std::max(1.0, sectors_per_access),
                  .bytes_per_warp_access = kSectorBytes * std::max(1.0, sectors_per_access)})
      .seconds;
}

}  // namespace gpuprof::analysis::model
