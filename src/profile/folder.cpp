// The Folder's threads, and its result.

#include "profile/folder.hpp"

#include <utility>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

uint64_t pair_of(uint32_t high, uint32_t low) { return uint64_t{high} << 32U | low; }

// cudaStreamWaitEvent also says what it waits for, but there it is a stream that waits.
Role role_of_call(const Region& region) {
  if (region.name == kPauseRegion) return Role::pauses;
  if (region.kind == RegionKind::annotation) return Role::annotates;
  if (region.kind != RegionKind::api_call) return Role::other;
  if (contains(region.name, "Synchronize")) return Role::waits;
  if (contains(region.name, "GraphLaunch")) return Role::launches_graph;
  if (!contains(region.name, "Memcpy")) return Role::other;
  return contains(region.name, "Async") ? Role::copies_async : Role::copies;
}

bool may_wait(Role role) { return role == Role::waits || role == Role::copies || role == Role::copies_async; }

}  // namespace

LocationIndex Folder::add_location(const Location& location) {
  const LocationIndex index = tracks_.size();
  if (!group_) group_ = definitions_->process_of(location);
  Track& track = tracks_.emplace_back(Track{.result = {.name = location.name, .kind = location.kind}});
  track.root = nodes_.size();
  nodes_.push_back({.location = index});
  track.context = location.group;
  if (track.is_stream()) {
    track.stream = waits_.add_stream(location);
  } else if (location.kind == LocationKind::thread && main_thread_ == kNone) {
    main_thread_ = index;
  }
  return index;
}

void Folder::add(LocationIndex index, const Event& event) {
  if (starting_.index != kNone &&
      (starting_.index != index || !std::holds_alternative<Parameter>(event.what)))
    start_region();
  Track& track = tracks_[index];
  ++track.result.events;
  first_time_ = std::min(first_time_, event.time);
  if (track.is_stream()) {
    add_to_stream(index, event);
  } else {
    add_to_thread(index, event);
  }
  last_time_ = std::max(last_time_, event.time);
}

void Folder::add_to_thread(LocationIndex index, const Event& event) {
  pass_time(index, event.time);
  Track& track = tracks_[index];
  const Ticks time = track.last_time;
  std::visit(
      Overloaded{[&](const Enter& what) { enter(index, time, what); },
                 [&](const Leave& what) { leave(index, time, what); },
                 [&](const Parameter& what) {
                   if (what.kind == ParameterKind::callsite) name_callsite(index, what.value);
                 },
                 [&](const MetricSample& what) { sample(track, time, what); },
                 [&](const Message& what) { send(track, what); },
                 [&](const Collective& what) {
                   if (!track.stack.empty())
                     nodes_[track.stack.back().node].measures.bytes += what.bytes_sent;
                 },
                 [&](const ProgramBegin& what) { process_.pid = what.pid; }, [](const auto& /*other*/) {}},
      event.what);
}

void Folder::pass_time(LocationIndex index, Ticks time) {
  Track& track = tracks_[index];
  if (time <= track.last_time) return;
  if (!track.stack.empty()) {
    const NodeId node = track.stack.back().node;
    nodes_[node].measures.exclusive += time - track.last_time;
    for (GpuTimeline& gpu : gpus_) gpu.host_ran(index, node, track.last_time, time);
  }
  track.last_time = time;
}

void Folder::enter(LocationIndex index, Ticks time, const Enter& enter) {
  Track& track = tracks_[index];
  const NodeId node = child(track.stack.empty() ? track.root : track.stack.back().node, enter.region);
  Visit& visit = track.stack.emplace_back(Visit{node, time});
  const Role role = nodes_[node].role;
  if (may_wait(role)) waits_.begin_call(index, time);
  if (enter.link.correlation) {
    visit.correlation = launches_.unwrapped(*enter.link.correlation);
    launches_.add({visit.correlation, time, index, role == Role::launches_graph});
  }
  if (enter.link.callsite) name_callsite(index, *enter.link.callsite);
}

// A trace with a gap may leave a region that it never entered, or not leave an inner one.
void Folder::leave(LocationIndex index, Ticks time, const Leave& leave) {
  const std::vector<Visit>& stack = tracks_[index].stack;
  size_t depth = stack.size();
  while (depth > 0 && nodes_[stack[depth - 1].node].region != leave.region) --depth;
  if (depth == 0) return;
  while (stack.size() > depth) pop(index, time, {});
  pop(index, time, leave.awaited);
}

void Folder::pop(LocationIndex index, Ticks time, const std::optional<Awaited>& awaited) {
  const Visit visit = tracks_[index].stack.back();
  tracks_[index].stack.pop_back();
  Node& node = nodes_[visit.node];
  ++node.measures.calls;
  node.measures.inclusive += time - visit.start;
  node.measures.duration.include(time - visit.start);
  if (node.role == Role::annotates) {
    for (auto& [gpu, meter] : meters_) meter.ran(visit.node, false, visit.start, time);
  }
  if (!may_wait(node.role)) return;
  if (node.role == Role::waits && awaited) {
    const uint64_t correlation = launches_.unwrapped(awaited->correlation);
    waits_.end_wait(index, time, {correlation, awaited->stream}, launches_.find(correlation), nodes_);
  } else if (const Launch* launch = visit.correlation != 0 ? launches_.find(visit.correlation) : nullptr) {
    waits_.end_copy_call(index, time, node.role == Role::copies_async, *launch, nodes_);
  } else {
    waits_.end_call(index);
  }
}

void Folder::name_callsite(LocationIndex index, uint64_t callsite) {
  if (tracks_[index].stack.empty()) return;
  const Visit& visit = tracks_[index].stack.back();
  launches_.add_callsite(callsite, nodes_[visit.node].path);
  if (visit.correlation == 0) launches_.add_anonymous(callsite, {.time = visit.start, .thread = index});
}

void Folder::send(Track& track, const Message& message) {
  if (!message.is_send) return;
  if (!track.stack.empty()) nodes_[track.stack.back().node].measures.bytes += message.bytes;
  const auto group = definitions_->groups.find(*group_);
  const uint32_t own = group != definitions_->groups.end() ? group->second.rank.value_or(0) : 0;
  if (const auto receiver = peers_.world_rank(*definitions_, own, message.communicator, message.peer_rank)) {
    Traffic& traffic = sent_.try_emplace(*receiver, Traffic{*receiver}).first->second;
    ++traffic.messages;
    traffic.bytes += message.bytes;
  }
}

NodeId Folder::child(NodeId parent, RegionId id) {
  if (const NodeId last = nodes_[parent].last_child; last != kNone && nodes_[last].region == id) return last;
  const auto [entry, is_new] = children_.try_emplace(pair_of(parent, id), nodes_.size());
  if (is_new) {
    const uint32_t region = region_of(id);
    nodes_.push_back({.location = nodes_[parent].location,
                      .path = table_.path({nodes_[parent].path, region}),
                      .parent = parent,
                      .region = id,
                      .role = role_of_call(table_.profile().regions[region])});
  }
  return nodes_[parent].last_child = entry->second;
}

uint32_t Folder::region_of(RegionId id) {
  const auto [entry, is_new] = regions_.try_emplace(id);
  if (is_new) {
    const Region* region = definitions_->find_region(id);
    entry->second =
        table_.region(region != nullptr ? *region : Region{"undefined region " + std::to_string(id), ""});
  }
  return entry->second;
}

std::optional<Folder::OpenRegion> Folder::open_region(LocationIndex index) const {
  const std::vector<Visit>& stack = tracks_[index].stack;
  if (stack.empty()) return {};
  return OpenRegion{nodes_[stack.back().node].path, stack.back().start};
}

void Folder::end_location(LocationIndex index) {
  if (starting_.index != kNone) start_region();
  Track& track = tracks_[index];
  while (!track.stack.empty()) pop(index, track.last_time, {});
  track.stack.shrink_to_fit();
  end_stream(track);
}

Profile Folder::snapshot(Ticks now) const {
  Folder copy = *this;
  if (copy.starting_.index != kNone) copy.start_region();
  copy.last_time_ = std::max(last_time_, now);
  for (LocationIndex index = 0; index < tracks_.size(); ++index) {
    if (!tracks_[index].stack.empty()) copy.pass_time(index, now);
  }
  return std::move(copy).take();
}

Profile Folder::take() && {
  for (LocationIndex index = 0; index < tracks_.size(); ++index) end_location(index);
  for (GpuTimeline& gpu : gpus_) {
    end_gap(gpu, last_time_, main_thread_);
    process_.gpus.push_back(gpu.use());
  }
  sum_counts();
  for (const auto& [id, index] : regions_) {
    if (const Region* region = definitions_->find_region(id))
      table_.profile().regions[index].is_throttled |= region->is_throttled;
  }

  Profile profile = std::move(table_.profile());
  profile.creator = definitions_->creator;
  profile.ticks_per_second = definitions_->ticks_per_second;
  process_.begin = std::min(first_time_, last_time_);
  profile.length = process_.length = elapsed(first_time_, last_time_);
  if (late_work_ > 0) {
    profile.notes.push_back(
        "kernels and copies that were reported late, so that waits, idle time and overlap are approximate: " +
        std::to_string(late_work_));
  }
  if (group_ && definitions_->groups.contains(*group_)) {
    const LocationGroup& group = definitions_->groups.at(*group_);
    process_.name = group.name;
    process_.host = group.node;
    process_.rank = group.rank;
    process_.metadata = group.metadata;
    process_.is_cut_short = process_.metadata.erase(kCutShortProperty) > 0;
  }
  for (const auto& [receiver, traffic] : sent_) process_.sent.push_back(traffic);
  profile.processes.push_back(std::move(process_));

  for (Node& node : nodes_) {
    if (node.measures.calls > 0 || node.measures.gpu_idle > 0)
      tracks_[node.location].result.paths.push_back({node.path, std::move(node.measures)});
  }
  for (Track& track : tracks_) {
    track.result.paths.shrink_to_fit();
    profile.locations.push_back(std::move(track.result));
  }
  return profile;
}

}  // namespace gpuprof::profile
