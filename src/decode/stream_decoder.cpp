#include "decode/stream_decoder.hpp"

#include <utility>

#include "decode/work_regions.hpp"

namespace gpuprof::decode {
namespace {

using events::CopyKind;
using events::GpuWork;
using events::TimeSpan;
using events::WorkKind;

// A GPU runs at most 128 kernels at once.
constexpr size_t kMaxRows = 128;

void write_rows(events::LocationSink& output, uint64_t time, const std::vector<MetricRow>& rows) {
  for (const MetricRow& row : rows) output.add({time, row.sample()});
}

}  // namespace

void StreamDecoder::Ending::write() const {
  write_rows(*output, event.time, rows.after);
  write_rows(*output, event.time, rows.levels);
  output->add(event);
}

TimeSpan StreamDecoder::place(const GpuWork& work, const LaunchCall& launch,
                              const events::KernelCounts& counts) {
  Stream& stream = streams_[stream_of(work)];
  const uint64_t start = process_.clock.nanoseconds(work.start);
  const uint64_t end = std::max(start + (work.end == work.start ? counts.nanoseconds : 0),
                                process_.clock.nanoseconds(work.end));
  tally_.work_without_launch += launch.correlation == 0 && work.has_launch() ? 1 : 0;
  // Work that was moved pushes what follows it along, or the move would look like an overlap.
  const uint64_t idle = events::elapsed(std::exchange(stream.last_true_end, end), start);
  const uint64_t move =
      std::max(events::elapsed(start, launch.time), events::elapsed(idle, stream.last_move));
  stream.last_move = move;
  tally_.moved_work += move > 0 ? 1 : 0;
  tally_.furthest_move = std::max(tally_.furthest_move, move);
  return {start + move, end + move};
}

void StreamDecoder::decode(const GpuWork& work, const LaunchCall& launch, const events::KernelCounts& counts,
                           TimeSpan span) {
  attributes_.clear();
  if (launch.correlation != 0)
    attributes_ = {events::kCorrelation(launch.correlation), events::kCallsite(launch.callsite)};
  if (launch.source_line != LaunchCall::kNoLine)
    attributes_.push_back(events::kSourceLine(launch.source_line));
  const size_t of_launch = attributes_.size();
  if (work.kind == WorkKind::copy) {
    begin_copy(take_row(work, span), work, launch, span);
  } else {
    const auto [region, is_new] = regions_.try_emplace(region_key(work) | uint64_t{launch.label} << 36U);
    if (is_new) region->second = define_region(work, launch.label);
    describe(work);
    enter(take_row(work, span), region->second, counts.is_graph ? events::MetricValues() : counts.counts,
          span);
  }
  attributes_.resize(of_launch);
  if (counts.is_graph)
    enter(take_row(work, span), process_.tables.regions.id_of(counted_graph_region()), counts.counts, span);
}

uint32_t StreamDecoder::define_region(const GpuWork& work, uint32_t label) {
  events::Region region = region_of_work(process_.info, work);
  if (label == 0 || !takes_label(region.mangled_name)) return process_.tables.regions.id_of(region);
  region.name = process_.tables.strings.copy_of(label);
  const uint32_t id = process_.tables.regions.id_of(region);
  process_.labelled_kernels.try_emplace(region.mangled_name, id);
  return id;
}

StreamDecoder::Row& StreamDecoder::take_row(const GpuWork& work, TimeSpan span) {
  std::deque<Row>& rows = streams_[stream_of(work)].rows;
  const auto free = std::ranges::find_if(rows, [&](const Row& row) { return row.free_from <= span.first; });
  const size_t index = std::min<size_t>(free - rows.begin(), kMaxRows - 1);
  if (index == rows.size()) {
    events::LocationLayout& location = process_.streams.lane_of(work, index);
    rows.push_back({location.id, process_.sink.open(location)});
  }
  rows[index].free_from = std::max(rows[index].free_from, span.last);
  return rows[index];
}

void StreamDecoder::close_streams() {
  for (const auto& [key, stream] : std::exchange(streams_, {})) {
    for (const Row& row : stream.rows) row.output->close();
  }
}

void StreamDecoder::describe(const GpuWork& work) {
  using namespace events;
  if (work.kind != WorkKind::kernel)
    return attributes_.push_back((work.kind == WorkKind::memset ? kBytes : kFaults)(work.bytes));
  attributes_.insert(
      attributes_.end(),
      {kBlocksPerGrid(work.grid.volume()), kThreadsPerBlock(work.block.volume()),
       kThreadsPerKernel(work.grid.volume() * work.block.volume()),
       kStaticSharedMemory(work.static_shared_bytes), kDynamicSharedMemory(work.dynamic_shared_bytes),
       kLocalMemory(work.bytes), kRegistersPerThread(work.registers)});
  // A one-dimensional shape is given by its size alone.
  for (const auto& [x, shape] : {std::pair(kGridX.id, work.grid), std::pair(kBlockX.id, work.block)}) {
    if (shape.y != 1 || shape.z != 1)
      attributes_.insert(attributes_.end(), {{x, shape.x}, {x + 1, shape.y}, {x + 2, shape.z}});
  }
}

void StreamDecoder::enter(Row& row, uint32_t region, const events::MetricValues& counts, TimeSpan span) {
  KernelRows rows = metrics_.rows_of(counts, row.totals);
  write_rows(*row.output, span.first, rows.before);
  row.output->add({span.first, events::Enter{region}, attributes_});
  schedule_({row.output.get(), {span.last, events::Leave{region}}, std::move(rows)});
}

void StreamDecoder::begin_copy(Row& row, const GpuWork& copy, const LaunchCall& launch, TimeSpan span) {
  if (!window_) window_ = process_.tables.windows.id_of({.is_of_copies = true, .key = process_.layout.rank});
  process_.streams.window_rank(row.location);
  const uint32_t remote = process_.streams.window_rank(other_side_of(copy, launch, row.location));
  const CopyKind kind =
      copy.copy_kind <= CopyKind::migration_between_devices ? copy.copy_kind : CopyKind::unknown;
  if (copy.is_pageable) attributes_.push_back(events::kPageable(1));
  row.output->add(
      {span.first, events::TransferBegin{*window_, remote, copy.bytes, ++copies_, kind}, attributes_});
  schedule_({row.output.get(), {span.last, events::TransferEnd{*window_, copies_}}});
}

events::LocationId StreamDecoder::other_side_of(const GpuWork& copy, const LaunchCall& launch,
                                                events::LocationId stream) {
  if (copy.copy_kind == CopyKind::peer_to_peer && process_.info.contexts.contains(copy.peer_context)) {
    const events::GpuContext& peer = process_.info.contexts.at(copy.peer_context);
    return process_.streams.lane_of(peer, peer.null_stream, 0).id;
  }
  if (copy.copy_kind == CopyKind::migration_between_devices || copy.copy_kind == CopyKind::device_to_device ||
      copy.copy_kind == CopyKind::peer_to_peer)
    return stream;
  return launch.correlation != 0 ? launch.thread : process_.layout.locations.front().id;
}

}  // namespace gpuprof::decode
