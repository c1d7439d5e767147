#include "profile/gpu_builder.hpp"

#include <bit>

#include "common/overloaded.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

// A trace with a gap may never finish a copy.
constexpr size_t kMaxOpenCopies = 1024;

// Of one path. A kernel whose grid follows its data may have a new one in each launch.
constexpr size_t kMaxGeometries = 1024;

bool may_wait(Role role) { return role == Role::waits || role == Role::copies || role == Role::copies_async; }

}  // namespace

void GpuBuilder::add_location(const Location& location) {
  streams_.push_back({location.kind == LocationKind::stream ? waits_.add_stream(location) : kNone});
}

void GpuBuilder::call_entered(LocationIndex thread, Visit& visit, Attributes attributes) {
  const Node& node = draft_.nodes[visit.node];
  if (may_wait(node.role)) waits_.begin_call(thread, visit.start);
  if (const auto callsite = attributes.find(kCallsite)) paths_of_callsites_.try_emplace(*callsite, node.path);
  visit.correlation = launches_.add({.time = visit.start,
                                     .thread = thread,
                                     .is_graph = node.role == Role::launches_graph,
                                     .path = node.path},
                                    attributes);
}

void GpuBuilder::call_left(LocationIndex thread, const Visit& visit, Ticks time, Attributes attributes) {
  const Role role = draft_.nodes[visit.node].role;
  if (role == Role::annotates) {
    for (auto& [gpu, meter] : meters_) meter.ran(visit.node, false, visit.start, time);
  }
  if (!may_wait(role)) return;
  if (const auto awaited = attributes.find(kWaitedFor); role == Role::waits && awaited) {
    const uint64_t correlation = launches_.unwrapped(*awaited);
    waits_.end_wait(thread, time, correlation, attributes.find(kStream), launches_.find(correlation));
  } else if (const flows::Launch* launch =
                 visit.correlation != 0 ? launches_.find(visit.correlation) : nullptr) {
    waits_.end_copy_call(thread, time, role == Role::copies_async, *launch);
  } else {
    waits_.end_call(thread);
  }
}

void GpuBuilder::add(LocationIndex stream, const Event& event) {
  std::visit(Overloaded{[&](const Enter& what) { enter_region(stream, event, what.region); },
                        [&](const Leave& what) { leave_region(stream, event.time, what.region); },
                        [&](const TransferBegin& what) { start_copy(stream, event, what); },
                        [&](const TransferEnd& what) {
                          if (auto open = streams_[stream].copies.extract({what.window, what.matching_id})) {
                            draft_.nodes[open.mapped().visit.node].measures.bytes += open.mapped().bytes;
                            finish_work(stream, event.time, open.mapped());
                          }
                        },
                        [](const auto& /*other*/) {}},
             event.what);
}

void GpuBuilder::enter_region(LocationIndex index, const Event& event, RegionId id) {
  const uint32_t region = draft_.region_of(id);
  Work& work = streams_[index].running.emplace_back(start_work(index, event, region));
  work.region = id;
  Measures& measures = draft_.nodes[work.visit.node].measures;
  Geometry& geometry = work.geometry;
  for (const auto& [attribute, value] : event.attributes) {
    if (attribute == kBlocksPerGrid.id) measures.blocks.include(geometry.blocks = value);
    if (attribute == kThreadsPerBlock.id)
      measures.threads_per_block.include(geometry.threads_per_block = value);
    if (attribute == kRegistersPerThread.id) measures.registers.include(geometry.registers = value);
    if (attribute == kStaticSharedMemory.id)
      measures.static_shared_bytes.include(value), geometry.shared_bytes += value;
    if (attribute == kDynamicSharedMemory.id)
      measures.dynamic_shared_bytes.include(value), geometry.shared_bytes += value;
    if (attribute == kBytes.id) measures.bytes += value;
  }
  if (geometry.blocks > 0 && work.predecessor != 0) measures.predecessor.include({work.predecessor, 1});
  if (geometry.blocks == 0 || work.is_in_graph) return;
  if (region >= kernel_launches_.size()) kernel_launches_.resize(region + 1);
  work.number = ++kernel_launches_[region];
}

LaunchGroup* GpuBuilder::group_of(const Work& work) {
  return work.geometry.blocks > 0
             ? draft_.nodes[work.visit.node].measures.group_of(work.geometry, kMaxGeometries)
             : nullptr;
}

void GpuBuilder::leave_region(LocationIndex index, Ticks time, RegionId id) {
  std::vector<Work>& running = streams_[index].running;
  size_t depth = running.size();
  while (depth > 0 && running[depth - 1].region != id) --depth;
  while (depth > 0 && running.size() >= depth) {
    const Work work = running.back();
    running.pop_back();
    finish_work(index, time, work);
    if (!running.empty()) running.back().in_children += elapsed(work.visit.start, time);
  }
}

void GpuBuilder::start_copy(LocationIndex index, const Event& event, const TransferBegin& copy) {
  const auto [region, is_new] = copy_regions_.try_emplace(copy.kind);
  if (is_new) {
    const std::string name = "copy " + std::string(name_of(copy.kind));
    region->second = draft_.table.region({name, name, RegionKind::copy});
  }
  Work work = start_work(index, event, region->second);
  work.bytes = copy.bytes;
  if (event.attributes.find(kPageable) > 0U)
    draft_.nodes[work.visit.node].measures.pageable_bytes += copy.bytes;
  work.stays_on_gpu = copy.kind == CopyKind::device_to_device || copy.kind == CopyKind::peer_to_peer;

  auto& copies = streams_[index].copies;
  auto unfinished = copies.find({copy.window, copy.matching_id});
  if (copies.size() == kMaxOpenCopies && unfinished == copies.end()) unfinished = copies.begin();
  if (unfinished != copies.end()) {
    gpu_of(index).finish_work(event.time, Role::moves_data);
    copies.erase(unfinished);
  }
  copies.emplace(std::pair(copy.window, copy.matching_id), work);
}

GpuBuilder::Work GpuBuilder::start_work(LocationIndex index, const Event& event, uint32_t region) {
  const Ticks time = event.time;
  late_work_ += time < draft_.last_time ? 1 : 0;
  const std::optional<uint64_t> callsite = event.attributes.find(kCallsite);
  const auto path = callsite ? paths_of_callsites_.find(*callsite) : paths_of_callsites_.end();
  // A worker's call site says nothing of the path that forked it.
  const std::optional<uint64_t> given = event.attributes.find(kCorrelation);
  const flows::Launch* const call = given ? launches_.find(launches_.unwrapped(*given)) : nullptr;
  const PathId launcher = call != nullptr                     ? call->path
                          : path != paths_of_callsites_.end() ? path->second
                                                              : kRoot;
  Work work{.visit = {draft_.gpu_node(index, launcher, region, event.attributes.find(kSourceLine)), time}};
  streams_[index].last_started = work.visit.node;
  const Role role = draft_.nodes[work.visit.node].role;
  if (role == Role::other) return work;

  if (region >= hashes_of_names_.size()) hashes_of_names_.resize(region + 1);
  uint32_t& hash = hashes_of_names_[region];
  if (hash == 0) hash = Predecessor::hash_for(draft_.table.profile().regions[region].name);
  work.predecessor = std::exchange(streams_[index].last_work, hash);
  const auto [correlation, launch] = launches_.launch_of_work(event.attributes);
  work.visit.correlation = correlation;
  work.is_in_graph = launch && launch->is_graph;
  if (launch) work.launch_delay = {1, static_cast<double>(elapsed(launch->time, time))};
  GpuTimeline& gpu = gpu_of(index);
  if (gpu.is_idle()) end_gap(gpu, time, launch ? launch->thread : draft_.main_thread);
  work.reading = gpu.start_work(time, role);
  return work;
}

void GpuBuilder::finish_work(LocationIndex index, Ticks time, const Work& work) {
  Node& node = draft_.nodes[work.visit.node];
  Measures& measures = node.measures;
  const Ticks duration = elapsed(work.visit.start, time);
  ++measures.calls;
  measures.inclusive += duration;
  measures.exclusive += elapsed(work.in_children, duration);
  measures.duration.include(duration);
  measures.launch_delay.include(work.launch_delay);
  if (LaunchGroup* group = group_of(work)) {
    group->ticks += duration;
    // Launches 1, 2, 3, 4, 6, 8, 12 and so on.
    const uint64_t calls = ++group->calls;
    if (calls >> std::countr_zero(calls) <= 3 && work.number > 0)
      group->samples.push_back({work.number, duration});
  }
  if (node.role == Role::other) return;

  const GpuTimeline::Reading reading = gpu_of(index).finish_work(time, node.role);
  if (const auto meter = meters_.find(streams_[index].gpu);
      meter != meters_.end() && node.role == Role::computes)
    meter->second.ran(work.visit.node, true, work.visit.start, time);
  measures.serialised += reading.serialised - work.reading.serialised;
  if (node.role == Role::moves_data) measures.overlapped += reading.computing - work.reading.computing;

  if (work.visit.correlation == 0) return;
  flows::Launch* launch = launches_.find(work.visit.correlation);
  if (launch != nullptr && !launch->work)
    launch->work = {streams_[index].stream, work.visit.start, work.stays_on_gpu};
  waits_.finish_work(streams_[index].stream,
                     {work.visit.correlation, work.visit.start, time, work.visit.node,
                      launch != nullptr && launch->is_graph},
                     launch);
}

// A copy that never finished has no length, and is not counted.
void GpuBuilder::end_stream(LocationIndex index) {
  Stream& stream = streams_[index];
  const Ticks time = draft_.locations[index].last_time;
  while (!stream.running.empty()) leave_region(index, time, stream.running.front().region);
  for (; !stream.copies.empty(); stream.copies.erase(stream.copies.begin()))
    gpu_of(index).finish_work(time, Role::moves_data);
}

// Contexts that share a GPU share its timeline. A GPU has been idle until its first work.
GpuTimeline& GpuBuilder::gpu_of(LocationIndex index) {
  uint32_t& number = streams_[index].gpu;
  if (number != kNone) return gpus_[number];
  std::string name = "GPU";
  const auto& groups = draft_.definitions.groups;
  if (const auto context = groups.find(draft_.locations[index].group); context != groups.end())
    name = context->second.node.empty() ? context->second.name : context->second.node;
  number =
      std::ranges::find(gpus_, name, [](const GpuTimeline& gpu) { return gpu.use().name; }) - gpus_.begin();
  if (number < gpus_.size()) return gpus_[number];
  GpuTimeline& gpu = gpus_.emplace_back(name, draft_.first_time, is_serialised_);
  for (NodeId id = 0; id < draft_.nodes.size(); ++id) {
    const Node& node = draft_.nodes[id];
    if (!draft_.locations[node.location].is_stream()) gpu.suspect(node.location, id, node.measures.exclusive);
  }
  return gpu;
}

void GpuBuilder::end_gap(GpuTimeline& gpu, Ticks time, LocationIndex thread) {
  if (thread == kNone) thread = 0;
  const Draft::Location& host = draft_.locations[thread];
  if (!host.stack.empty()) {
    const Visit& visit = host.stack.back();
    gpu.host_ran(thread, visit.part != kNone ? visit.part : visit.node, host.last_time, time);
  }
  gpu.end_gap(time, thread, host.root, draft_.nodes);
}

void GpuBuilder::set_serialised(Ticks time, bool is_serialised) {
  is_serialised_ = is_serialised;
  for (GpuTimeline& gpu : gpus_) gpu.set_serialised(time, is_serialised);
}

void GpuBuilder::read_energy(LocationIndex sensor, Ticks time, double joules) {
  gpu_of(sensor);
  EnergyMeter& meter = meters_[streams_[sensor].gpu];
  for (LocationIndex index = 0; index < streams_.size(); ++index) {
    for (const Visit& visit : draft_.locations[index].stack) {
      if (draft_.nodes[visit.node].role == Role::annotates) meter.ran(visit.node, false, visit.start, time);
    }
    for (const Work& work : streams_[index].running) {
      if (streams_[index].gpu == streams_[sensor].gpu && draft_.nodes[work.visit.node].role == Role::computes)
        meter.ran(work.visit.node, true, work.visit.start, time);
    }
  }
  meter.read(time, joules, draft_.nodes);
}

void GpuBuilder::finish(Process& process) {
  for (GpuTimeline& gpu : gpus_) {
    end_gap(gpu, draft_.last_time, draft_.main_thread);
    process.gpus.push_back(gpu.use());
  }
  for (const auto& [node, waited] : waits_.waited()) {
    draft_.nodes[node].measures.host_waited = waited.time;
    draft_.nodes[node].measures.notice_delay = waited.notice_delay;
  }
  if (late_work_ == 0) return;
  draft_.table.profile().notes.push_back(
      "kernels and copies that were reported late, so that waits, idle time and overlap are approximate: " +
      std::to_string(late_work_));
}

}  // namespace gpuprof::profile
