#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "events/gpu_work.hpp"

namespace gpuprof::runtime {

// Sets the kernels of each launched graph against those that CUPTI reports. Any thread may use it.
class GraphKernels {
 public:
  // Before the launch, as its work may be reported before it returns.
  void expect(uint32_t correlation, uint32_t kernels) {
    if (kernels == 0) return;
    const std::lock_guard lock(mutex_);
    launches_[correlation] = {kernels};
    has_launches_ = true;
  }

  void note(const events::GpuWork& work) {
    if (!has_launches_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(mutex_);
    const auto found = launches_.find(work.correlation);
    if (found == launches_.end()) return;
    found->second.has_work = true;
    if (work.kind == events::WorkKind::kernel && --found->second.missing == 0) launches_.erase(found);
  }

  void cancel(uint32_t correlation) {
    const std::lock_guard lock(mutex_);
    launches_.erase(correlation);
  }

  // For when all has been reported. A launch with no work at all is a gap of its own.
  uint64_t take_missing() {
    const std::lock_guard lock(mutex_);
    uint64_t missing = 0;
    for (const auto& [correlation, launch] : launches_) missing += launch.has_work ? launch.missing : 0;
    launches_.clear();
    return missing;
  }

 private:
  struct GraphLaunch {
    uint32_t missing;
    bool has_work = false;
  };

  std::mutex mutex_;
  std::atomic<bool> has_launches_ = false;
  std::unordered_map<uint32_t, GraphLaunch> launches_;
};

}  // namespace gpuprof::runtime
