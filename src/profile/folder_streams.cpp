// The Folder's GPU work.

#include <utility>

#include "common/overloaded.hpp"
#include "profile/folder.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

// A trace with a gap may never finish a copy.
constexpr size_t kMaxOpenCopies = 1024;

Role role_of_work(const Region& region) {
  if (region.kind == RegionKind::artificial) return Role::other;
  const bool computes = region.kind != RegionKind::copy && region.kind != RegionKind::memset &&
                        !is_communication_kernel(region);
  return computes ? Role::computes : Role::moves_data;
}

void describe(Measures& measures, const Parameter& parameter) {
  if (parameter.kind == ParameterKind::blocks) measures.blocks.include(parameter.value);
  if (parameter.kind == ParameterKind::threads_per_block) measures.threads_per_block.include(parameter.value);
  if (parameter.kind == ParameterKind::registers) measures.registers.include(parameter.value);
  if (parameter.kind == ParameterKind::static_shared) measures.static_shared_bytes.include(parameter.value);
  if (parameter.kind == ParameterKind::dynamic_shared) measures.dynamic_shared_bytes.include(parameter.value);
  if (parameter.kind == ParameterKind::bytes) measures.bytes += parameter.value;
}

}  // namespace

void Folder::add_to_stream(LocationIndex index, const Event& event) {
  Track& track = tracks_[index];
  const Ticks time = event.time;
  track.last_time = time;
  std::visit(
      Overloaded{[&](const Enter& what) {
                   late_work_ += time < last_time_ ? 1 : 0;
                   starting_ = {index, time, what};
                 },
                 [&](const Parameter& what) {
                   if (starting_.index == kNone) {
                     if (!track.running.empty())
                       describe(nodes_[track.running.back().visit.node].measures, what);
                   } else if (what.kind == ParameterKind::callsite) {
                     starting_.enter.link.callsite = what.value;
                     start_region();
                   } else {
                     describe(starting_.described, what);
                   }
                 },
                 [&](const Leave& what) { leave_region(track, time, what.region); },
                 [&](const TransferBegin& what) { start_copy(index, time, what); },
                 [&](const TransferEnd& what) {
                   if (auto open = track.copies.extract({what.window, what.matching_id})) {
                     nodes_[open.mapped().visit.node].measures.bytes += open.mapped().bytes;
                     finish_work(track, time, open.mapped());
                   }
                 },
                 [&](const MetricSample& what) { sample(track, time, what); }, [](const auto& /*other*/) {}},
      event.what);
}

void Folder::start_region() {
  const LocationIndex index = std::exchange(starting_.index, kNone);
  Work work = start_work(index, starting_.time, region_of(starting_.enter.region), starting_.enter.link);
  work.region = starting_.enter.region;
  nodes_[work.visit.node].measures.include(starting_.described);
  tracks_[index].running.push_back(work);
}

void Folder::leave_region(Track& track, Ticks time, RegionId id) {
  size_t depth = track.running.size();
  while (depth > 0 && track.running[depth - 1].region != id) --depth;
  while (depth > 0 && track.running.size() >= depth) {
    const Work work = track.running.back();
    track.running.pop_back();
    finish_work(track, time, work);
    if (!track.running.empty()) track.running.back().in_children += elapsed(work.visit.start, time);
  }
}

void Folder::start_copy(LocationIndex index, Ticks time, const TransferBegin& copy) {
  late_work_ += time < last_time_ ? 1 : 0;
  const auto [region, is_new] = copy_regions_.try_emplace(copy.kind);
  if (is_new) {
    const std::string name = "copy " + std::string(name_of(copy.kind));
    region->second = table_.region({name, name, RegionKind::copy});
  }
  Work work = start_work(index, time, region->second, copy.link);
  work.bytes = copy.bytes;
  if (copy.is_pageable) nodes_[work.visit.node].measures.pageable_bytes += copy.bytes;
  work.stays_on_gpu = copy.kind == CopyKind::device_to_device || copy.kind == CopyKind::peer_to_peer;

  Track& track = tracks_[index];
  auto unfinished = track.copies.find({copy.window, copy.matching_id});
  if (track.copies.size() == kMaxOpenCopies && unfinished == track.copies.end())
    unfinished = track.copies.begin();
  if (unfinished != track.copies.end()) {
    gpu_of(track).finish_work(time, Role::moves_data);
    track.copies.erase(unfinished);
  }
  track.copies.emplace(std::pair(copy.window, copy.matching_id), work);
}

Folder::Work Folder::start_work(LocationIndex index, Ticks time, uint32_t region, const Link& link) {
  Work work{.visit = {gpu_node(index, region, link), time}};
  const Role role = nodes_[work.visit.node].role;
  if (role == Role::other) return work;

  std::optional<Launch> launch;
  if (link.correlation) {
    work.visit.correlation = launches_.unwrapped(*link.correlation);
    if (const Launch* found = launches_.find(work.visit.correlation)) launch = *found;
  } else if (link.callsite) {
    launch = launches_.take_anonymous(*link.callsite);
  }
  if (launch) work.launch_delay = {1, static_cast<double>(elapsed(launch->time, time))};

  GpuTimeline& gpu = gpu_of(tracks_[index]);
  if (gpu.is_idle()) end_gap(gpu, time, launch ? launch->thread : main_thread_);
  work.reading = gpu.start_work(time, role);
  return work;
}

void Folder::finish_work(Track& track, Ticks time, const Work& work) {
  Node& node = nodes_[work.visit.node];
  Measures& measures = node.measures;
  const Ticks duration = elapsed(work.visit.start, time);
  ++measures.calls;
  measures.inclusive += duration;
  measures.exclusive += elapsed(work.in_children, duration);
  measures.duration.include(duration);
  measures.launch_delay.include(work.launch_delay);
  if (node.role == Role::other) return;

  const GpuTimeline::Reading reading = gpu_of(track).finish_work(time, node.role);
  if (const auto meter = meters_.find(track.gpu); meter != meters_.end() && node.role == Role::computes)
    meter->second.ran(work.visit.node, true, work.visit.start, time);
  measures.serialised += reading.serialised - work.reading.serialised;
  if (node.role == Role::moves_data) measures.overlapped += reading.computing - work.reading.computing;

  if (work.visit.correlation == 0) return;
  Launch* launch = launches_.find(work.visit.correlation);
  if (launch != nullptr && launch->stream == kNone) {
    launch->stream = track.stream;
    launch->work_start = work.visit.start;
    launch->stays_on_gpu = work.stays_on_gpu;
  }
  const bool is_graph = launch != nullptr && launch->is_graph;
  waits_.finish_work(track.stream,
                     {work.visit.correlation, work.visit.start, time, work.visit.node, is_graph}, launch,
                     nodes_);
}

// A copy that never finished has no length, and is not counted.
void Folder::end_stream(Track& track) {
  while (!track.running.empty()) leave_region(track, track.last_time, track.running.front().region);
  for (; !track.copies.empty(); track.copies.erase(track.copies.begin()))
    gpu_of(track).finish_work(track.last_time, Role::moves_data);
}

NodeId Folder::gpu_node(LocationIndex index, uint32_t region, const Link& link) {
  const PathId parent = launches_.path_of(link.callsite);
  const auto [entry, is_new] =
      gpu_nodes_.try_emplace({index, parent, region, link.source_line.value_or(kNone)}, nodes_.size());
  if (is_new) {
    const auto& lines = definitions_->source_lines;
    const bool has_line = link.source_line && lines.contains(*link.source_line);
    nodes_.push_back(
        {.location = index,
         .path = table_.path({parent, region, true, has_line ? lines.at(*link.source_line) : SourceLine{}}),
         .role = role_of_work(table_.profile().regions[region])});
  }
  return entry->second;
}

// Contexts that share a GPU share its timeline. A GPU has been idle until its first work.
GpuTimeline& Folder::gpu_of(Track& track) {
  if (track.gpu != kNone) return gpus_[track.gpu];
  std::string name = "GPU";
  if (const auto context = definitions_->groups.find(track.context); context != definitions_->groups.end())
    name = context->second.node.empty() ? context->second.name : context->second.node;
  track.gpu =
      std::ranges::find(gpus_, name, [](const GpuTimeline& gpu) { return gpu.use().name; }) - gpus_.begin();
  if (track.gpu < gpus_.size()) return gpus_[track.gpu];
  GpuTimeline& gpu = gpus_.emplace_back(name, first_time_, is_serialised_);
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const Node& node = nodes_[id];
    if (!tracks_[node.location].is_stream()) gpu.suspect(node.location, id, node.measures.exclusive);
  }
  return gpu;
}

void Folder::end_gap(GpuTimeline& gpu, Ticks time, LocationIndex thread) {
  if (thread == kNone) thread = 0;
  const Track& track = tracks_[thread];
  if (!track.stack.empty()) gpu.host_ran(thread, track.stack.back().node, track.last_time, time);
  gpu.end_gap(time, thread, track.root, nodes_);
}

}  // namespace gpuprof::profile
