// Where one process's events lie: its locations, contexts and GPUs.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "events/definitions.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::events {

struct TimeSpan {
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;

  bool empty() const { return first > last; }
  void include(const TimeSpan& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

// As OTF2's ClockOffset record: a reader adds to each time what the line through these gives for it.
struct ClockCorrection {
  uint64_t time = 0;
  int64_t offset = 0;
  uint64_t error = 0;
};
using ClockCorrections = std::vector<ClockCorrection>;

struct LocationLayout {
  LocationId id = 0;
  std::string name{};
  LocationKind kind = LocationKind::thread;
  // Empty if it lies in the process itself.
  std::optional<uint32_t> context{};
  bool is_null_stream = false;

  uint64_t event_count = 0;
  TimeSpan times{};
};

struct TeamMember {
  uint32_t number = 0;
  LocationId location = 0;

  auto operator<=>(const TeamMember&) const = default;
};

struct ProcessLayout {
  // The id that a process's events use for the communicator of all its threads.
  static constexpr uint32_t kThreadCommunicator = 0;

  // Its number in the trace, and in MPI_COMM_WORLD.
  uint32_t rank = 0;
  std::optional<uint32_t> mpi_rank;
  std::string name;
  std::string host;
  std::map<std::string, std::string> metadata;
  // What to add to a time of the trace to get one since 1970.
  uint64_t realtime_offset = 0;
  std::map<uint32_t, Gpu> gpus;
  std::map<uint32_t, uint32_t> gpu_of_context;
  std::deque<LocationLayout> locations;
  // The locations that take part in copies, by their rank in the window.
  std::vector<LocationId> window_members;
  // By CommunicatorDefinition::team. Several threads may have had one number in turn.
  std::map<uint64_t, std::vector<TeamMember>> teams;
  // The times of the locations have had these; their events have not.
  ClockCorrections corrections;

  // Returns its index in `locations`.
  size_t add_location(LocationLayout location) {
    location.id = uint64_t{locations.size()} << 32U | rank;
    locations.push_back(std::move(location));
    return locations.size() - 1;
  }

  std::vector<LocationId> locations_of_kind(LocationKind kind) const {
    std::vector<LocationId> ids;
    for (const LocationLayout& location : locations) {
      if (location.kind == kind) ids.push_back(location.id);
    }
    return ids;
  }
};

}  // namespace gpuprof::events
