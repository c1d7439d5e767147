#include "profile/team_builder.hpp"

#include <algorithm>
#include <utility>

#include "common/overloaded.hpp"

namespace gpuprof::profile {

void TeamBuilder::add(LocationIndex thread, const events::Event& event) {
  members_.resize(std::max<size_t>(members_.size(), thread + 1));
  Member& member = members_[thread];
  std::visit(
      Overloaded{[&](const events::Fork& /*fork*/) { member.has_forked = true, last_master_ = thread; },
                 [&](const events::Team& team) {
                   if (team.begins) {
                     member.teams.push_back({team.communicator, std::exchange(member.has_forked, false)});
                   } else if (!member.teams.empty()) {
                     member.teams.pop_back();
                   }
                 },
                 [&](const events::ThreadTie& tie) {
                   if (tie.is_creation) creations_[tie.sequence] = {thread, innermost_node(thread)};
                 },
                 [&](const events::ThreadLife& life) {
                   if (const auto known = creations_.extract(life.sequence))
                     note_creator(thread, known.mapped());
                 },
                 [](const auto& /*other*/) {}},
      event.what);
}

NodeId TeamBuilder::innermost_node(LocationIndex thread) const {
  const Draft::Location& location = draft_.locations[thread];
  return location.stack.empty() ? location.root : location.stack.back().node;
}

void TeamBuilder::note_creator(LocationIndex thread, Creation creation) {
  LocationProfile& result = draft_.locations[thread].result;
  if (result.creator) return;
  result.creator = creation.thread;
  const Profile& profile = draft_.table.profile();
  PathId path = draft_.nodes[creation.node].path;
  while (path != kRoot && (profile.region_of(path).kind == events::RegionKind::api_call ||
                           profile.region_of(path).name.starts_with("std::")))
    path = profile.paths[path].parent;
  if (path != kRoot) result.created_in = profile.region_of(path).name;
}

Role TeamBuilder::role_of(events::RegionId region) {
  // Tools number their regions from 0.
  constexpr events::RegionId kMaxRegion = 1U << 24U;
  if (region >= kMaxRegion) return Role::other;
  roles_.resize(std::max<size_t>(roles_.size(), region + 1));
  std::optional<Role>& role = roles_[region];
  if (!role) {
    const events::Region* const known = draft_.definitions.find_region(region);
    role = known != nullptr ? role_in_team(*known) : Role::other;
  }
  return *role;
}

std::optional<Visit> TeamBuilder::visit_of(LocationIndex thread, NodeId parent, events::RegionId region) {
  const Role role = role_of(region);
  const Draft::Location& location = draft_.locations[thread];
  if (role == Role::parallel) return Visit{parallel_node(thread, parent, region), location.last_time};
  if (role != Role::task) return {};
  // Tasks that make and run each other would have a path for every way down.
  for (NodeId above = parent; above != location.root && draft_.nodes[above].role != Role::parallel;
       above = draft_.nodes[above].parent) {
    if (draft_.nodes[above].region == region)
      return Visit{.node = above, .start = location.last_time, .repeats = true};
  }
  return {};
}

NodeId TeamBuilder::parallel_node(LocationIndex thread, NodeId parent, events::RegionId region) {
  const std::vector<Membership>& teams = members_[thread].teams;
  const std::vector<Visit>& stack = draft_.locations[thread].stack;
  // At the edge of a window a thread enters all its regions again.
  const size_t level = std::ranges::count(stack, Role::parallel,
                                          [&](const Visit& each) { return draft_.nodes[each.node].role; });
  const Membership team = teams[std::min(level, teams.size() - 1)];
  if (team.is_master) return regions_[team.communicator] = draft_.child(parent, region);
  if (!stack.empty() || last_master_ == kNone) return draft_.child(parent, region);

  const auto known = regions_.find(team.communicator);
  NodeId original = known != regions_.end() ? known->second : kNone;
  // Score-P's master may enter it after its workers.
  if (original == kNone || draft_.nodes[original].region != region) {
    original = innermost_node(last_master_);
    if (draft_.nodes[original].region != region || draft_.nodes[original].parent == kNone)
      original = draft_.child(original, region);
  }
  note_creator(thread, {draft_.nodes[original].location, original});
  return mirror(thread, original);
}

NodeId TeamBuilder::mirror(LocationIndex thread, NodeId original) {
  Nodes& nodes = draft_.nodes;
  const auto key_of = [&](NodeId node) { return uint64_t{thread} << 32U | nodes[node].path; };
  std::vector<NodeId> missing;
  NodeId own = draft_.locations[thread].root;
  for (; nodes[original].parent != kNone; original = nodes[original].parent) {
    if (const auto found = mirrors_.find(key_of(original)); found != mirrors_.end()) {
      own = found->second;
      break;
    }
    missing.push_back(original);
  }
  for (auto each = missing.rbegin(); each != missing.rend(); ++each) {
    const Node& model = nodes[*each];
    nodes.push_back({thread, model.path, own, kNone, model.region, model.role, model.is_sampled});
    mirrors_[key_of(*each)] = own = nodes.size() - 1;
  }
  return own;
}

void TeamBuilder::leave(LocationIndex thread, const Visit& visit, Ticks time, uint64_t calls) {
  const Draft::Location& location = draft_.locations[thread];
  Nodes& nodes = draft_.nodes;
  if (nodes[visit.node].role == Role::task) {
    // The visits from the first down to its caller will each count its time, which is in its own node
    // already.
    for (NodeId node = innermost_node(thread); visit.repeats; node = nodes[node].parent) {
      nodes[node].measures.inclusive -= time;
      if (node == visit.node) break;
    }
  } else if (location.stack.empty() && is_in_team(thread) && !members_[thread].teams.front().is_master) {
    for (NodeId above = nodes[visit.node].parent; above != location.root; above = nodes[above].parent)
      nodes[above].measures.inclusive += time;
  } else {
    nodes[visit.node].measures.forks += calls;
  }
}

}  // namespace gpuprof::profile
