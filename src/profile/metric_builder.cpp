#include "profile/metric_builder.hpp"

#include <utility>

#include "events/measurements.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

// Running totals outgrow a double's digits long before their steps do.
double rise(const MetricValue& from, const MetricValue& to) {
  const auto* first = std::get_if<uint64_t>(&from);
  const auto* second = std::get_if<uint64_t>(&to);
  return first != nullptr && second != nullptr ? static_cast<double>(elapsed(*first, *second))
                                               : as_double(to) - as_double(from);
}

}  // namespace

void MetricBuilder::add(LocationIndex index, Ticks time, const MetricSample& sample, Attributes attributes) {
  const auto found = draft_.definitions.metrics.find(sample.metric);
  if (found == draft_.definitions.metrics.end()) return;
  const Metric& metric = found->second;
  if (const auto kernel = attributes.find(kKernel)) {
    const bool is_block = !metric.members.empty() && metric.members.front().name == kBlockLaunchMetric;
    const uint32_t region = draft_.region_of(*kernel);
    return is_block ? count_block(sample, region) : count_line(metric, sample, region, attributes);
  }
  Draft::Location& location = draft_.locations[index];
  std::vector<uint32_t>& counters = counters_[sample.metric];
  for (size_t i = 0; i < std::min(sample.values.size(), metric.members.size()); ++i) {
    const MetricMember& member = metric.members[i];
    if (location.is_stream() && metric.is_per_region) {
      count_kernel(index, time, member, sample.values[i]);
      continue;
    }
    if (i == counters.size())
      counters.push_back(metric.is_per_region && member.accumulates ? draft_.table.counter(member.name)
                                                                    : kNone);
    if (counters[i] != kNone) {
      count(index, counters[i], sample.values[i]);
    } else if (member.name == kSerialisedMetric) {
      gpu_.set_serialised(time, as_double(sample.values[i]) != 0);
    } else if (member.name == kEnergyMetric && location.result.kind == LocationKind::metrics) {
      gpu_.read_energy(index, time, as_double(sample.values[i]));
    } else {
      location.result.values[member.name].include(as_double(sample.values[i]));
    }
  }
}

// A reading comes just before an Enter or a Leave, so its rise belongs to the region that is open.
void MetricBuilder::count(LocationIndex thread, uint32_t counter, const MetricValue& value) {
  std::vector<Reading>& readings = counts_[thread];
  if (counter >= readings.size()) readings.resize(counter + 1);
  const Reading last = std::exchange(readings[counter], value);
  const std::vector<Visit>& stack = draft_.locations[thread].stack;
  if (!last || stack.empty()) return;
  std::vector<Count>& counts = draft_.nodes[stack.back().node].measures.counts;
  if (counter >= counts.size()) counts.resize(counter + 1);
  counts[counter].exclusive += rise(*last, value);
}

// A child always has a higher id than its parent.
void MetricBuilder::finish() {
  Nodes& nodes = draft_.nodes;
  for (size_t id = nodes.size(); id-- > 0;) {
    Node& node = nodes[id];
    std::vector<Count>& counts = node.measures.counts;
    for (Count& count : counts) count.inclusive += count.exclusive;
    if (node.parent == kNone || nodes[node.parent].path == kRoot) continue;
    std::vector<Count>& above = nodes[node.parent].measures.counts;
    if (above.size() < counts.size()) above.resize(counts.size());
    for (size_t i = 0; i < counts.size(); ++i) above[i].inclusive += counts[i].inclusive;
  }
}

// A running total is read before a kernel and at its end; any other metric only at its end.
void MetricBuilder::count_kernel(LocationIndex stream, Ticks time, const MetricMember& member,
                                 const MetricValue& value) {
  std::optional<double> count = as_double(value);
  if (member.accumulates) {
    const Reading last = std::exchange(totals_[stream][member.name], value);
    count = last ? std::optional(rise(*last, value)) : std::nullopt;
  }
  const Visit* const kernel = gpu_.running_on(stream);
  if (!count || kernel == nullptr) return;
  const Ticks duration = elapsed(kernel->start, time);
  KernelCount one{.sum = *count,
                  .ticks = duration,
                  .weighted = *count * static_cast<double>(duration),
                  .is_additive = member.accumulates};
  one.values.include(*count);
  draft_.nodes[kernel->node].measures.kernel_counts[member.name].include(one);
  if (LaunchGroup* group = gpu_.group_running_on(stream)) group->kernel_counts[member.name].include(one);
}

void MetricBuilder::count_line(const Metric& metric, const MetricSample& sample, uint32_t kernel,
                               Attributes attributes) {
  Profile& profile = draft_.table.profile();
  const std::optional<uint32_t> source = attributes.find(kSourceLine);
  const auto [line, is_new] = lines_.try_emplace({kernel, source}, profile.lines.size());
  if (is_new) profile.lines.push_back({kernel, draft_.source_line(source)});
  std::map<std::string_view, double> counts;
  for (size_t i = 0; i < std::min(sample.values.size(), metric.members.size()); ++i)
    profile.lines[line->second].counts[metric.members[i].name] += counts[metric.members[i].name] =
        as_double(sample.values[i]);
  const std::optional<uint64_t> architecture = attributes.find(kArchitecture);
  if (!architecture) return;
  const std::optional<uint32_t> routine = attributes.find(kRoutine);
  profile.instructions.push_back(
      {line->second,
       {static_cast<uint32_t>(*architecture), attributes.find(kInstructionOffset).value_or(0),
        attributes.find(kInstructionLow).value_or(0), attributes.find(kInstructionHigh).value_or(0)},
       routine && draft_.definitions.strings.contains(*routine) ? draft_.definitions.strings.at(*routine)
                                                                : "",
       counts["executions"],
       counts["thread_executions"],
       counts["global_sectors"],
       counts["ideal_global_sectors"],
       counts["shared_wavefronts"],
       counts["ideal_shared_wavefronts"]});
}

void MetricBuilder::count_block(const MetricSample& sample, uint32_t kernel) {
  if (sample.values.size() < kBlockMembers) return;
  const auto value = [&](BlockMember member) {
    const auto* number = std::get_if<uint64_t>(&sample.values[member]);
    return number != nullptr ? *number : 0;
  };
  block_launches_.add({kernel, value(kBlockLaunch), value(kBlocksInLaunch), value(kBlockMultiprocessor),
                       value(kBlockStart), value(kBlockEnd)},
                      draft_.table.profile().blocks);
}

}  // namespace gpuprof::profile
