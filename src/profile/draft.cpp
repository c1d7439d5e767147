#include "profile/draft.hpp"

#include "common/text.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

// cudaStreamWaitEvent also says what it waits for, but there it is a stream that waits.
Role role_of_call(const Region& region) {
  if (region.name == kPauseRegion) return Role::pauses;
  if (is_blocked(region)) return Role::blocked;
  if (region.kind == RegionKind::annotation) return Role::annotates;
  if (region.kind != RegionKind::api_call) return role_in_team(region);
  if (contains(region.name, "Synchronize")) return Role::waits;
  if (contains(region.name, "GraphLaunch")) return Role::launches_graph;
  if (!contains(region.name, "Memcpy")) return Role::other;
  return contains(region.name, "Async") ? Role::copies_async : Role::copies;
}

Role role_of_work(const Region& region) {
  if (region.kind == RegionKind::artificial) return Role::other;
  const bool computes = region.kind != RegionKind::copy && region.kind != RegionKind::memset &&
                        !is_communication_kernel(region);
  return computes ? Role::computes : Role::moves_data;
}

}  // namespace

void Draft::add_child(NodeId parent, RegionId id, const SourceLine& line) {
  const uint32_t region = region_of(id);
  nodes.push_back({.location = nodes[parent].location,
                   .path = table.path({nodes[parent].path, region, false, line}),
                   .parent = parent,
                   .region = id,
                   .role = role_of_call(table.profile().regions[region]),
                   .is_sampled = is_sampled(table.profile().regions[region])});
}

NodeId Draft::find_child(NodeId parent, RegionId id) {
  const auto [entry, is_new] = children_.try_emplace(uint64_t{parent} << 32U | id, nodes.size());
  if (is_new) add_child(parent, id, {});
  return nodes[parent].last_child = entry->second;
}

NodeId Draft::call_from(NodeId parent, RegionId id, uint32_t line) {
  const auto [entry, is_new] = calls_.try_emplace({parent, id, line}, nodes.size());
  if (is_new) add_child(parent, id, source_line(line));
  return entry->second;
}

NodeId Draft::gpu_node(LocationIndex location, PathId launcher, uint32_t region,
                       std::optional<uint32_t> line) {
  const auto [entry, is_new] =
      gpu_nodes_.try_emplace({location, launcher, region, line.value_or(kNone)}, nodes.size());
  if (is_new) {
    nodes.push_back({.location = location,
                     .path = table.path({launcher, region, true, source_line(line)}),
                     .role = role_of_work(table.profile().regions[region])});
  }
  return entry->second;
}

uint32_t Draft::region_of(RegionId id) {
  const auto [entry, is_new] = regions_.try_emplace(id);
  if (is_new) {
    const Region* region = definitions.find_region(id);
    entry->second =
        table.region(region != nullptr ? *region : Region{"undefined region " + std::to_string(id), ""});
  }
  return entry->second;
}

SourceLine Draft::source_line(std::optional<uint32_t> id) const {
  return id && definitions.source_lines.contains(*id) ? definitions.source_lines.at(*id) : SourceLine();
}

Profile Draft::take() && {
  Profile profile = std::move(table.profile());
  // A function may be throttled after its region was first used.
  for (const auto& [id, index] : regions_) {
    if (const Region* region = definitions.find_region(id))
      profile.regions[index].is_throttled |= region->is_throttled;
  }
  for (Node& node : nodes) {
    const bool is_visited = node.measures.calls > 0 || node.measures.inclusive > 0 || node.parent != kNone;
    if (is_visited || node.measures.gpu_idle > 0)
      locations[node.location].result.paths.push_back({node.path, std::move(node.measures)});
  }
  for (Location& location : locations) {
    location.result.paths.shrink_to_fit();
    profile.locations.push_back(std::move(location.result));
  }
  return profile;
}

}  // namespace gpuprof::profile
