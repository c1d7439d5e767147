// What the GPUs' counters and sensors are called, in traces and in profiles.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "decode/process.hpp"

namespace gpuprof::decode {

// A class of metrics, and a value for each of its members.
struct MetricRow {
  uint32_t metric = 0;
  std::vector<events::MetricValue> values;

  events::MetricSample sample() const { return {metric, values}; }
};

// A kernel's counts as the metrics around it on its stream. OTF2 allows a class 255 members, so there may be
// several rows of each kind.
struct KernelRows {
  // Running totals of the stream.
  std::vector<MetricRow> before;
  std::vector<MetricRow> after;
  // Ratios and the like, which hold for the kernel that ends next.
  std::vector<MetricRow> levels;
};

class GpuMetrics {
 public:
  // By the id of a GpuMetric.
  using Totals = std::map<uint32_t, uint64_t>;

  explicit GpuMetrics(Process& process)
      : info_(process.info), tables_(process.tables), clock_(process.clock) {}

  KernelRows rows_of(const events::MetricValues& counts, Totals& totals);
  MetricRow row_of_line(const std::map<uint32_t, double>& counts);
  MetricRow row_of_block(const events::ThreadBlocks::Block& block);
  uint32_t kernel_of(const events::ThreadBlocks::Block& block);
  uint32_t track(uint32_t metric);
  uint32_t memory_in_use();
  uint32_t serialisation();

 private:
  events::GpuMetric described(uint32_t metric) const;
  std::vector<MetricRow> in_rows(const std::vector<uint32_t>& metrics,
                                 const std::vector<events::MetricValue>& values);
  uint32_t class_of(const std::vector<uint32_t>& metrics);

  const ProcessInfo& info_;
  events::Tables& tables_;
  ClockMap& clock_;
  std::map<std::vector<uint32_t>, uint32_t> classes_;
  std::optional<uint32_t> block_class_;
  std::map<uint32_t, uint32_t> kernel_regions_;
};

}  // namespace gpuprof::decode
