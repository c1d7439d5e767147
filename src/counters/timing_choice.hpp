// Chooses how kernels are timed while the hardware counts, so that timing adds nothing to the counts.
#pragma once

#include "counters/launch_gate.hpp"
#include "cuda/activity.hpp"

namespace gpuprof::counters {

// Serial records are exact, but kernels that wait for each other hang under them. So they serve only while
// every kernel has been in the default stream, and for graphs, which events cannot look into.
class TimingChoice {
 public:
  enum class Need {
    nothing,
    no_added_instructions,
    // The counting itself runs one kernel at a time.
    serial_records,
  };

  explicit TimingChoice(LaunchGate& gate) : gate_(gate) {}

  // These two need the gate's lock. The second is for the launch of a kernel or a graph.
  void require(Need need);
  void before_launch(const cuda::ApiCall& call);

  // Without the lock. The second says whether counting may keep one kernel from running beside another.
  bool is_needed() const { return need_ != Need::nothing; }
  bool may_hold_kernels_back() const;

 private:
  void use(cuda::KernelTiming timing);

  LaunchGate& gate_;
  std::atomic<Need> need_ = Need::nothing;
  std::atomic<bool> saw_other_stream_ = false;
  std::atomic<bool> launched_serially_ = false;
  cuda::KernelTiming timing_ = cuda::KernelTiming::concurrent_records;
};

}  // namespace gpuprof::counters
