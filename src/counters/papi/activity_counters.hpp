#pragma once

#include <map>
#include <mutex>
#include <set>

#include "counters/papi/meter.hpp"
#include "cuda/activity.hpp"

namespace gpuprof::counters {

// Counts kernels and copies from CUPTI's activity records, for each meter those of its context. The records
// must have been flushed before a call. It must never be destroyed.
class ActivityCounters final : cuda::ActivitySink {
 public:
  // Also for a meter that is there already and has changed its context.
  void follow(const Meter& meter);
  void remove(const Meter& meter);
  // Throws if records were lost.
  ActivityTotals read(const Meter& meter);
  void reset(const Meter& meter);

 private:
  struct Tally {
    std::set<uint32_t> context_ids;
    ActivityTotals totals{};
    bool lost_records = false;
  };

  void work_done(const events::GpuWork& work, const char* kernel_name) override;
  void records_dropped(uint64_t count) override;

  std::mutex mutex_;
  std::map<const Meter*, Tally> tallies_;
};

}  // namespace gpuprof::counters
