#include "analysis/timeline/slicer.hpp"

#include <algorithm>
#include <utility>

#include "analysis/flows/launches.hpp"
#include "common/overloaded.hpp"

namespace gpuprof::analysis {
namespace {

using namespace events;

Nanoseconds in_nanoseconds(const Definitions& definitions, Ticks ticks) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<Nanoseconds>(Wide{ticks} * 1'000'000'000 /
                                  std::max<uint64_t>(definitions.ticks_per_second, 1));
}

}  // namespace

namespace {

// The trace does not define these two, and a sink may keep them after the Slicer has gone.
const Region& unknown_region() {
  static const Region region{"unknown region", ""};
  return region;
}

const Region& region_of_copy(CopyKind kind) {
  static const std::vector<Region> regions = [] {
    std::vector<Region> all;
    for (const std::string_view each : kCopyKindNames) {
      const std::string name = "copy " + std::string(each);
      all.push_back({name, name, RegionKind::copy});
    }
    return all;
  }();
  return regions.at(static_cast<size_t>(kind));
}

}  // namespace

Nanoseconds length_of(const Definitions& definitions) {
  return in_nanoseconds(definitions, definitions.length);
}

void Slicer::begin_location(const Location& location) {
  is_stream_ = location.kind == LocationKind::stream;
  process_ = definitions_.process_of(location);
  messages_.begin_location(location);
  now_ = 0;
  sink_.begin_location(location);
}

Nanoseconds Slicer::since_start(Ticks time) const {
  return in_nanoseconds(definitions_, elapsed(definitions_.begin, time));
}

void Slicer::add(const Event& event) {
  now_ = std::max(now_, since_start(event.time));
  messages_.add(event);
  std::visit(Overloaded{[&](const Enter& what) {
                          stack_.push_back({begin(definitions_.find_region(what.region), event.attributes),
                                            std::exchange(counts_, {})});
                        },
                        [&](const Leave& /*what*/) { leave(event.attributes); },
                        [&](const TransferBegin& what) { begin_copy(what, event.attributes); },
                        [&](const TransferEnd& what) {
                          if (auto copy = copies_.extract({what.window, what.matching_id}))
                            end(copy.mapped());
                        },
                        [&](const MetricSample& what) {
                          if (!event.attributes.find(kKernel)) sample(what);
                        },
                        [](const auto& /*other*/) {}},
             event.what);
}

void Slicer::end_location() {
  while (!stack_.empty()) leave();
  for (auto& [key, copy] : std::exchange(copies_, {})) end(copy);
  for (const auto& [track, value] : std::exchange(earlier_readings_, {}))
    sink_.add_reading(track, window_.from, value);
  counts_.clear();
}

Slice Slicer::begin(const Region* region, Attributes attributes) const {
  const auto number = [&](AttributeKey<> key) { return attributes.find(key).value_or(0); };
  const std::optional<uint32_t> line = attributes.find(kSourceLine);
  return {.region = region != nullptr ? region : &unknown_region(),
          .depth = static_cast<uint32_t>(stack_.size() + copies_.size()),
          .start = now_,
          .flow = flows::flow_of_launch(process_, attributes),
          .details = {line ? uint64_t{*line} + 1 : 0, number(kBytes), number(kBlocksPerGrid),
                      number(kThreadsPerBlock), number(kRegistersPerThread)}};
}

void Slicer::end(Slice& slice) {
  slice.end = now_;
  if (!window_.meets(slice.start, slice.end)) return;
  while (slice.is_nested && opened_ < stack_.size()) sink_.open(stack_[opened_++].slice);
  sink_.add(slice);
}

void Slicer::leave(Attributes attributes) {
  if (stack_.empty()) return;
  auto& [slice, at_start] = stack_.back();
  for (const auto& [member, value] : counts_) {
    const auto first = std::ranges::find(at_start, member, &Count::member);
    if (!member->accumulates || first != at_start.end())
      slice.counts.emplace_back(&member->name, member->accumulates ? value - first->value : value);
  }
  counts_.clear();
  slice.details.calls = attributes.find(kCalls) > 1U ? attributes.find(kCalls).value_or(0) : 0;
  slice.details.bytes += attributes.find(kBytesRead).value_or(0) + attributes.find(kBytesWritten).value_or(0);
  end(slice);
  stack_.pop_back();
  opened_ = std::min(opened_, stack_.size());
}

// On a thread, one-sided communication lies inside a call that is a slice already.
void Slicer::begin_copy(const TransferBegin& copy, Attributes attributes) {
  if (!is_stream_) return;
  Slice slice = begin(&region_of_copy(copy.kind), attributes);
  slice.details.bytes = copy.bytes;
  slice.is_nested = false;
  copies_.insert_or_assign({copy.window, copy.matching_id}, slice);
}

void Slicer::sample(const MetricSample& sample) {
  const auto found = definitions_.metrics.find(sample.metric);
  if (found == definitions_.metrics.end()) return;
  const Metric& metric = found->second;
  for (size_t i = 0; i < std::min(sample.values.size(), metric.members.size()); ++i) {
    const MetricMember& member = metric.members[i];
    const double value = as_double(sample.values[i]);
    if (metric.is_per_region && (is_stream_ || member.accumulates)) {
      counts_.push_back({&member, value});
    } else if (now_ < window_.from) {
      earlier_readings_[member.name] = value;
    } else if (now_ <= window_.to) {
      pass_earlier_reading(member.name);
      sink_.add_reading(member.name, now_, value);
    }
  }
}

void Slicer::pass_earlier_reading(const std::string& track) {
  if (const auto earlier = earlier_readings_.extract(track))
    sink_.add_reading(track, window_.from, earlier.mapped());
}

void Slicer::finish() {
  const auto in_window = [&](const flows::MessageEnd* end) -> std::optional<MessageFlow::End> {
    if (end == nullptr || !window_.meets(since_start(end->time), since_start(end->time))) return {};
    return MessageFlow::End{end->location, since_start(end->time), end->bytes, end->tag};
  };
  messages_.match([&](const flows::MessageEnd* send, const flows::MessageEnd* receive, bool is_certain) {
    if (is_certain && send != nullptr && receive != nullptr && send->bytes == receive->bytes)
      return sink_.add(MessageFlow{in_window(send), in_window(receive)});
    sink_.add(MessageFlow{in_window(send), {}});
    sink_.add(MessageFlow{{}, in_window(receive)});
  });
}

}  // namespace gpuprof::analysis
