#include "follow/gpu_follower.hpp"

#include "trace/merge/work_regions.hpp"

namespace gpuprof::follow {
namespace {

using events::GpuWork;
using events::ParameterKind;
using events::WorkKind;
using spool::Record;

// CUDA's queues hold about a thousand launches a stream.
constexpr size_t kMaxLaunches = 1U << 17U;
constexpr size_t kMaxEarlyWork = 1U << 16U;
// As many as there may be launches among the records that have yet to be folded.
constexpr size_t kMaxHeldUntimed = 1U << 18U;
// How far back the wait for an old event can be tied to its work.
constexpr size_t kWorkKeptForWaits = 1024;
constexpr uint32_t kMaxLanes = 128;

bool has_launch(const GpuWork& work) { return work.stream != events::kManagedMemoryStream; }

std::array<uint64_t, 2> scopes_of(const GpuWork& work) {
  return {Record::stream_scope(work.stream), Record::context_scope(work.context)};
}

// It holds when the 32 bits wrap round.
bool comes_before(uint32_t first, uint32_t second) { return static_cast<int32_t>(first - second) < 0; }

}  // namespace

void GpuFollower::expect(const GpuWork& work) {
  if (!has_launch(work)) return;
  ++expected_[work.correlation];
  lacking_work_.erase(work.correlation);
  for (const uint64_t key : scopes_of(work)) {
    Scope& scope = scopes_[key];
    if (!scope.first_work && key == Record::stream_scope(work.stream)) scope.first_work = work;
    ++scope.expected;
    std::deque<uint32_t>& known = scope.correlations;
    const auto after = known.empty() || !comes_before(work.correlation, known.back())
                           ? known.end()
                           : std::ranges::upper_bound(known, work.correlation, comes_before);
    if (after == known.begin() || *std::prev(after) != work.correlation)
      known.insert(after, work.correlation);
  }
}

void GpuFollower::expect(const events::KernelCounts& counts) {
  counts_.emplace(counts.correlation, counts);
  if (counts_.size() <= kMaxEarlyWork) return;
  counts_.erase(counts_.begin());
  ++dropped_counts_;
}

void GpuFollower::note_untimed(const GpuWork& work) {
  if (lacking_work_.erase(work.correlation) > 0 || launches_.contains(work.correlation)) return;
  untimed_before_launch_.insert(work.correlation);
  if (untimed_before_launch_.size() > kMaxHeldUntimed)
    untimed_before_launch_.erase(untimed_before_launch_.begin());
}

void GpuFollower::start(const GpuWork& work) {
  if (!has_launch(work)) return emit(work, nullptr);
  if (const auto launch = launches_.find(work.correlation); launch != launches_.end())
    return emit(work, &launch->second);
  before_their_launch_.emplace(work.correlation, work);
  if (before_their_launch_.size() > kMaxEarlyWork)
    emit(before_their_launch_.extract(before_their_launch_.begin()).mapped(), nullptr);
}

void GpuFollower::give_up_launches_before(uint64_t ticks) {
  while (!before_their_launch_.empty()) {
    const GpuWork& first = before_their_launch_.begin()->second;
    if (ticks != UINT64_MAX && (!first.has_valid_times() || first.start >= ticks)) return;
    emit(before_their_launch_.extract(before_their_launch_.begin()).mapped(), nullptr);
  }
}

void GpuFollower::add_launch(const trace::Launch& launch) {
  const auto [entry, is_new] = launches_.try_emplace(launch.correlation, launch);
  if (!is_new && launch.is_certain) entry->second = launch;
  if (untimed_before_launch_.erase(launch.correlation) == 0 && is_new && !has_work(launch.correlation))
    lacking_work_.insert(launch.correlation);
  for (auto early = before_their_launch_.lower_bound(launch.correlation);
       early != before_their_launch_.end() && early->first == launch.correlation;
       early = before_their_launch_.erase(early))
    emit(early->second, &launch);
  if (is_new) launch_order_.push_back(launch.correlation);
  if (launch_order_.size() <= kMaxLaunches) return;
  launches_.erase(launch_order_.front());
  given_up_launches_ += lacking_work_.erase(launch_order_.front());
  launch_order_.pop_front();
}

std::optional<events::Awaited> GpuFollower::awaited(uint64_t scope, uint32_t before) {
  const auto found = scopes_.find(scope);
  if (found == scopes_.end()) return {};
  const auto after = std::ranges::lower_bound(found->second.correlations, before, comes_before);
  if (after == found->second.correlations.begin()) return {};
  events::Awaited result{*std::prev(after)};
  if (found->second.first_work) result.stream = lane_of(*found->second.first_work, 0).location;
  return result;
}

void GpuFollower::emit(const GpuWork& work, const trace::Launch* launch) {
  if (has_launch(work)) {
    without_launch_ += launch == nullptr ? 1 : 0;
    if (--expected_[work.correlation] == 0) expected_.erase(work.correlation);
    for (const uint64_t key : scopes_of(work)) {
      Scope& scope = scopes_[key];
      if (scope.correlations.size() > --scope.expected + kWorkKeptForWaits) scope.correlations.pop_front();
    }
  }
  if (!work.has_valid_times() && launch == nullptr) return;
  const uint64_t true_start = work.has_valid_times() ? process_.clock.nanoseconds(work.start) : 0;
  events::KernelCounts counted;
  if (const auto found = counts_.lower_bound(work.correlation);
      work.kind == WorkKind::kernel && found != counts_.end() && found->first == work.correlation)
    counted = std::move(counts_.extract(found).mapped());
  const uint64_t length =
      work.has_valid_times() ? process_.clock.nanoseconds(work.end) - true_start : counted.nanoseconds;
  const uint64_t start = std::max(true_start, launch != nullptr ? launch->time : 0);
  const trace::TimeSpan span{start, start + length};
  advance_to(start);
  Lane& lane = take_lane(work, span);

  events::Link link;
  if (launch != nullptr) link = {launch->correlation, launch->callsite};
  if (launch != nullptr && launch->source_line != trace::Launch::kNoLine)
    link.source_line = launch->source_line;
  const auto add = [&](const auto& what) { process_.add(lane.location, {start, what}); };
  if (work.kind == WorkKind::copy) {
    add(events::TransferBegin{0, 0, work.bytes, ++copies_, trace::known_copy_kind(work), link,
                              work.is_pageable});
    running_.emplace(span.last, Ending{lane.location, {span.last, events::TransferEnd{0, copies_}}});
    return;
  }
  enter(lane, region_of(work), link, counted.is_graph ? events::MetricValues() : counted.counts, span);
  if (work.kind == WorkKind::memset) add(events::Parameter{ParameterKind::bytes, work.bytes});
  if (work.kind == WorkKind::kernel) {
    add(events::Parameter{ParameterKind::blocks, work.grid.volume()});
    add(events::Parameter{ParameterKind::threads_per_block, work.block.volume()});
    add(events::Parameter{ParameterKind::registers, work.registers});
    add(events::Parameter{ParameterKind::static_shared, work.static_shared_bytes});
    add(events::Parameter{ParameterKind::dynamic_shared, work.dynamic_shared_bytes});
  }
  if (counted.is_graph)
    enter(take_lane(work, span), process_.tables.regions.id_of(trace::counted_graph_region()), link,
          counted.counts, span);
}

GpuFollower::Lane& GpuFollower::take_lane(const GpuWork& work, trace::TimeSpan span) {
  uint32_t number = 0;
  while (lane_of(work, number).free_from > span.first && number + 1 < kMaxLanes) ++number;
  Lane& lane = lane_of(work, number);
  lane.free_from = span.last;
  return lane;
}

void GpuFollower::enter(Lane& lane, uint32_t region, const events::Link& link,
                        const events::MetricValues& counts, trace::TimeSpan span) {
  trace::KernelRows rows = metrics_.rows_of(counts, lane.totals);
  for (const auto& row : rows.before) process_.add_row(lane.location, span.first, row);
  process_.add(lane.location, {span.first, events::Enter{region, link}});
  if (link.callsite)
    process_.add(lane.location, {span.first, events::Parameter{ParameterKind::callsite, *link.callsite}});
  running_.emplace(span.last, Ending{lane.location, {span.last, events::Leave{region}}, std::move(rows)});
}

void GpuFollower::end_work_until(uint64_t time) {
  for (; !running_.empty() && running_.begin()->first <= time; running_.erase(running_.begin())) {
    const auto& [location, event, rows] = running_.begin()->second;
    for (const auto& row : rows.after) process_.add_row(location, event.time, row);
    for (const auto& row : rows.levels) process_.add_row(location, event.time, row);
    process_.add(location, event);
  }
}

GpuFollower::Lane& GpuFollower::lane_of(const GpuWork& work, uint32_t number) {
  const size_t index = streams_.lane_of(work, number);
  if (const auto known = lanes_.find(index); known != lanes_.end()) return known->second;
  const trace::LocationLayout& stream = layout_.locations[index];
  const uint32_t gpu = layout_.gpus.at(layout_.gpu_of_context.at(*stream.context)).number;
  const profile::LocationIndex location =
      process_.add_location({.name = stream.name,
                             .kind = events::LocationKind::stream,
                             .group = process_.group_of(*stream.context, gpu),
                             .is_null_stream = stream.is_null_stream});
  return lanes_.emplace(index, Lane{location, work.stream, number}).first->second;
}

// A stream may get its name after its first work.
void GpuFollower::name_streams() {
  for (const auto& [index, lane] : lanes_) {
    if (lane.number == 0 && process_.facts.stream_names.contains(lane.stream))
      process_.folder.rename_location(lane.location, process_.facts.stream_names.at(lane.stream));
  }
}

uint32_t GpuFollower::region_of(const GpuWork& work) {
  const auto [entry, is_new] = regions_.try_emplace(trace::region_key(work));
  if (is_new) entry->second = process_.tables.regions.id_of(trace::region_of_work(process_.facts, work));
  return entry->second;
}

}  // namespace gpuprof::follow
