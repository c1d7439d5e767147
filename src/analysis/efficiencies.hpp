// The efficiencies of the POP Centre of Excellence. Each is from 0 to 1, and docs/reports.md defines them.
#pragma once

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct MpiEfficiencies {
  size_t ranks = 0;
  // The mean rank's time outside MPI.
  double useful_seconds = 0;
  // The product of the other two.
  double parallel = 0;
  double load_balance = 0;
  double communication = 0;
};

struct GpuEfficiencies {
  // One that several processes share counts once.
  size_t gpus = 0;
  // The time in which the mean GPU runs a kernel.
  double useful_seconds = 0;
  // The product of the next three.
  double parallel = 0;
  double load_balance = 0;
  double communication = 0;
  double orchestration = 0;
  double offload = 0;
};

struct Efficiencies {
  // What they are shares of: the longest process, without its start-up and shutdown.
  double seconds = 0;
  // Empty for a run without ranks, and for one without GPU work.
  std::optional<MpiEfficiencies> mpi{};
  std::optional<GpuEfficiencies> gpu{};
};

// Pauses are left out, whether or not the profile still has them.
Efficiencies efficiencies_of(const profile::Profile& profile);

}  // namespace gpuprof::analysis
