#include "decode/gpu_metrics.hpp"

#include <cmath>

#include "decode/work_regions.hpp"

namespace gpuprof::decode {
namespace {

using events::Gathering;
using Span = events::MetricMember::Span;

// A damaged spool may hold any number.
uint64_t as_count(double value) { return value > 0 && value < 0x1p63 ? std::llround(value) : 0; }

events::MetricMember member_for(const events::GpuMetric& metric) {
  const bool is_of_kernels = metric.gathering < Gathering::sampled;
  const bool accumulates =
      is_of_kernels ? metric.is_additive
                    : metric.gathering == Gathering::sampled && metric.name == events::kEnergyMetric;
  const Span span = is_of_kernels                            ? Span::last
                    : metric.gathering == Gathering::by_line ? Span::point
                                                             : Span::next;
  return {metric.name, accumulates, metric.description, metric.unit, span, metric.is_additive};
}

}  // namespace

events::GpuMetric GpuMetrics::described(uint32_t metric) const {
  const auto known = info_.gpu_metrics.find(metric);
  return known != info_.gpu_metrics.end() ? known->second
                                          : events::GpuMetric{metric, "unknown metric", "", ""};
}

uint32_t GpuMetrics::class_of(const std::vector<uint32_t>& metrics) {
  if (metrics.empty()) return 0;
  const auto [entry, is_new] = classes_.try_emplace(metrics);
  if (!is_new) return entry->second;
  const bool is_of_kernels = described(metrics.front()).gathering < Gathering::sampled;
  events::Metric definition{
      {},
      false,
      is_of_kernels,
      is_of_kernels ? events::Metric::Recorder::gpu : events::Metric::Recorder::process};
  for (const uint32_t metric : metrics) definition.members.push_back(member_for(described(metric)));
  return entry->second = tables_.metrics.id_of(definition);
}

std::vector<MetricRow> GpuMetrics::in_rows(const std::vector<uint32_t>& metrics,
                                           const std::vector<events::MetricValue>& values) {
  std::vector<MetricRow> rows;
  for (ptrdiff_t first = 0; first < std::ssize(metrics); first += UINT8_MAX) {
    const ptrdiff_t last = std::min(first + UINT8_MAX, std::ssize(metrics));
    rows.push_back({class_of({metrics.begin() + first, metrics.begin() + last}),
                    {values.begin() + first, values.begin() + last}});
  }
  return rows;
}

KernelRows GpuMetrics::rows_of(const events::MetricValues& counts, Totals& totals) {
  if (counts.size() == 0) return {};
  std::vector<uint32_t> additive;
  std::vector<uint32_t> others;
  std::vector<events::MetricValue> before;
  std::vector<events::MetricValue> after;
  std::vector<events::MetricValue> levels;
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto known = info_.gpu_metrics.find(counts.metrics[i]);
    if (known == info_.gpu_metrics.end()) continue;
    (known->second.is_additive ? additive : others).push_back(known->first);
    if (known->second.is_additive) {
      before.emplace_back(totals[known->first]);
      after.emplace_back(totals[known->first] += as_count(counts.values[i]));
    } else {
      levels.emplace_back(counts.values[i]);
    }
  }
  return {in_rows(additive, before), in_rows(additive, after), in_rows(others, levels)};
}

// Every line has every metric, so that they share one class.
MetricRow GpuMetrics::row_of_line(const std::map<uint32_t, double>& counts) {
  MetricRow row;
  std::vector<uint32_t> members;
  for (const auto& [id, metric] : info_.gpu_metrics) {
    if (metric.gathering != Gathering::by_line || !metric.is_additive || members.size() == UINT8_MAX)
      continue;
    members.push_back(id);
    row.values.emplace_back(counts.contains(id) ? as_count(counts.at(id)) : 0);
  }
  row.metric = class_of(members);
  return row;
}

MetricRow GpuMetrics::row_of_block(const events::ThreadBlocks::Block& block) {
  if (!block_class_) {
    events::Metric definition{
        {{events::kBlockLaunchMetric, false, "The correlation id of the block's launch"},
         {"blocks in launch", false, "How many of that launch's blocks were recorded"},
         {"block", false, "Its index in the grid, with x counting fastest"},
         {"multiprocessor", false, "The one on which it started"},
         {"block start", false, "From the start of the launch's first block", "ns"},
         {"block end", false, "From the start of the launch's first block", "ns"}}};
    for (events::MetricMember& member : definition.members) member.span = Span::point;
    block_class_ = tables_.metrics.id_of(definition);
  }
  const uint64_t first = clock_.nanoseconds(block.first_ticks);
  const auto since_first = [&](uint64_t ticks) { return std::max(first, clock_.nanoseconds(ticks)) - first; };
  return {*block_class_,
          {uint64_t{block.correlation}, uint64_t{block.blocks_in_launch}, uint64_t{block.index},
           uint64_t{block.multiprocessor}, since_first(block.start), since_first(block.end)}};
}

uint32_t GpuMetrics::kernel_of(const events::ThreadBlocks::Block& block) {
  const auto [entry, is_new] = kernel_regions_.try_emplace(block.kernel);
  if (is_new) entry->second = tables_.regions.id_of(region_of_work(info_, {.name = block.kernel}));
  return entry->second;
}

uint32_t GpuMetrics::track(uint32_t metric) { return class_of({metric}); }

uint32_t GpuMetrics::memory_in_use() {
  return tables_.metrics.id_of(
      {.members = {{"CUDA Memory", false, "GPU memory that the context has allocated", "bytes"}}});
}

uint32_t GpuMetrics::serialisation() {
  return tables_.metrics.id_of(
      {.members = {{std::string(events::kSerialisedMetric), false,
                    "1 while kernels run one at a time, so that counts are exact"}}});
}

}  // namespace gpuprof::decode
