#include "analysis/model/bounds.hpp"

#include "analysis/model/fitted.hpp"

namespace gpuprof::analysis::model {
namespace {

using events::Machine;

constexpr double kWavefrontBytes = 128;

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

double l1_cycles(const Work& work, const Machine& machine) {
  const double others = std::max(0.0, work.l1_wavefronts - work.shared_wavefronts) + work.textures;
  return kWavefrontBytes * machine.multiprocessors * machine.clock_ghz *
         (work.shared_wavefronts / machine.shared_gb_per_s + others / machine.l1_gb_per_s);
}

// A multiprocessor sends a request or a sector at a time, and receives two sectors.
double request_cycles(const Work& work, const Machine& machine) {
  return std::max((work.l2_read_requests + work.l2_write_sectors + work.atomic_sectors) *
                      machine.uncoalesced_departure_cycles,
                  work.l2_read_sectors * machine.coalesced_departure_cycles / kSectorsPerLine);
}

}  // namespace

double tensor_cycles(const TensorOps& ops, const Machine& machine) {
  constexpr TensorOps kOfFp16 = {0.1, 0.5, 1, 1, 2, 2};
  double cycles = 0;
  for (size_t type = 0; type < ops.size(); ++type) {
    const double measured = machine.*kTensorTypes.at(type).ops_per_cycle;
    cycles += ops.at(type) / (measured > 0 ? measured : kOfFp16.at(type) * machine.tensor_ops_per_cycle);
  }
  return cycles / machine.multiprocessors;
}

Bounds bounds_of(const Work& work, const Residence& residence, const Machine& machine) {
  // A constant is loaded in every other cycle.
  constexpr double kConstantsPerCycle = 0.5;
  // With fewer warps than schedulers, a multiprocessor has only a part of each pipe.
  const double share = fitted::kPipeCost * residence.share * work.habits.unevenness * kSchedulers /
                       residence.busy_schedulers();
  const double clock = machine.clock_ghz;
  const double mixed = std::max(0.0, work.instructions - work.fp32_instructions + work.multiply_instructions);
  return {.pipes = {{"issue slots",
                     share * (work.instructions + fitted::kMixedIssueCost * mixed) / machine.issue_per_cycle},
                    {"FP32 pipe", share * std::max(work.fp32_instructions / machine.fp32_per_cycle,
                                                   work.multiply_instructions / machine.integer_per_cycle)},
                    {"integer pipe", share * work.integer_instructions / machine.integer_per_cycle},
                    {"FP64 pipe", share * work.fp64_instructions / machine.fp64_per_cycle},
                    {"special functions", share * work.special_instructions / machine.special_per_cycle},
                    {"constant loads", residence.share * work.constant_loads / kConstantsPerCycle}},
          .tensor_cores = {"tensor cores", residence.share * machine.multiprocessors *
                                               tensor_cycles(work.tensor_ops, machine)},
          .l1 = {"L1 and shared memory", fitted::kL1Cost * residence.share * l1_cycles(work, machine)},
          .requests = {"requests to L2", residence.share * request_cycles(work, machine)},
          .memory = {{"L2 cache", fitted::kL2Cost * clock * l2_nanoseconds(work, machine)},
                     {"DRAM", clock * dram_nanoseconds(work, machine)},
                     {"atomics", clock * work.atomic_sectors / machine.atomic_sectors_per_ns +
                                     work.contended_atomics * machine.contended_atomic_cycles}},
          .starts = {"starting blocks", std::max(clock * work.blocks / machine.block_starts_per_ns,
                                                 residence.warps() / machine.warp_starts_per_cycle)}};
}

}  // namespace gpuprof::analysis::model
