#include "trace/merge/stream_converter.hpp"

#include "trace/conventions.hpp"
#include "trace/merge/work_regions.hpp"

namespace gpuprof::trace {
namespace {

using events::CopyKind;
using events::GpuWork;
using events::WorkKind;

// A GPU runs at most 128 kernels at once.
constexpr size_t kMaxLanes = 128;

void attach_launch(EventWriter& writer, const Launch& launch) {
  if (launch.correlation == 0) return;
  writer.attach(kCorrelation, launch.correlation);
  if (launch.source_line != Launch::kNoLine) {
    writer.attach(kSourceLine, OTF2_TYPE_SOURCE_CODE_LOCATION, {.sourceCodeLocationRef = launch.source_line});
  }
}

void write_geometry(EventWriter& writer, const GpuWork& kernel, uint64_t time) {
  const std::pair<Parameter, uint64_t> parameters[] = {
      {kBlocksPerGrid, kernel.grid.volume()},
      {kThreadsPerBlock, kernel.block.volume()},
      {kThreadsPerKernel, kernel.grid.volume() * kernel.block.volume()},
      {kStaticSharedMemory, kernel.static_shared_bytes},
      {kDynamicSharedMemory, kernel.dynamic_shared_bytes},
      {kLocalMemory, kernel.bytes},
      {kRegistersPerThread, kernel.registers}};
  for (const auto& [id, value] : parameters)
    writer.write(OTF2_EvtWriter_ParameterUnsignedInt, time, id, value);
  // A one-dimensional shape is given by its size alone.
  for (const auto& [first_id, shape] : {std::pair(kGridX, kernel.grid), std::pair(kBlockX, kernel.block)}) {
    if (shape.y == 1 && shape.z == 1) continue;
    OTF2_ParameterRef id = first_id;
    for (const uint64_t size : {shape.x, shape.y, shape.z})
      writer.write(OTF2_EvtWriter_ParameterUnsignedInt, time, id++, size);
  }
}

template <class Value>
void write_rows(EventWriter& writer, uint64_t time, const std::vector<MetricRow<Value>>& rows) {
  for (const MetricRow<Value>& row : rows) writer.write_metrics<Value>(time, row.metric, row.values);
}

void write_end(EventWriter& writer, uint64_t time, uint32_t region, const KernelRows& rows) {
  write_rows(writer, time, rows.after);
  write_rows(writer, time, rows.levels);
  writer.write(OTF2_EvtWriter_Leave, time, region);
}

}  // namespace

void StreamConverter::convert(const LaunchedWork& item, const events::MetricValues& counts) {
  const GpuWork& work = item.work;
  if (std::tuple(work.context, work.device, work.stream) != stream_) {
    close_lanes();
    stream_ = {work.context, work.device, work.stream};
    last_move_ = last_true_end_ = 0;
  }
  const uint64_t true_start = clock_.nanoseconds(work.start);
  const uint64_t true_end = std::max(true_start + (work.end == work.start ? item.counts.nanoseconds : 0),
                                     clock_.nanoseconds(work.end));
  tally_.without_launch +=
      item.launch.correlation == 0 && work.stream != events::kManagedMemoryStream ? 1 : 0;

  // Work that was moved pushes what follows it along, or the move would look like an overlap.
  const uint64_t idle = true_start - std::min(true_start, last_true_end_);
  const uint64_t move = std::max(item.launch.time - std::min(item.launch.time, true_start),
                                 last_move_ - std::min(last_move_, idle));
  last_move_ = move;
  last_true_end_ = true_end;
  tally_.moved += move > 0 ? 1 : 0;
  tally_.furthest_move = std::max(tally_.furthest_move, move);

  Lane& lane = free_lane(work, true_start + move);
  if (work.kind == WorkKind::copy) {
    write_copy(lane, item, true_start + move, true_end + move);
  } else {
    write_region(lane, item, item.counts.is_graph ? events::MetricValues() : counts,
                 {true_start + move, true_end + move});
  }
  if (item.counts.is_graph) write_graph(item, counts, {true_start + move, true_end + move});
}

StreamConverter::Lane& StreamConverter::free_lane(const GpuWork& work, uint64_t start) {
  for (Lane& lane : lanes_) {
    if (lane.writer.last_time() <= start) return lane;
  }
  if (lanes_.size() < kMaxLanes) {
    const size_t location = locations_.lane_of(work, lanes_.size());
    lanes_.push_back({location, archive_.open_location(layout_.locations[location].id)});
  }
  return lanes_.back();
}

void StreamConverter::close_lanes() {
  for (Lane& lane : lanes_) lane.writer.close(layout_.locations[lane.location]);
  lanes_.clear();
}

StreamConverter::Tally StreamConverter::finish() {
  close_lanes();
  // The far side of a peer copy may have no work of its own, and every location needs its file.
  for (LocationLayout& location : layout_.locations) {
    if (location.kind == events::LocationKind::stream && location.times.empty())
      archive_.open_location(location.id).close(location);
  }
  return tally_;
}

void StreamConverter::write_graph(const LaunchedWork& item, const events::MetricValues& counts,
                                  TimeSpan span) {
  Lane& lane = free_lane(item.work, span.first);
  const KernelRows rows = metrics_.rows_of(counts, lane.totals);
  const uint32_t region = tables_.regions.id_of(counted_graph_region());
  write_rows(lane.writer, span.first, rows.before);
  attach_launch(lane.writer, item.launch);
  lane.writer.write(OTF2_EvtWriter_Enter, span.first, region);
  if (item.launch.correlation != 0)
    lane.writer.write(OTF2_EvtWriter_ParameterUnsignedInt, span.first, kCallsiteId, item.launch.callsite);
  write_end(lane.writer, span.last, region, rows);
}

void StreamConverter::write_region(Lane& lane, const LaunchedWork& item, const events::MetricValues& counts,
                                   TimeSpan span) {
  EventWriter& writer = lane.writer;
  const uint64_t start = span.first;
  const uint32_t region = region_of(item.work);
  const KernelRows rows = metrics_.rows_of(counts, lane.totals);
  write_rows(writer, start, rows.before);
  attach_launch(writer, item.launch);
  writer.write(OTF2_EvtWriter_Enter, start, region);
  if (item.launch.correlation != 0)
    writer.write(OTF2_EvtWriter_ParameterUnsignedInt, start, kCallsiteId, item.launch.callsite);
  if (item.work.kind == WorkKind::kernel) {
    write_geometry(writer, item.work, start);
  } else {
    writer.write(OTF2_EvtWriter_ParameterUnsignedInt, start,
                 item.work.kind == WorkKind::memset ? kBytes : kFaults, item.work.bytes);
  }
  write_end(writer, span.last, region, rows);
}

void StreamConverter::write_copy(Lane& lane, const LaunchedWork& item, uint64_t start, uint64_t end) {
  const events::LocationId stream = layout_.locations[lane.location].id;
  locations_.window_rank(stream);
  const uint32_t remote = locations_.window_rank(other_side_of_copy(item, stream));
  const CopyKind kind = known_copy_kind(item.work);
  const bool sends = kind == CopyKind::device_to_host || kind == CopyKind::peer_to_peer ||
                     kind == CopyKind::migration_to_host;

  EventWriter& writer = lane.writer;
  attach_launch(writer, item.launch);
  if (item.launch.correlation != 0) writer.attach(kCallsite, item.launch.callsite);
  writer.attach(kCopyKind, OTF2_TYPE_STRING,
                {.stringRef = tables_.strings.id_of(std::string(name_of(kind)))});
  if (item.work.is_pageable) writer.attach(kPageable, 1);
  const uint64_t matching_id = ++copies_;
  writer.write(sends ? OTF2_EvtWriter_RmaPut : OTF2_EvtWriter_RmaGet, start, ProcessLayout::kWindow, remote,
               item.work.bytes, matching_id);
  writer.write(OTF2_EvtWriter_RmaOpCompleteBlocking, end, ProcessLayout::kWindow, matching_id);
}

events::LocationId StreamConverter::other_side_of_copy(const LaunchedWork& item, events::LocationId stream) {
  const GpuWork& copy = item.work;
  if (copy.copy_kind == CopyKind::peer_to_peer && facts_.contexts.contains(copy.peer_context)) {
    const events::GpuContext& peer = facts_.contexts.at(copy.peer_context);
    const size_t location = locations_.lane_of(peer, peer.null_stream, 0);
    return layout_.locations[location].id;
  }
  if (copy.copy_kind == CopyKind::migration_between_devices || copy.copy_kind == CopyKind::device_to_device ||
      copy.copy_kind == CopyKind::peer_to_peer)
    return stream;
  return item.launch.correlation != 0 ? item.launch.thread : layout_.locations.front().id;
}

uint32_t StreamConverter::region_of(const GpuWork& work) {
  const auto [entry, is_new] = regions_.try_emplace(region_key(work));
  if (is_new) entry->second = tables_.regions.id_of(region_of_work(facts_, work));
  return entry->second;
}

}  // namespace gpuprof::trace
