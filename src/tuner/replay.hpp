// One launch of the program's, which is run again and again on the memory that it found.
#pragma once

#include "cuda/allocations.hpp"
#include "cuda/kernel_launch.hpp"
#include "tune/search/gain.hpp"
#include "tuner/built_variant.hpp"
#include "tuner/checkpoint.hpp"

namespace gpuprof::tuner {

// Nothing else may run in the context while it lives. Failures are std::runtime_error.
class Replay {
 public:
  // A variant, with what this launch makes of it.
  struct Contestant {
    std::unique_ptr<BuiltVariant> built;
    tune::Variant variant;
    tune::Reshaped shape;
  };

  // Saves the memory and runs the kernel. What it throws says why the launch cannot be replayed, and the
  // memory is then as it was. `original` has no changes.
  Replay(const tune::KernelCode& code, tune::TunedKernel original, const cuda::KernelLaunch& launch,
         const cuda::Allocations::Reachable& memory, double longest_seconds, cuda::OnLoss on_loss);

  // Leaves the memory as the program had it.
  void finish();

  // Null if this launch breaks its assumptions.
  std::unique_ptr<Contestant> build(const tune::Variant& variant);
  // Why it is wrong, or "". It must have been right before it is timed.
  std::string check(const Contestant& contestant, double tolerance);
  // Null is the kernel as the program has it.
  double time(const Contestant* contestant);
  // As many runs as fit in about so many seconds, within the limits.
  size_t runs_within(double seconds, size_t least, size_t most) const;
  // In turns.
  tune::Gain race(const Contestant* before, const Contestant* after, size_t pairs);

 private:
  double run(const Contestant* contestant);
  void require_known_memory(const cuda::Allocations::Reachable& memory) const;
  void take_first_runs(const std::vector<cuda::GpuRange>& on_host);

  const tune::KernelCode& code_;
  const tune::TunedKernel original_;
  const cuda::KernelLaunch launch_;
  void* const function_;
  cuda::Workbench bench_;
  std::unique_ptr<Checkpoint> checkpoint_;
  double limit_seconds_;
  double seconds_ = 0;
  // How far runs of the original lie from the first.
  double spread_ = 0;
};

}  // namespace gpuprof::tuner
