#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <tuple>

#include "common/external_sorter.hpp"
#include "events/definitions.hpp"
#include "events/gpu_work.hpp"
#include "events/measurements.hpp"
#include "trace/merge/id_set.hpp"

namespace gpuprof::trace {

// A host call that issued GPU work.
struct Launch {
  static constexpr uint32_t kNoLine = UINT32_MAX;

  uint32_t correlation = 0;
  uint32_t source_line = kNoLine;
  uint64_t ticks = 0;
  uint64_t time = 0;
  uint64_t callsite = 0;
  events::LocationId thread = 0;
  // False for a call that is not known as one that issues work.
  bool is_certain = false;

  auto key() const { return std::tuple(correlation, !is_certain, time); }
};

// A KernelCounts whose values wait in a file.
struct StoredCounts {
  uint32_t correlation = 0;
  uint32_t values = 0;
  uint64_t offset = 0;
  uint64_t nanoseconds = 0;
  bool is_graph = false;

  auto key() const { return std::pair(correlation, offset); }
};

struct LaunchedWork {
  events::GpuWork work;
  // Its correlation is 0 if the call was not recorded.
  Launch launch{};
  StoredCounts counts{};

  auto key() const { return std::tuple(work.context, work.device, work.stream, work.start, work.end); }
};

// Pairs GPU work with its launch and orders it by stream and time, in bounded memory.
class LaunchMatcher {
 public:
  explicit LaunchMatcher(const std::filesystem::path& scratch)
      : work_(scratch), launches_(scratch), counts_(scratch, size_t{4} << 20U), scratch_(scratch) {}

  // Add all the work first. Then any thread may ask and add launches.
  void add_work(const events::GpuWork& work);
  // Work that is left out, and declared, for want of times.
  void add_untimed_work(const events::GpuWork& work) { untimed_.insert(work.correlation); }
  void add_counts(const events::KernelCounts& counts);
  bool has_work(uint32_t correlation) const { return correlations_.contains(correlation); }
  bool has_record(uint32_t correlation) const {
    return has_work(correlation) || untimed_.contains(correlation);
  }
  void add_launches(std::span<const Launch> launches);

  void for_each_in_stream_order(const std::function<void(const LaunchedWork&)>& receive);
  events::MetricValues values_of(const StoredCounts& counts) const;

 private:
  struct Work {
    events::GpuWork work;
    uint64_t arrival;
    auto key() const { return std::pair(work.correlation, arrival); }
  };

  uint64_t arrivals_ = 0;
  IdSet correlations_;
  IdSet untimed_;
  ExternalSorter<Work> work_;
  std::mutex mutex_;
  ExternalSorter<Launch> launches_;
  ExternalSorter<StoredCounts> counts_;
  std::optional<File> values_;
  std::filesystem::path scratch_;
};

}  // namespace gpuprof::trace
