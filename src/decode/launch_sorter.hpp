#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <tuple>

#include "common/external_sorter.hpp"
#include "decode/id_set.hpp"
#include "decode/launches.hpp"
#include "events/measurements.hpp"

namespace gpuprof::decode {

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
  LaunchCall launch{};
  StoredCounts counts{};

  auto key() const { return std::tuple(work.context, work.device, work.stream, work.start, work.end); }
};

// Pairs GPU work with its launch and orders it by stream and time, in bounded memory.
class LaunchSorter {
 public:
  explicit LaunchSorter(const std::filesystem::path& scratch)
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
  void add_launches(std::span<const LaunchCall> launches);

  using Receiver =
      std::function<void(const events::GpuWork&, const LaunchCall&, const events::KernelCounts&)>;
  void for_each_in_stream_order(const Receiver& receive);

 private:
  events::KernelCounts read_back(const StoredCounts& counts) const;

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
  ExternalSorter<LaunchCall> launches_;
  ExternalSorter<StoredCounts> counts_;
  std::optional<File> values_;
  std::filesystem::path scratch_;
};

}  // namespace gpuprof::decode
