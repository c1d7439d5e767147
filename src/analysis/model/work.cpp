#include "analysis/model/work.hpp"

#include <cmath>

#include "analysis/model/fitted.hpp"
#include "analysis/model/residence.hpp"

namespace gpuprof::analysis::model {
namespace {

// A word for each thread.
constexpr double kUsualAccessBytes = kLanes * 4;

class WorkReader {
 public:
  explicit WorkReader(const Launches& launches) : launches_(launches) {}

  Work read() && {
    read_geometry();
    read_instructions();
    read_accesses();
    read_traffic();
    return std::move(work_);
  }

 private:
  double any(std::string_view name, double otherwise = 0) const {
    return launches_.count(name).value_or(otherwise);
  }

  // One of the group `model`. The guess is from the other groups, or from probes.
  double needed(std::string_view name, double guess) {
    work_.is_whole &= launches_.count(name).has_value();
    return any(name, guess);
  }

  // The counts of mixed geometries are means, so the geometry must be too.
  void read_geometry() {
    const profile::Geometry& geometry = launches_.group.geometry;
    work_.blocks = static_cast<double>(geometry.blocks);
    work_.threads_per_block = static_cast<double>(geometry.threads_per_block);
    work_.registers = static_cast<double>(geometry.registers);
    work_.shared_bytes = static_cast<double>(geometry.shared_bytes);
    if (!launches_.is_mixed || any("blocks_launched") < 1) return;
    work_.blocks = std::round(any("blocks_launched"));
    work_.threads_per_block = std::round(kLanes * any("warps_launched") / work_.blocks);
  }

  // A unit's use against that of the issue slots gives its instructions, whatever the time.
  double from_use(std::string_view use, double width) const {
    constexpr double kIssueWidth = 4;
    const double issuing = any("issue_activity") * any("sm_activity", 100) / 100;
    return work_.instructions *
           share_of(any(std::string(use) + ".avg.pct_of_peak_sustained_elapsed"), issuing) * width /
           kIssueWidth;
  }

  void read_instructions() {
    work_.instructions = any("instructions");
    const double lanes = kLanes * std::max(any("warp_efficiency", 100) / 100, 1 / kLanes);
    const auto of_flops = [&](const std::string& type) {
      return (any("flops_" + type) - any("fma_" + type, any("flops_" + type) / 3)) / lanes;
    };
    work_.fp32_instructions = needed("fma_pipe_instructions", std::max(0.0, of_flops("fp32")));
    // What the lighter of the two pipes did not take a half of was not for it.
    work_.multiply_instructions =
        std::max(0.0, 2 * any("heavy_fma_pipe_instructions") - work_.fp32_instructions);
    work_.integer_instructions = needed(
        "alu_pipe_instructions", any("instructions_integer", from_use("sm__pipe_alu_cycles_active", 2)));
    work_.fp64_instructions = needed("fp64_pipe_instructions", std::max(0.0, of_flops("fp64")));
    work_.special_instructions = needed(
        "special_pipe_instructions", any("special_ops") / lanes + from_use("sm__inst_executed_pipe_xu", 0.5));
    work_.constant_loads = needed("constant_loads", 0);
    work_.branches = needed("branches", work_.warps() + any("instructions_branch", work_.instructions / 16));
    work_.barriers =
        std::max(0.0, needed("barrier_pipe_instructions", any("barriers")) - work_.constant_loads);
    work_.textures = any("texture_instructions");
    work_.asynchronous_copies =
        any("asynchronous_copy_instructions", any("smsp__inst_executed_op_ldgsts.sum"));
    // The first release counted only the instructions, and took each for 16 x 8 x 16 in FP16.
    work_.tensor_ops =
        tensor_ops_of(launches_).value_or(TensorOps{0, 0, 2 * 16 * 8 * 16 * any("tensor_instructions")});
    work_.is_whole &= tensor_ops_of(launches_) || any("tensor_instructions") == 0;
  }

  void read_accesses() {
    const double shared_bytes = any("shared_read_bytes") + any("shared_write_bytes");
    work_.shared_wavefronts = needed("shared_wavefronts", shared_bytes / kUsualAccessBytes);
    work_.shared_loads =
        needed("shared_loads",
               any("shared_read_bytes",
                   kUsualAccessBytes * std::max(0.0, work_.shared_wavefronts - any("bank_conflicts"))) /
                   kUsualAccessBytes);
    work_.loads = needed("global_load_requests", std::min(any("global_read_bytes") / kUsualAccessBytes, any("instructions_memory", HUGE_VAL)));
    work_.stores = needed("global_store_requests", any("global_write_bytes") / kUsualAccessBytes);
    work_.load_sectors = needed("global_load_bytes", any("global_read_bytes")) / kSectorBytes;
    work_.store_sectors = needed("global_store_bytes", any("global_write_bytes")) / kSectorBytes;
    work_.local_loads =
        any("smsp__inst_executed_op_local_ld.sum", any("local_read_bytes") / kUsualAccessBytes);
    work_.local_stores =
        any("smsp__inst_executed_op_local_st.sum", any("local_write_bytes") / kUsualAccessBytes);
    work_.local_load_sectors = any("local_load_sectors", kSectorsPerLine * work_.local_loads);
    work_.local_store_sectors = any("local_store_sectors", kSectorsPerLine * work_.local_stores);
    const auto efficiency = [&](const std::string& operation) {
      std::optional<double> percent =
          launches_.count("smsp__sass_average_data_bytes_per_sector_mem_global_op_" + operation + ".pct");
      if (!percent) percent = launches_.count("memory_efficiency");
      return percent ? std::optional(*percent / 100) : std::nullopt;
    };
    work_.load_efficiency = efficiency("ld");
    work_.store_efficiency = efficiency("st");
    const double accesses = work_.loads + work_.stores + work_.local_loads + work_.local_stores;
    work_.l1_wavefronts = needed(
        "l1_wavefronts",
        std::max(from_use("l1tex__data_pipe_lsu_wavefronts", 1),
                 work_.shared_wavefronts +
                     std::max(accesses, requests_for(work_.load_sectors, work_.load_efficiency) +
                                            requests_for(work_.store_sectors, work_.store_efficiency))));
  }

  // A sector that is not needed comes alone, and the others in whole lines.
  static double requests_for(double sectors, std::optional<double> efficiency) {
    const double needed_share = std::min(1.0, efficiency.value_or(1));
    return sectors * (1 - needed_share + needed_share / kSectorsPerLine);
  }

  // Probes cannot see the caches. Then every sector is taken to reach L2, and every needed byte DRAM.
  void read_traffic() {
    work_.l2_read_sectors = needed("l2_read_bytes", kSectorBytes * work_.load_sectors) / kSectorBytes;
    work_.l2_write_sectors = needed("l2_write_bytes", kSectorBytes * work_.store_sectors) / kSectorBytes;
    work_.l2_read_requests =
        needed("l2_read_requests", requests_for(work_.l2_read_sectors, work_.load_efficiency));
    work_.l2_write_requests =
        needed("l2_write_requests", requests_for(work_.l2_write_sectors, work_.store_efficiency));
    work_.atomic_sectors = needed("l2_atomic_sectors", 0) + needed("l2_reduction_sectors", 0);
    work_.contended_atomics =
        std::max(0.0, needed("busiest_slice_atomics", 0) + needed("busiest_slice_reductions", 0) -
                          needed("mean_slice_atomics", 0) - needed("mean_slice_reductions", 0));
    const double read =
        needed("dram_read_bytes", kSectorBytes * work_.load_sectors * work_.load_efficiency.value_or(1));
    const double written =
        needed("dram_write_bytes", kSectorBytes * work_.store_sectors * work_.store_efficiency.value_or(1));
    // While a kernel is counted, L2 also writes back what came before it. DRAM is read two sectors at a time.
    const double changed = work_.l2_write_sectors + work_.atomic_sectors;
    work_.dram_write_bytes = std::min(written, kSectorBytes * changed);
    work_.dram_read_bytes = std::min(read, 2 * kSectorBytes * (work_.l2_read_sectors + changed));
  }

  const Launches& launches_;
  Work work_;
};

Habits habits_of(const Work& work, const Launches& launches, const events::Machine& machine) {
  constexpr double kMostAtOnce = 16;
  // A warp's last branch is its exit.
  const double stretches = std::max(work.warps(), work.branches - work.warps());
  // Many registers are a sign of loads that are issued an iteration ahead.
  const double ahead = std::pow(std::max(1.0, work.registers / kLanes), fitted::kLoadsAhead);
  const auto at_once = [&](double loads) {
    return std::clamp(std::min(loads / stretches * ahead, work.registers / fitted::kRegistersPerLoad), 1.0,
                      kMostAtOnce);
  };
  Habits habits{at_once(work.loads + work.local_loads), at_once(work.shared_loads),
                std::pow(std::max(1.0, std::min(work.instructions / stretches, work.registers) / 8),
                         fitted::kIndependence)};
  if (const std::optional<Residence> residence = residence_of(work, machine)) {
    const double fair_share = work.instructions * residence->share / residence->busy_schedulers();
    const double of_multiprocessors = share_of(
        launches.count("sm__cycles_active.max.pct_of_peak_sustained_elapsed").value_or(0) * work.blocks,
        launches.count("sm_activity").value_or(0) * residence->blocks * machine.multiprocessors);
    const std::optional<double> busiest = launches.count("busiest_scheduler_instructions");
    habits.unevenness = std::max(1.0, busiest ? *busiest / fair_share : of_multiprocessors);
  }
  return habits;
}

}  // namespace

double Work::warps() const { return blocks * std::ceil(threads_per_block / kLanes); }

std::optional<TensorOps> tensor_ops_of(const Launches& launches) {
  std::optional<TensorOps> all;
  for (size_t type = 0; type < kTensorTypes.size(); ++type) {
    const std::string name = "tensor_ops_" + std::string(kTensorTypes.at(type).name);
    std::optional<double> ops = launches.count(name);
    for (const char* part : {"_of_wgmma", "_of_mma", "_of_mma_to_fp32", "_of_mma_to_fp16"}) {
      if (const std::optional<double> some = launches.count(name + part); some && !launches.count(name))
        ops = ops.value_or(0) + *some;
    }
    if (ops) (all ? *all : all.emplace()).at(type) = *ops;
  }
  return all;
}

std::optional<Work> work_of(const MeasuredKernel& kernel, const Launches& launches,
                            const events::Machine& machine) {
  Work work = WorkReader(launches).read();
  if (work.blocks < 1 || work.threads_per_block < 1 || work.instructions <= 0) return {};
  work.habits = habits_of(work, launches, machine);
  // The code may be that of another geometry. Loops that wait for others also run longer while they are
  // counted.
  if (kernel.code) work.code = code::with_executions(*kernel.code, work.instructions / work.warps());
  return work;
}

}  // namespace gpuprof::analysis::model
