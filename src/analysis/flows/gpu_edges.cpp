#include "analysis/flows/gpu_edges.hpp"

#include "analysis/flows/gpu_waits.hpp"

namespace gpuprof::flows {
namespace {

// In microseconds: what a launch or a short call takes, and a time that is more than any such.
constexpr double kShortCall = 5;
constexpr double kLongCall = 25;
// A thread that sleeps in its wait takes up to this long to wake.
constexpr double kWakeUp = 200;
// With so many launches ahead of the GPU, the next may have to wait for room.
constexpr uint64_t kDeepQueue = 256;
// As many threads as any GPU holds at once.
constexpr uint64_t kFillingThreads = 300'000;

}  // namespace

GpuEdges::GpuEdges(const Graph& graph, Graph::Log& log, SharedGpus& shared, uint32_t first_location,
                   std::span<const events::Location> locations)
    : graph_(graph), log_(log), shared_(shared), first_location_(first_location), threads_(locations.size()) {
  std::map<std::pair<events::GroupId, std::string>, uint32_t> streams;
  for (const events::Location& location : locations) {
    const uint32_t index = lanes_.size();
    const uint32_t stream =
        streams.try_emplace({location.group, stream_of_lane(location.name).value_or(location.name)}, index)
            .first->second;
    lanes_.push_back({stream, location.group, location.is_null_stream});
    lanes_by_id_[location.id] = index;
    if (const auto gpu = shared.shared_gpu_of(first_location + index))
      lanes_.back().turn = {*gpu, first_location + index};
  }
}

void GpuEdges::depend(Need& need, Moment source, WaitKind kind) {
  source.time = std::min(source.time, need.end);
  need.ready = std::max(need.ready, source.time);
  need.has_source = true;
  log_.add({{first_location_ + source.location, source.time},
            first_location_ + need.location,
            need.start,
            need.end,
            kind});
}

// What a lane has once waited for is behind it for good.
void GpuEdges::depend_once(Need& need, Moment source, WaitKind kind) {
  std::vector<Moment>& seen = lanes_[need.location].seen;
  auto known = std::ranges::find(seen, source.location, &Moment::location);
  if (known == seen.end()) {
    if (seen.size() == kMaxActive) seen.clear();
    known = seen.insert(seen.end(), {source.location, 0});
  }
  need.has_source = true;
  if (known->time >= source.time) return;
  known->time = std::min(source.time, need.end);
  depend(need, source, kind);
}

const GpuEdges::Work* GpuEdges::last_launched(const Lane& lane, Ticks launched) {
  if (!lane.recent.empty() && lane.recent.back().launched <= launched) return &lane.recent.back();
  const auto after = std::ranges::upper_bound(lane.recent, launched, {}, &Work::launched);
  return after == lane.recent.begin() ? nullptr : &*std::prev(after);
}

// The branches of a graph run on streams of the driver's choosing.
void GpuEdges::depend_on_stream(Need& need, const Awaited& awaited, WaitKind kind) {
  for (const uint32_t index : active_) {
    const Work* const work = last_launched(lanes_[index], awaited.launched);
    if (work != nullptr &&
        (lanes_[index].stream == awaited.stream || (work->is_graph && work->launched == awaited.launched)))
      depend_once(need, {index, work->end}, kind);
  }
}

// Work of the context that seems to run on has ended by the host's clock. Without a context, only what has
// ended is known to have been waited for.
void GpuEdges::depend_on_device(Need& need, std::optional<events::GroupId> context, WaitKind kind) {
  for (const uint32_t index : active_) {
    const Work* const work = last_launched(lanes_[index], need.start);
    if (work != nullptr && (context ? lanes_[index].context == context : work->end != kRunning))
      depend_once(need, {index, work->end}, kind);
  }
}

std::optional<events::GroupId> GpuEdges::awaited_context(events::Attributes attributes) {
  const std::optional<uint64_t> correlation = attributes.find(events::kWaitedFor);
  const Launch* const launch = correlation ? launches_.find(launches_.unwrapped(*correlation)) : nullptr;
  return launch != nullptr && launch->work ? std::optional(lanes_[launch->work->stream].context)
                                           : std::nullopt;
}

void GpuEdges::enter(uint32_t thread, Call& call, events::Attributes attributes) {
  threads_[thread] = {&call};
  call.launches = attributes.find(events::kCorrelation) || attributes.find(events::kCallsite);
  if (!call.launches) return;
  call.correlation = launches_.add({.time = call.start,
                                    .thread = thread,
                                    .is_graph = call.kind == CallKind::launches_graph,
                                    .serial = ++launch_count_},
                                   attributes);
}

std::optional<GpuEdges::Awaited> GpuEdges::awaited_by(const Call& call, events::Attributes attributes) {
  const std::optional<uint64_t> correlation = attributes.find(events::kWaitedFor);
  const auto lane = lanes_by_id_.find(attributes.find(events::kStream).value_or(UINT64_MAX));
  if (!correlation || lane == lanes_by_id_.end()) return {};
  const Launch* const launch = launches_.find(launches_.unwrapped(*correlation));
  return Awaited{lanes_[lane->second].stream, launch != nullptr ? launch->time : call.start};
}

void GpuEdges::leave(uint32_t thread, Ticks time, events::Attributes attributes) {
  const Thread own = std::exchange(threads_[thread], {});
  const Call& call = *own.call;
  if (Launch* const launch = call.correlation != 0 ? launches_.find(call.correlation) : nullptr)
    launch->end = time;
  const std::optional<Awaited> awaited = attributes.empty() ? std::nullopt : awaited_by(call, attributes);
  if (call.kind == CallKind::makes_stream_wait) {
    const auto lane = lanes_by_id_.find(attributes.find(events::kWaitingStream).value_or(UINT64_MAX));
    if (!awaited || lane == lanes_by_id_.end()) return;
    auto& events = lanes_[lanes_[lane->second].stream].events;
    if (events.size() == LaunchWindow::kCapacity) events.pop_front();
    return void(events.emplace_back(call.start, *awaited));
  }
  Need need{thread, call.free_from, time};
  if (awaited) {
    depend_on_stream(
        need, *awaited,
        call.kind == CallKind::polls_gpu ? WaitKind::gpu_polling : WaitKind::gpu_synchronisation);
  } else if (call.kind == CallKind::waits_for_device) {
    depend_on_device(need, awaited_context(attributes), WaitKind::gpu_synchronisation);
  } else if (call.kind == CallKind::frees && running_ == 0) {
    depend_on_device(need, {}, WaitKind::implicit_synchronisation);
  }
  if (own.own_lane) wait_for_own_work(need, own);
  infer_wait(need, call);
}

// Work that began during a short call did so by chance.
void GpuEdges::wait_for_own_work(Need& need, const Thread& thread) {
  const Lane& lane = lanes_[*thread.own_lane];
  const Work* const work = last_launched(lane, thread.call->start);
  if (work == nullptr) return;
  const bool is_long = need.end - need.start > graph_.microseconds(kLongCall);
  if (!thread.blocks && !(is_long && (work->end != kRunning || thread.call->kind == CallKind::copies_async)))
    return;
  const Work* const earlier = thread.call->start > 0 ? last_launched(lane, thread.call->start - 1) : nullptr;
  // A launch that is only slow may see a short kernel end.
  const Ticks least = thread.blocks ? 0 : graph_.microseconds(kLongCall);
  if (earlier != nullptr && earlier->end > need.start + least)
    depend(need, {*thread.own_lane, earlier->end}, WaitKind::implicit_synchronisation);
  // On the legacy default stream it has also waited for the others.
  for (const Moment& other : lane.is_null_stream ? lane.seen : std::vector<Moment>()) {
    if (other.time > need.start && !lanes_[other.location].recent.empty())
      depend(need, other, WaitKind::implicit_synchronisation);
  }
  depend(need, {*thread.own_lane, work->end}, WaitKind::own_work);
}

void GpuEdges::infer_wait(Need& need, const Call& call) {
  if (!last_lane_ || last_work_.end <= need.ready || last_work_.launched >= call.start) return;
  const Moment last{*last_lane_, last_work_.end};
  const Ticks unexplained = last.time - need.ready;
  if (call.launches && !need.has_source && launch_count_ - last_work_.serial >= kDeepQueue &&
      call.kind != CallKind::copies) {
    need.start += graph_.microseconds(kShortCall);
    if (need.start < last.time) depend(need, last, WaitKind::launch_queue);
    return;
  }
  const bool synchronises =
      call.kind == CallKind::waits_for_stream || call.kind == CallKind::waits_for_device;
  const bool may_wait = synchronises || call.kind == CallKind::copies;
  // Any other call, such as an allocation, can only have waited for the GPU to become idle. A poll that
  // names no work may have found nothing.
  if (!may_wait && (running_ > 0 || call.kind == CallKind::polls_gpu)) return;
  const double least = need.has_source ? kWakeUp : may_wait ? kShortCall : kLongCall;
  if (unexplained > graph_.microseconds(least) &&
      elapsed(last.time, need.end) < std::max(unexplained, graph_.microseconds(kLongCall)))
    depend(need, last, synchronises ? WaitKind::gpu_synchronisation : WaitKind::implicit_synchronisation);
}

GpuEdges::Engine GpuEdges::engine_of(const events::Event& event) {
  const auto* const copy = std::get_if<events::TransferBegin>(&event.what);
  if (copy == nullptr)
    return event.attributes.find(events::kThreadsPerKernel) >= kFillingThreads ? kWholeGpu : kAnyEngine;
  if (copy->kind == events::CopyKind::host_to_device) return kToDevice;
  return copy->kind == events::CopyKind::device_to_host ? kToHost : kAnyEngine;
}

bool GpuEdges::start_work(uint32_t index, const events::Event& event) {
  Lane& lane = lanes_[index];
  lane.engine = engine_of(event);
  lane.is_copying = std::holds_alternative<events::TransferBegin>(event.what);
  Need need{index, lane.recent.empty() ? graph_.begin : lane.recent.back().end, event.time};
  const std::optional<Launch> launch = launches_.launch_of_work(event.attributes).second;
  const Work work = launch ? Work{launch->time, kRunning, launch->serial, launch->is_graph}
                           : Work{event.time, kRunning, launch_count_};
  if (launch) follow_launch(need, *launch, event);
  if (Launch* const kept = launch && launch->correlation != 0 ? launches_.find(launch->correlation) : nullptr)
    kept->work = {index, event.time, false};

  auto& events = lanes_[lane.stream].events;
  for (; !events.empty() && events.front().first <= work.launched; events.pop_front())
    depend_on_stream(need, events.front().second, WaitKind::stream_event);
  if (active_.size() != 1 || active_.front() != index) follow_other_lanes(need, work);
  if (const auto before = engines_.find({lane.context, lane.engine});
      before != engines_.end() && before->second.location != index)
    depend_once(need, before->second, WaitKind::busy_gpu);
  infer_rival(need);
  // Without its launch, work that follows a long gap is taken to have come from the main thread just then.
  if (!launch && event.time > need.ready + graph_.microseconds(kWakeUp))
    depend(need, {0, event.time}, WaitKind::launch);

  if (lane.recent.size() == kMaxRecent) lane.recent.pop_front();
  lane.recent.push_back(work);
  ++running_;
  activate(index);
  if (!lane.turn) return false;
  std::tie(lane.turn->idle_from, lane.turn->ready, lane.turn->start) =
      std::tie(need.start, need.ready, need.end);
  lane.turn->is_late = need.end > need.ready + graph_.microseconds(kLongCall);
  return lane.turn->is_late;
}

// A call that is still open may be waiting for this work, so the work must not wait for the call's end.
void GpuEdges::follow_launch(Need& need, const Launch& launch, const events::Event& event) {
  Thread& thread = threads_[launch.thread];
  const bool is_open = thread.call != nullptr && thread.call->start == launch.time;
  const Ticks issued = is_open ? thread.call->free_from : std::max(launch.time, launch.end);
  const Lane& lane = lanes_[need.location];
  if (lane.recent.empty() || lane.recent.back().launched != launch.time || issued > need.start)
    depend(need, {launch.thread, issued}, WaitKind::launch);
  if (!is_open) return;
  thread.own_lane = need.location;
  const bool is_pageable = event.attributes.find(events::kPageable) > 0U;
  thread.blocks = thread.call->kind == CallKind::copies ? lane.engine != kAnyEngine
                                                        : is_pageable && lane.engine == kToHost;
}

void GpuEdges::follow_other_lanes(Need& need, const Work& work) {
  Lane& lane = lanes_[need.location];
  const Ticks before = lane.recent.empty() ? 0 : lane.recent.back().launched;
  for (const uint32_t index : active_) {
    Lane& other = lanes_[index];
    const Work* const earlier = index != need.location && other.context == lane.context
                                    ? last_launched(other, work.launched)
                                    : nullptr;
    if (earlier == nullptr) continue;
    const bool has_ended = earlier->end != kRunning;
    if (other.stream == lane.stream ||
        (earlier->is_graph && (earlier->launched == work.launched || earlier->launched == before))) {
      if (has_ended) depend_once(need, {index, earlier->end}, WaitKind::stream_order);
    } else if (lane.is_null_stream != other.is_null_stream) {
      bool& is_non_blocking = (lane.is_null_stream ? other : lane).is_non_blocking;
      is_non_blocking |= !has_ended;
      if (!is_non_blocking) depend_once(need, {index, earlier->end}, WaitKind::default_stream);
    }
  }
}

// Work that starts late for no known reason has waited for what has just ended, or for the tail of its like.
void GpuEdges::infer_rival(Need& need) {
  const Ticks long_call = graph_.microseconds(kLongCall);
  if (need.end <= need.ready + long_call) return;
  if (last_lane_ && last_work_.end > need.ready && need.end <= last_work_.end + long_call)
    return depend(need, {*last_lane_, last_work_.end}, WaitKind::busy_gpu);
  const Lane& lane = lanes_[need.location];
  for (const uint32_t index : active_) {
    const Lane& other = lanes_[index];
    if (other.context == lane.context && other.recent.back().end == kRunning &&
        other.is_copying == lane.is_copying && other.engine != kAnyEngine &&
        (!lane.is_copying || other.engine == lane.engine))
      return depend(need, {index, need.end}, WaitKind::busy_gpu);
  }
}

void GpuEdges::end_work(uint32_t index, Ticks time) {
  Lane& lane = lanes_[index];
  lane.recent.back().end = time;
  if (lane.turn) lane.turn->end = time, shared_.add(*lane.turn);
  --running_;
  last_lane_ = index;
  last_work_ = lane.recent.back();
  if (lane.engine != kAnyEngine) engines_[{lane.context, lane.engine}] = {index, time};
}

void GpuEdges::activate(uint32_t lane) {
  if (!active_.empty() && active_.back() == lane) return;
  if (std::erase(active_, lane) == 0 && active_.size() == kMaxActive) {
    std::deque<Work>& recent = lanes_[active_.front()].recent;
    recent.erase(recent.begin(), recent.end() - 1);
    active_.erase(active_.begin());
  }
  active_.push_back(lane);
}

}  // namespace gpuprof::flows
