// The program's memory before one launch, and what the kernel as it was written makes of it.
#pragma once

#include "cuda/workbench.hpp"

namespace gpuprof::tuner {

// Every function throws cuda::Error.
class Checkpoint {
 public:
  // Saves the ranges, which do not overlap.
  Checkpoint(cuda::Workbench& bench, const std::vector<cuda::GpuRange>& ranges);

  // The memory as it is now is what a variant must give.
  void take_as_expected();
  bool has_changed() { return !bench_.differences(saved_).empty(); }
  // From the expected memory, as deviation_of() has it. It stops looking once that is above `limit`.
  double deviation(uint32_t float_bytes, double limit);

  // These two only queue their work. The second is enough after a launch that gave what was expected.
  void restore() { bench_.match(saved_, cuda::Workbench::Match::restore); }
  void restore_results() { bench_.match(overwritten_, cuda::Workbench::Match::restore); }

 private:
  cuda::Workbench& bench_;
  std::unique_ptr<cuda::Scratch> copy_;
  std::unique_ptr<cuda::Scratch> results_;
  cuda::Workbench::ChunkTable saved_;
  cuda::Workbench::ChunkTable overwritten_;
  cuda::Workbench::ChunkTable expected_;
};

}  // namespace gpuprof::tuner
