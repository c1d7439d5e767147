// A kernel in one geometry, as the rules see it: what was measured, and what the model makes of it.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "analysis/model/extended.hpp"

namespace gpuprof::analysis::advice {

struct Counter {
  std::string_view name;
  // The group of GPUPROF_METRICS that has it.
  std::string_view group;
};

inline constexpr Counter kOccupancy{"occupancy", "occupancy"};
inline constexpr Counter kWarpEfficiency{"warp_efficiency", "occupancy"};
inline constexpr Counter kSmActivity{"sm_activity", "occupancy"};
inline constexpr Counter kIssueActivity{"issue_activity", "occupancy"};
inline constexpr Counter kFlopsFp32{"flops_fp32", "roofline"};
inline constexpr Counter kFlopsFp64{"flops_fp64", "roofline"};
inline constexpr Counter kDramReadBytes{"dram_read_bytes", "memory"};
inline constexpr Counter kDramWriteBytes{"dram_write_bytes", "memory"};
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

// A part of the GPU whose share of its peak was measured.
enum class Unit { dram, l2, l1, issue, integer, fp64, tensor, special, atomic };

std::string_view name_of(Unit unit);

using Stalls = std::initializer_list<std::string_view>;

class Kernel {
 public:
  // It refers to the first three.
  Kernel(const MeasuredKernel& its_kernel, const Launches& its_launches, const events::Machine& its_machine,
         std::optional<double> known_multiprocessors);

  const MeasuredKernel& measured;
  const Launches& launches;
  const events::Machine& machine;
  // As the run gives them.
  const std::optional<double> multiprocessors;
  // Both are empty without counts.
  std::optional<model::Work> work;
  std::optional<model::Estimate> estimate;

  const profile::Geometry& geometry() const { return launches.group.geometry; }
  // Null unless its instructions were counted.
  const code::Code* code() const { return measured.code.get(); }
  const LineMeasures& line_totals() const { return measured.lines.total; }

  // The share of its warps' lanes that a block fills.
  double filled_lanes() const;
  // Its threads load a few words each, and there are enough of them to fill the GPU several times.
  bool has_short_threads() const;

  // For one launch. A counter that is not there is noted in wanted().
  std::optional<double> count(Counter counter) const;
  // A percentage, from 0 to 1.
  std::optional<double> share(Counter counter) const;
  // The share of warps' time that goes to these reasons, by samples or else by counters.
  std::optional<double> stalled(Stalls reasons) const;
  std::optional<double> utilisation(Unit unit) const;
  // Empty unless the use of every unit is known.
  std::optional<Unit> busiest_unit() const;
  // How much of the predicted time the model has these resources busy, at most. It is 0 without counts.
  double load_on(std::initializer_list<std::string_view> resources) const;
  double load_on_pipes() const;

  // No line, if none is known.
  events::SourceLine worst_line(LineFault::Kind kind) const;
  events::SourceLine most_stalled_line(Stalls reasons) const;
  // The line whose instructions have the most weight.
  events::SourceLine heaviest_line(const std::function<double(const code::Step&)>& weight) const;

  // The groups of the counters that rules looked for in vain.
  const std::set<std::string_view>& wanted() const { return wanted_; }

 private:
  mutable std::set<std::string_view> wanted_;
};

}  // namespace gpuprof::analysis::advice
