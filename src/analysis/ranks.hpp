// How time is spread over processes, and over the ranks of an MPI job.
#pragma once

#include "analysis/totals.hpp"

namespace gpuprof::analysis {

struct ProcessTotal {
  // Those that were not recorded, and the children of ranks, stay out of the figures over ranks.
  bool is_recorded_rank = false;
  // On the thread that has the most.
  events::Ticks in_mpi = 0;
  // In which a progress thread polled while another worked.
  events::Ticks polled_beside_work = 0;
  // NCCL's kernels, and how long the host waited for them.
  events::Ticks in_nccl = 0;
  events::Ticks waited_for_nccl = 0;
  // Its length, less the time in MPI, apart from those polls, and that of waiting for NCCL.
  events::Ticks work = 0;
  // Without NCCL's.
  events::Ticks in_kernels = 0;
  events::Ticks late_sender = 0;
  events::Ticks late_receiver = 0;
  events::Ticks collective_wait = 0;
  events::Ticks gpu_idle = 0;
  events::Ticks gpu_idle_in_mpi = 0;
};

// By the index in Profile::processes.
std::vector<ProcessTotal> process_totals(const profile::Profile& profile);

struct OverRanks {
  size_t ranks = 0;
  events::Ticks least = 0;
  events::Ticks greatest = 0;
  double sum = 0;
  // The lowest rank that has the greatest.
  uint32_t greatest_rank = 0;

  void include(events::Ticks value, uint32_t rank);
  double mean() const { return ranks > 0 ? sum / static_cast<double>(ranks) : 0; }
  // By what share the greatest exceeds the mean.
  double imbalance() const { return sum > 0 ? static_cast<double>(greatest) / mean() - 1 : 0; }
};

OverRanks over_ranks(const profile::Profile& profile, std::span<const ProcessTotal> totals,
                     events::Ticks ProcessTotal::*measure);

struct TimesOverRanks {
  OverRanks inclusive;
  OverRanks exclusive;
};

// By path id, and by Flattener's key. A rank that never ran something counts with no time.
std::vector<TimesOverRanks> paths_over_ranks(const profile::Profile& profile,
                                             std::span<const ProcessTotal> totals);
std::vector<TimesOverRanks> regions_over_ranks(const profile::Profile& profile,
                                               std::span<const ProcessTotal> totals,
                                               const Flattener& flattener);

}  // namespace gpuprof::analysis
