#include "analysis/model/work.hpp"

#include <cmath>

namespace gpuprof::analysis::model {
namespace {

// Counting the operations themselves would take several passes, so each is taken for the usual 16 x 8 x 16.
constexpr double kOpsPerTensorInstruction = 2 * 16 * 8 * 16;

// Without the efficiency, an access is taken to need one line: a word for each thread.
double fewest_sectors(double sectors, double requests, std::optional<double> efficiency) {
  return std::min(sectors,
                  efficiency ? std::max(requests, sectors * *efficiency) : kSectorsPerLine * requests);
}

// No level then sees more than the needed bytes.
void coalesce(Work& work) {
  const double sectors_before = work.load_sectors + work.store_sectors;
  const double loaded = fewest_sectors(work.load_sectors, work.loads, work.load_efficiency);
  const double stored = fewest_sectors(work.store_sectors, work.stores, work.store_efficiency);
  if (loaded + stored == sectors_before) return;
  const auto cap = [](double& count, double most) { count = std::min(count, most); };
  work.load_sectors = loaded;
  work.store_sectors = stored;
  cap(work.l1_wavefronts,
      work.shared_wavefronts + std::max(work.loads + work.stores, (loaded + stored) / kSectorsPerLine));
  cap(work.l2_read_sectors, loaded);
  cap(work.l2_write_sectors, stored);
  cap(work.l2_read_requests, work.l2_read_sectors / kSectorsPerLine);
  cap(work.l2_write_requests, work.l2_write_sectors / kSectorsPerLine);
  cap(work.dram_read_bytes, kSectorBytes * (loaded + work.atomic_sectors));
  cap(work.dram_write_bytes, kSectorBytes * (stored + work.atomic_sectors));
}

// The same threads do the same work. A warp costs the same however many of its lanes are filled.
void resize_blocks(Work& work, double threads) {
  const auto warps = [&] { return work.blocks * std::ceil(work.threads_per_block / kLanes); };
  const double warps_before = warps();
  work.blocks = std::ceil(work.blocks * work.threads_per_block / threads);
  work.shared_bytes *= threads / work.threads_per_block;
  work.threads_per_block = threads;
  for (double* count :
       {&work.instructions, &work.fp32_instructions, &work.integer_instructions, &work.fp64_instructions,
        &work.special_instructions, &work.branches, &work.barriers, &work.shared_loads, &work.loads,
        &work.stores, &work.shared_wavefronts, &work.l1_wavefronts})
    *count *= warps() / warps_before;
}

}  // namespace

std::optional<Work> work_of(const profile::Measures& measures) {
  const auto find = [&](const char* name) -> std::optional<double> {
    const auto found = measures.kernel_counts.find(name);
    const double mean = found != measures.kernel_counts.end() ? found->second.mean() : NAN;
    return std::isfinite(mean) && mean >= 0 ? std::optional(mean) : std::nullopt;
  };
  bool is_whole = true;
  const auto count = [&](const char* name) {
    is_whole &= find(name).has_value();
    return find(name).value_or(0);
  };
  const auto share = [&](const char* name) {
    return find(name) ? std::optional(*find(name) / 100) : std::nullopt;
  };
  // The counts are means over launches, so the geometry must be too.
  const auto mean_of = [](const profile::Spread& spread, double counted) {
    return spread.least == spread.greatest ? static_cast<double>(spread.least) : std::round(counted);
  };
  Work work{
      .blocks = mean_of(measures.blocks, count("blocks_launched")),
      .threads_per_block = mean_of(measures.threads_per_block, kLanes * count("warps_launched") /
                                                                   std::max(1.0, count("blocks_launched"))),
      .registers = static_cast<double>(measures.registers.greatest),
      .shared_bytes = static_cast<double>(measures.static_shared_bytes.greatest) +
                      static_cast<double>(measures.dynamic_shared_bytes.greatest),
      .instructions = count("instructions"),
      .busiest_scheduler_instructions = count("busiest_scheduler_instructions"),
      .fp32_instructions = count("fma_pipe_instructions"),
      .integer_instructions = count("alu_pipe_instructions"),
      .fp64_instructions = count("fp64_pipe_instructions"),
      .special_instructions = count("special_pipe_instructions"),
      .branches = count("branches"),
      .barriers = std::max(0.0, count("barrier_pipe_instructions") - count("constant_loads")),
      .shared_loads = count("shared_loads"),
      .loads = count("global_load_requests"),
      .stores = count("global_store_requests"),
      .tensor_ops = kOpsPerTensorInstruction * count("tensor_instructions"),
      .shared_wavefronts = count("shared_wavefronts"),
      .l1_wavefronts = count("l1_wavefronts"),
      .load_sectors = count("global_load_bytes") / kSectorBytes,
      .store_sectors = count("global_store_bytes") / kSectorBytes,
      .l2_read_requests = count("l2_read_requests"),
      .l2_write_requests = count("l2_write_requests"),
      .l2_read_sectors = count("l2_read_bytes") / kSectorBytes,
      .l2_write_sectors = count("l2_write_bytes") / kSectorBytes,
      .atomic_sectors = count("l2_atomic_sectors") + count("l2_reduction_sectors"),
      .contended_atomics = std::max(0.0, count("busiest_slice_atomics") + count("busiest_slice_reductions") -
                                             count("mean_slice_atomics") - count("mean_slice_reductions")),
      .dram_read_bytes = count("dram_read_bytes"),
      .dram_write_bytes = count("dram_write_bytes"),
      .load_efficiency = share("smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"),
      .store_efficiency = share("smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct")};
  // While a kernel is counted, L2 also writes back what came before it. DRAM is read two sectors at a time.
  const double written = work.l2_write_sectors + work.atomic_sectors;
  work.dram_write_bytes = std::min(work.dram_write_bytes, kSectorBytes * written);
  work.dram_read_bytes = std::min(work.dram_read_bytes, 2 * kSectorBytes * (work.l2_read_sectors + written));
  const bool is_launch = work.blocks >= 1 && work.threads_per_block >= 1 && work.instructions > 0;
  return is_whole && is_launch ? std::optional(work) : std::nullopt;
}

Work changed(Work work, const Change& change) {
  if (change.coalesces) coalesce(work);
  if (change.threads_per_block) resize_blocks(work, *change.threads_per_block);
  work.registers = change.registers.value_or(work.registers);
  work.forced_occupancy = change.occupancy;
  return work;
}

}  // namespace gpuprof::analysis::model
