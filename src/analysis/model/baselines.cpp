#include "analysis/model/baselines.hpp"

#include "analysis/model/bounds.hpp"
#include "analysis/model/hong_kim.hpp"

namespace gpuprof::analysis::model {

using events::Machine;

double roofline_seconds(const Work& work, const Machine& machine) {
  const double cycles = std::max({work.fp32_instructions / machine.fp32_per_cycle,
                                  work.fp64_instructions / machine.fp64_per_cycle,
                                  tensor_cycles(work.tensor_ops, machine) * machine.multiprocessors});
  return std::max(cycles / machine.multiprocessors / machine.clock_ghz,
                  (work.dram_read_bytes + work.dram_write_bytes) / machine.dram_copy_gb_per_s) /
         1e9;
}

double paper_seconds(const Work& work, const Machine& machine) {
  const Residence residence = residence_of(work, machine).value();
  const double warps = work.blocks * residence.warps_per_block;
  const double accesses = work.loads + work.stores;
  const double sectors_per_access = share_of(work.load_sectors + work.store_sectors, accesses);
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
