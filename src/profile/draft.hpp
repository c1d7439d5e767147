#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "events/event.hpp"
#include "profile/node.hpp"
#include "profile/path_table.hpp"

namespace gpuprof::profile {

// A call, or GPU work, that has begun.
struct Visit {
  NodeId node;
  Ticks start;
  // Unwrapped, or 0.
  uint64_t correlation = 0;

  // Indexes of sampled source lines: the one that has its time, and the one that it is at.
  uint32_t blamed_line = kNone;
  uint32_t own_line = kNone;
  // See LineBuilder.
  NodeId part = kNone;
  // A task whose node lies above its caller's.
  bool repeats = false;
};

// One process's profile as it grows, which the parts of a Builder share.
class Draft {
 public:
  struct Location {
    LocationProfile result;
    events::GroupId group = 0;
    NodeId root = kNone;
    Ticks last_time = 0;
    // Of a thread.
    std::vector<Visit> stack{};

    bool is_stream() const { return result.kind == events::LocationKind::stream; }
  };

  explicit Draft(const events::Definitions& defined) : definitions(defined) {}

  NodeId child(NodeId parent, events::RegionId id) {
    const NodeId last = nodes[parent].last_child;
    return last != kNone && nodes[last].region == id ? last : find_child(parent, id);
  }
  // Calls from a sampled frame are told apart by their lines.
  NodeId call_from(NodeId parent, events::RegionId id, uint32_t source_line);
  // `region` is the profile's own number for it.
  NodeId gpu_node(LocationIndex location, PathId launcher, uint32_t region,
                  std::optional<uint32_t> source_line);
  uint32_t region_of(events::RegionId id);
  events::SourceLine source_line(std::optional<uint32_t> id) const;
  // With every location's paths.
  Profile take() &&;

  const events::Definitions& definitions;
  PathTable table;
  Nodes nodes;
  std::vector<Location> locations;
  LocationIndex main_thread = kNone;
  Ticks first_time = UINT64_MAX;
  Ticks last_time = 0;

 private:
  void add_child(NodeId parent, events::RegionId id, const events::SourceLine& line);
  NodeId find_child(NodeId parent, events::RegionId id);

  std::unordered_map<events::RegionId, uint32_t> regions_;
  // By the parent's node and the region's id.
  std::unordered_map<uint64_t, NodeId> children_;
  std::map<std::tuple<NodeId, events::RegionId, uint32_t>, NodeId> calls_;
  // By location, launching path, region and source line.
  std::map<std::tuple<LocationIndex, PathId, uint32_t, uint32_t>, NodeId> gpu_nodes_;
};

}  // namespace gpuprof::profile
