#pragma once

#include <vector>

#include "profile/profile.hpp"

namespace gpuprof::profile {

using LocationIndex = uint32_t;
using NodeId = uint32_t;

inline constexpr uint32_t kNone = UINT32_MAX;

// What a call means for waiting and energy, or what GPU work means for overlap.
enum class Role : uint8_t {
  other,
  waits,
  copies,
  copies_async,
  launches_graph,
  annotates,
  pauses,
  blocked,
  computes,
  moves_data,
  parallel,
  task
};

inline Role role_in_team(const events::Region& region) {
  if (is_parallel_region(region)) return Role::parallel;
  return region.role == events::RegionRole::task ? Role::task : Role::other;
}

// One path on one location.
struct Node {
  LocationIndex location = 0;
  PathId path = kRoot;
  NodeId parent = kNone;
  // A loop enters the same child again and again.
  NodeId last_child = kNone;
  events::RegionId region = 0;
  Role role = Role::other;
  bool is_sampled = false;
  Measures measures{};
};

using Nodes = std::vector<Node>;

}  // namespace gpuprof::profile
