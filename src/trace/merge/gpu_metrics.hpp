// What the GPUs' counters and sensors are called, in traces and in profiles.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "trace/merge/clock_map.hpp"
#include "trace/merge/process_facts.hpp"
#include "trace/write/tables.hpp"

namespace gpuprof::trace {

// A class of metrics, and a value for each of its members.
template <class Value>
struct MetricRow {
  uint32_t metric = 0;
  std::vector<Value> values;
};

// A kernel's counts as the metrics around it on its stream. OTF2 allows a class 255 members, so there may be
// several rows of each kind.
struct KernelRows {
  // Running totals of the stream.
  std::vector<MetricRow<uint64_t>> before;
  std::vector<MetricRow<uint64_t>> after;
  // Ratios and the like, which hold for the kernel that ends next.
  std::vector<MetricRow<double>> levels;
};

class GpuMetrics {
 public:
  // By the id of a GpuMetric.
  using Totals = std::map<uint32_t, uint64_t>;

  GpuMetrics(const ProcessFacts& facts, Tables& tables) : facts_(facts), tables_(tables) {}

  KernelRows rows_of(const events::MetricValues& counts, Totals& totals);
  MetricRow<uint64_t> row_of_line(const std::map<uint32_t, double>& counts);
  MetricRow<uint64_t> row_of_block(const events::ThreadBlocks::Block& block, ClockMap& clock);
  uint32_t kernel_of(const events::ThreadBlocks::Block& block);
  uint32_t track(uint32_t metric);
  uint32_t memory_in_use();
  uint32_t serialisation();

 private:
  events::GpuMetric described(uint32_t metric) const;
  template <class Value>
  std::vector<MetricRow<Value>> in_rows(const std::vector<uint32_t>& metrics,
                                        const std::vector<Value>& values);
  uint32_t class_of(const std::vector<uint32_t>& metrics);

  const ProcessFacts& facts_;
  Tables& tables_;
  std::map<std::vector<uint32_t>, uint32_t> classes_;
  std::optional<uint32_t> block_class_;
  std::map<uint32_t, uint32_t> kernel_regions_;
};

}  // namespace gpuprof::trace
