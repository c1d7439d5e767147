#include "analysis/flows/gpu_waits.hpp"

#include <utility>

#include "common/text.hpp"

namespace gpuprof::flows {

std::optional<std::string> stream_of_lane(const std::string& name) {
  constexpr std::string_view kInfix = " overlap ";
  const size_t at = name.rfind(kInfix);
  if (at == std::string::npos || !parse_unsigned(name.substr(at + kInfix.size()))) return {};
  return name.substr(0, at);
}

uint32_t GpuWaits::add_stream(const events::Location& location) {
  if (const std::optional<std::string> name = stream_of_lane(location.name)) {
    const auto first = streams_by_name_.find({location.group, *name});
    if (first != streams_by_name_.end()) return first->second;
  }
  const uint32_t index = stream_of(location.id);
  streams_[index].context = location.group;
  streams_[index].is_null_stream = location.is_null_stream;
  streams_by_name_[{location.group, location.name}] = index;
  contexts_.try_emplace(location.group);
  return index;
}

// A wait may name a stream that has not been added yet.
uint32_t GpuWaits::stream_of(events::LocationId id) {
  const auto [entry, is_new] = streams_by_id_.try_emplace(id, streams_.size());
  if (is_new) streams_.emplace_back();
  return entry->second;
}

// A wait that covers no more than an earlier one is never the first to cover anything.
void GpuWaits::remember(std::deque<Span>& waits, const Span& wait) {
  if (!waits.empty() && waits.back().correlation >= wait.correlation) return;
  if (waits.size() == kCapacity) waits.pop_front();
  waits.push_back(wait);
}

void GpuWaits::credit(const Work& work, const Span& wait) {
  Waited& waited = waited_[work.node];
  waited.time += elapsed(std::max(work.start, wait.start), std::min(work.end, wait.end));
  waited.notice_delay.include({1, static_cast<double>(elapsed(work.end, wait.end))});
}

// A backlog is put to `covers` as its last piece of work.
template <class Covers>
void GpuWaits::cover(Stream& stream, const Wait& wait, Covers covers) {
  const auto is_covered = [&](const Work& work) {
    return work.correlation <= wait.correlation && covers(work);
  };
  std::erase_if(stream.backlogs, [&](const auto& entry) {
    const auto& [node, backlog] = entry;
    if (!is_covered({backlog.last_correlation, backlog.last_end, backlog.last_end, node, backlog.is_graph}))
      return false;
    Waited& waited = waited_[node];
    waited.notice_delay.include(backlog.delay);
    waited.notice_delay.sum +=
        static_cast<double>(backlog.delay.calls) * static_cast<double>(elapsed(backlog.last_end, wait.end));
    if (wait.overlaps.contains(node)) waited.time += wait.overlaps.at(node);
    return true;
  });
  for (; !stream.unnoticed.empty() && is_covered(stream.unnoticed.front()); stream.unnoticed.pop_front())
    credit(stream.unnoticed.front(), wait.span());
}

template <class Covers>
void GpuWaits::cover(Context& context, const Wait& wait, Covers covers) {
  std::erase_if(context.streams, [&](uint32_t index) {
    Stream& stream = streams_[index];
    cover(stream, wait, covers);
    stream.is_listed = !stream.unnoticed.empty() || !stream.backlogs.empty();
    return !stream.is_listed;
  });
}

GpuWaits::Wait GpuWaits::close(uint32_t thread, uint64_t correlation, Ticks time) {
  auto open = open_.extract(thread);
  Wait wait = open ? std::move(open.mapped()) : Wait{.start = time};
  wait.correlation = correlation;
  wait.end = time;
  return wait;
}

void GpuWaits::end_wait(uint32_t thread, Ticks time, uint64_t correlation,
                        std::optional<events::LocationId> stream, const Launch* launch) {
  Wait wait = close(thread, correlation, time);
  if (stream) {
    wait_for_stream(streams_[stream_of(*stream)], wait);
  } else if (contexts_.size() == 1 && launch == nullptr) {
    wait_for_context(contexts_.begin()->first, wait);
  } else if (launch != nullptr) {
    wait_for_launch(std::move(wait), *launch);
  }
}

// An asynchronous copy from pageable memory blocks too, which shows in its ending before the call does.
void GpuWaits::end_copy_call(uint32_t thread, Ticks time, bool is_async, const Launch& launch) {
  Wait wait = close(thread, launch.correlation, time);
  wait.is_copy = true;
  if (!is_async || launch.work) wait_for_launch(std::move(wait), launch);
}

// The branches of a graph run on streams of the driver's choosing.
void GpuWaits::wait_for_stream(Stream& stream, const Wait& wait) {
  std::vector<uint64_t> graphs;
  const bool had_backlog = !stream.backlogs.empty();
  cover(stream, wait, [&](const Work& work) {
    if (work.is_graph && (graphs.empty() || graphs.back() < work.correlation))
      graphs.push_back(work.correlation);
    return true;
  });
  remember(stream.waits, wait.span());
  if (graphs.empty()) return;
  cover(contexts_[stream.context], wait, [&](const Work& work) {
    return work.is_graph && (had_backlog || std::ranges::binary_search(graphs, work.correlation));
  });
}

void GpuWaits::wait_for_context(events::GroupId id, const Wait& wait) {
  Context& context = contexts_[id];
  cover(context, wait, [](const Work& /*work*/) { return true; });
  remember(context.waits, wait.span());
}

void GpuWaits::wait_for_launch(Wait wait, const Launch& launch) {
  if (!launch.work) {
    if (unplaced_.size() == kCapacity) unplaced_.erase(unplaced_.begin());
    unplaced_.try_emplace(launch.correlation, std::move(wait));
    return;
  }
  Stream& stream = streams_[launch.work->stream];
  if (!wait.is_copy) return wait_for_context(stream.context, wait);
  if (launch.work->stays_on_gpu) return;
  // A small copy to the GPU may be queued and left. Then the call has seen only what was over when it ended.
  cover(stream, wait, [&](const Work& work) {
    return (work.correlation == wait.correlation ? work.start : work.end) <= wait.end;
  });
  if (!stream.is_null_stream) return;
  cover(contexts_[stream.context], wait,
        [&](const Work& work) { return work.end <= std::min(wait.end, launch.work->start); });
}

void GpuWaits::finish_work(uint32_t stream_index, const Work& work, const Launch* launch) {
  Stream& stream = streams_[stream_index];
  Context& context = contexts_[stream.context];
  if (stream.unnoticed.size() == kCapacity) sum_up_oldest(stream);
  insert_by_correlation(stream.unnoticed, work);
  if (!std::exchange(stream.is_listed, true)) context.streams.push_back(stream_index);
  if (auto unplaced = unplaced_.extract(work.correlation); unplaced && launch != nullptr)
    wait_for_launch(std::move(unplaced.mapped()), *launch);

  // Its wait is over already if the clocks differ a little, or if the work is reported late.
  const Span* first = nullptr;
  for (const std::deque<Span>* waits : {&stream.waits, &context.waits}) {
    if (waits->empty() || waits->back().correlation < work.correlation) continue;
    const Span& wait = *std::ranges::lower_bound(*waits, work.correlation, {}, &Span::correlation);
    if (first == nullptr || wait.end < first->end) first = &wait;
  }
  if (first != nullptr)
    cover(stream, {work.correlation, first->start, first->end}, [](const Work&) { return true; });
}

void GpuWaits::sum_up_oldest(Stream& stream) {
  const Work work = stream.unnoticed.front();
  stream.unnoticed.pop_front();
  Backlog& backlog = stream.backlogs[work.node];
  const Ticks step = elapsed(backlog.last_end, work.end);
  backlog.last_end += step;
  backlog.delay.include({1, static_cast<double>(backlog.delay.calls) * static_cast<double>(step) +
                                static_cast<double>(backlog.last_end - work.end)});
  backlog.last_correlation = std::max(backlog.last_correlation, work.correlation);
  backlog.is_graph = work.is_graph;
  for (auto& [thread, wait] : open_) {
    if (work.end > wait.start) wait.overlaps[work.node] += work.end - std::max(work.start, wait.start);
  }
}

}  // namespace gpuprof::flows
