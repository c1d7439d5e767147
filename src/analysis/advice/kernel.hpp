// A kernel as the rules see it: all that some runs of one program measured of it.
#pragma once

#include <optional>
#include <span>

#include "analysis/block_loads.hpp"
#include "analysis/source_lines.hpp"

namespace gpuprof::analysis::advice {

struct Counter {
  std::string_view name;
  // The group of GPUPROF_METRICS that has it.
  std::string_view group;
};

inline constexpr Counter kInstructions{"instructions", "occupancy"};
inline constexpr Counter kWarps{"warps_launched", "occupancy"};
inline constexpr Counter kOccupancy{"occupancy", "occupancy"};
inline constexpr Counter kWarpEfficiency{"warp_efficiency", "occupancy"};
inline constexpr Counter kSmActivity{"sm_activity", "occupancy"};
inline constexpr Counter kIssueActivity{"issue_activity", "occupancy"};
inline constexpr Counter kFlopsFp32{"flops_fp32", "roofline"};
inline constexpr Counter kFlopsFp64{"flops_fp64", "roofline"};
inline constexpr Counter kDramReadBytes{"dram_read_bytes", "memory"};
inline constexpr Counter kDramWriteBytes{"dram_write_bytes", "memory"};
// Only probes count these.
inline constexpr Counter kReadBytes{"global_read_bytes", "memory"};
inline constexpr Counter kWriteBytes{"global_write_bytes", "memory"};
inline constexpr Counter kL2ReadBytes{"l2_read_bytes", "memory"};
inline constexpr Counter kLoadBytes{"global_load_bytes", "memory"};
inline constexpr Counter kStoreBytes{"global_store_bytes", "memory"};
inline constexpr Counter kLoadRequests{"global_load_requests", "memory"};
inline constexpr Counter kStoreRequests{"global_store_requests", "memory"};
inline constexpr Counter kSharedWavefronts{"shared_wavefronts", "memory"};
inline constexpr Counter kBankConflicts{"bank_conflicts", "memory"};
inline constexpr Counter kDramUse{"dram__throughput.avg.pct_of_peak_sustained_elapsed", "limits"};
inline constexpr Counter kL2Use{"lts__t_sectors.avg.pct_of_peak_sustained_elapsed", "limits"};
inline constexpr Counter kL1Use{"l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed",
                                "limits"};
inline constexpr Counter kFp64Use{"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed", "limits"};
inline constexpr Counter kIntegerUse{"sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed",
                                     "limits"};
inline constexpr Counter kTensorUse{"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
                                    "limits"};
inline constexpr Counter kSpecialUse{"sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed", "limits"};
inline constexpr Counter kAtomicUse{"lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
                                    "limits"};
inline constexpr Counter kMeanAtomicUse{"lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed",
                                        "limits"};
inline constexpr Counter kBusiestSmActivity{"sm__cycles_active.max.pct_of_peak_sustained_elapsed", "limits"};
inline constexpr Counter kLoadEfficiency{"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct",
                                         "limits"};
inline constexpr Counter kStoreEfficiency{"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct",
                                          "limits"};
inline constexpr Counter kLocalLoads{"smsp__inst_executed_op_local_ld.sum", "limits"};
inline constexpr Counter kLocalStores{"smsp__inst_executed_op_local_st.sum", "limits"};

// A part of the GPU whose share of its peak was measured.
enum class Unit { dram, l2, l1, issue, integer, fp64, tensor, special, atomic };

std::string_view name_of(Unit unit);

using Stalls = std::initializer_list<std::string_view>;

class Kernel {
 public:
  std::string name;
  events::SourceLine source{};
  // These come from the run that gives the times.
  std::vector<profile::PathId> paths{};
  profile::Measures measures{};
  double seconds = 0;
  double launch_seconds = 0;
  std::optional<double> multiprocessors{};
  std::optional<BlockLoad> block_load{};

  void add_counts(const std::map<std::string, profile::KernelCount>& counts);
  void add_lines(const KernelLines& lines);

  bool has(Counter counter) const { return counts_.contains(std::string(counter.name)); }
  // For one launch. A counter that is not there is noted in wanted().
  std::optional<double> count(Counter counter) const;
  // A percentage, from 0 to 1.
  std::optional<double> share(Counter counter) const;
  // The share of warps' time that goes to these reasons, by counters or else by samples.
  std::optional<double> stalled(Stalls reasons) const;
  std::optional<double> utilisation(Unit unit) const;
  // The share of its time that a unit decides.
  std::optional<double> pressure(Unit unit) const;
  // Empty unless the use of every unit is known.
  std::optional<Unit> busiest_unit() const;
  // The share of its time that could go before a unit reaches its peak. `relieved` are those that a change
  // spares.
  double headroom(std::initializer_list<Unit> relieved = {}) const;
  // The share of its time that is not a launch's start and end, which no change to its code removes.
  double reducible_share() const;
  // The share of its time in which loads can be in flight.
  double working_share() const;

  // No unit is near its peak, so stalls cost time.
  bool is_latency_bound() const;

  const LineMeasures& line_totals() const { return lines_.total; }
  // No line, if none is known.
  events::SourceLine worst_line(LineFault::Kind kind) const;
  events::SourceLine most_stalled_line(Stalls reasons) const;

  // The groups of the counters that rules looked for in vain.
  const std::vector<std::string_view>& wanted() const { return wanted_; }

 private:
  std::map<std::string, profile::KernelCount> counts_;
  KernelLines lines_;
  mutable std::vector<std::string_view> wanted_;
};

}  // namespace gpuprof::analysis::advice
