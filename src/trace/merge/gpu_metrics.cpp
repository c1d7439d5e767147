#include "trace/merge/gpu_metrics.hpp"

#include <cmath>

#include "trace/conventions.hpp"
#include "trace/merge/work_regions.hpp"

namespace gpuprof::trace {
namespace {

using events::Gathering;

// A damaged spool may hold any number.
uint64_t as_count(double value) { return value > 0 && value < 0x1p63 ? std::llround(value) : 0; }

MetricMemberDefinition member_for(const events::GpuMetric& metric) {
  MetricMemberDefinition member{metric.name, metric.description, metric.unit};
  member.value_type = metric.is_additive ? OTF2_TYPE_UINT64 : OTF2_TYPE_DOUBLE;
  if (metric.gathering == Gathering::sampled) {
    if (metric.name == events::kEnergyMetric) member.mode = OTF2_METRIC_ACCUMULATED_START;
  } else if (metric.gathering == Gathering::by_line) {
    member.mode = OTF2_METRIC_ABSOLUTE_POINT;
  } else {
    member.mode = metric.is_additive ? OTF2_METRIC_ACCUMULATED_START : OTF2_METRIC_ABSOLUTE_LAST;
  }
  return member;
}

}  // namespace

events::GpuMetric GpuMetrics::described(uint32_t metric) const {
  const auto known = facts_.gpu_metrics.find(metric);
  return known != facts_.gpu_metrics.end() ? known->second
                                           : events::GpuMetric{metric, "unknown metric", "", ""};
}

uint32_t GpuMetrics::class_of(const std::vector<uint32_t>& metrics) {
  if (metrics.empty()) return 0;
  const auto [entry, is_new] = classes_.try_emplace(metrics);
  if (!is_new) return entry->second;
  const bool is_of_kernels = described(metrics.front()).gathering < Gathering::sampled;
  MetricDefinition definition{
      {},
      static_cast<OTF2_MetricOccurrence>(is_of_kernels ? OTF2_METRIC_SYNCHRONOUS : OTF2_METRIC_ASYNCHRONOUS),
      static_cast<OTF2_RecorderKind>(is_of_kernels ? OTF2_RECORDER_KIND_GPU : OTF2_RECORDER_KIND_ABSTRACT)};
  for (const uint32_t metric : metrics) definition.members.push_back(member_for(described(metric)));
  return entry->second = tables_.metrics.id_of(definition);
}

template <class Value>
std::vector<MetricRow<Value>> GpuMetrics::in_rows(const std::vector<uint32_t>& metrics,
                                                  const std::vector<Value>& values) {
  std::vector<MetricRow<Value>> rows;
  for (ptrdiff_t first = 0; first < std::ssize(metrics); first += UINT8_MAX) {
    const ptrdiff_t last = std::min(first + UINT8_MAX, std::ssize(metrics));
    rows.push_back({class_of({metrics.begin() + first, metrics.begin() + last}),
                    {values.begin() + first, values.begin() + last}});
  }
  return rows;
}

KernelRows GpuMetrics::rows_of(const events::MetricValues& counts, Totals& totals) {
  std::vector<uint32_t> additive;
  std::vector<uint32_t> others;
  std::vector<uint64_t> before;
  std::vector<uint64_t> after;
  std::vector<double> levels;
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto known = facts_.gpu_metrics.find(counts.metrics[i]);
    if (known == facts_.gpu_metrics.end()) continue;
    (known->second.is_additive ? additive : others).push_back(known->first);
    if (known->second.is_additive) {
      before.push_back(totals[known->first]);
      after.push_back(totals[known->first] += as_count(counts.values[i]));
    } else {
      levels.push_back(counts.values[i]);
    }
  }
  return {in_rows(additive, before), in_rows(additive, after), in_rows(others, levels)};
}

// Every line has every metric, so that they share one class.
MetricRow<uint64_t> GpuMetrics::row_of_line(const std::map<uint32_t, double>& counts) {
  MetricRow<uint64_t> row;
  std::vector<uint32_t> members;
  for (const auto& [id, metric] : facts_.gpu_metrics) {
    if (metric.gathering != Gathering::by_line || !metric.is_additive || members.size() == UINT8_MAX)
      continue;
    members.push_back(id);
    row.values.push_back(counts.contains(id) ? as_count(counts.at(id)) : 0);
  }
  row.metric = class_of(members);
  return row;
}

MetricRow<uint64_t> GpuMetrics::row_of_block(const events::ThreadBlocks::Block& block, ClockMap& clock) {
  if (!block_class_) {
    MetricDefinition definition{
        .members = {{events::kBlockLaunchMetric, "The correlation id of the block's launch", "#"},
                    {"blocks in launch", "How many of that launch's blocks were recorded", "#"},
                    {"block", "Its index in the grid, with x counting fastest", "#"},
                    {"multiprocessor", "The one on which it started", "#"},
                    {"block start", "From the start of the launch's first block", "ns"},
                    {"block end", "From the start of the launch's first block", "ns"}}};
    for (MetricMemberDefinition& member : definition.members) member.mode = OTF2_METRIC_ABSOLUTE_POINT;
    block_class_ = tables_.metrics.id_of(definition);
  }
  const uint64_t first = clock.nanoseconds(block.first_ticks);
  const auto since_first = [&](uint64_t ticks) { return std::max(first, clock.nanoseconds(ticks)) - first; };
  return {*block_class_,
          {block.correlation, block.blocks_in_launch, block.index, block.multiprocessor,
           since_first(block.start), since_first(block.end)}};
}

uint32_t GpuMetrics::kernel_of(const events::ThreadBlocks::Block& block) {
  const auto [entry, is_new] = kernel_regions_.try_emplace(block.kernel);
  if (is_new) entry->second = tables_.regions.id_of(region_of_work(facts_, {.name = block.kernel}));
  return entry->second;
}

uint32_t GpuMetrics::track(uint32_t metric) { return class_of({metric}); }

uint32_t GpuMetrics::memory_in_use() {
  return tables_.metrics.id_of(
      {.members = {{kMemoryMetric, "GPU memory that the context has allocated", "bytes"}}});
}

uint32_t GpuMetrics::serialisation() {
  return tables_.metrics.id_of(
      {.members = {{kSerialisedMetric, "1 while kernels run one at a time, so that counts are exact", "#"}}});
}

}  // namespace gpuprof::trace
