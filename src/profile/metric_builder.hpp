#pragma once

#include "profile/block_launches.hpp"
#include "profile/gpu_builder.hpp"

namespace gpuprof::profile {

// Sums metrics: counters on regions and kernels, source lines, thread blocks, and other values.
class MetricBuilder {
 public:
  MetricBuilder(Draft& draft, GpuBuilder& gpu) : draft_(draft), gpu_(gpu) {}

  void add(LocationIndex index, Ticks time, const events::MetricSample& sample,
           events::Attributes attributes);
  void finish();

 private:
  using Reading = std::optional<events::MetricValue>;

  void count(LocationIndex thread, uint32_t counter, const events::MetricValue& value);
  void count_kernel(LocationIndex stream, Ticks time, const events::MetricMember& member,
                    const events::MetricValue& value);
  void count_line(const events::Metric& metric, const events::MetricSample& sample, uint32_t kernel,
                  events::Attributes attributes);
  void count_block(const events::MetricSample& sample, uint32_t kernel);

  Draft& draft_;
  GpuBuilder& gpu_;
  // The index in Profile::counters of each member of a metric.
  std::unordered_map<uint32_t, std::vector<uint32_t>> counters_;
  // The last value of each counter of a thread, and of each running total of a stream.
  std::unordered_map<LocationIndex, std::vector<Reading>> counts_;
  std::unordered_map<LocationIndex, std::map<std::string, Reading>> totals_;
  // The index in Profile::lines, by kernel and source line.
  std::map<std::pair<uint32_t, std::optional<uint32_t>>, uint32_t> lines_;
  BlockLaunches block_launches_;
};

}  // namespace gpuprof::profile
