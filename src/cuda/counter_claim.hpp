// The driver gives a GPU's counters to one process at a time. Processes that ask at once can all be refused,
// and PC sampling crashes if it is.
#pragma once

#include <memory>

#include "common/file.hpp"
#include "cuda/devices.hpp"

namespace gpuprof::cuda {

// Keeps other processes with gpuprof from asking for a GPU's counters. It must outlive the call that gives
// them back. All of a process's users share one.
class CounterClaim {
 public:
  // Throws Error if another process has the claim.
  static std::shared_ptr<CounterClaim> on_device(uint32_t ordinal);
  // Also if another tool has the counters.
  static std::shared_ptr<CounterClaim> for_context(Context context);

  explicit CounterClaim(uint32_t ordinal);
  CounterClaim(const CounterClaim&) = delete;
  CounterClaim& operator=(const CounterClaim&) = delete;
  ~CounterClaim();

 private:
  bool set_lock(short type) const;

  const uint32_t ordinal_;
  const off_t byte_;
  std::optional<File> driver_;
};

}  // namespace gpuprof::cuda
