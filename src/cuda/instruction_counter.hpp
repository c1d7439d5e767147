#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cuda/cubins.hpp"
#include "cuda/devices.hpp"

namespace gpuprof::cuda {

// Counts something for each instruction of the kernels that run in one context while it is started. One
// thread at a time may call it. Every function throws Error.
class InstructionCounter {
 public:
  // `quantity` is an index of quantities().
  using Receiver = std::function<void(const InstructionAddress& address, size_t quantity, uint64_t count)>;

  virtual ~InstructionCounter() = default;
  // CUPTI's names.
  virtual const std::vector<std::string>& quantities() const = 0;
  // Before each launch.
  virtual void start() = 0;
  // These wait for the context's work, and hand over what has been counted since the last of them.
  virtual void stop(const Receiver& receive) = 0;
  // After it only the destructor may be called. Returns how many records or samples were dropped in all.
  virtual uint64_t finish(const Receiver& receive) = 0;
};

// Exact counts, by patching the kernels. Metrics that the chip lacks are left out of quantities().
std::unique_ptr<InstructionCounter> count_sass_metrics(Context context,
                                                       const std::vector<std::string>& metrics);
// Samples of the warps' program counters, by the reason for which each warp was stalled.
std::unique_ptr<InstructionCounter> sample_program_counters(Context context);

}  // namespace gpuprof::cuda
