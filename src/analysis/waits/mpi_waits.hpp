// Which rank waited for which.
#pragma once

#include "analysis/flows/messages.hpp"
#include "profile/profile.hpp"

namespace gpuprof::analysis {

// Where one process's locations and paths are in the summed profile.
struct Placement {
  size_t first_location;
  std::vector<profile::PathId> paths;
};

// For a flows::Call, as its process's own profile numbers these.
inline uint64_t label_of_call(uint32_t location, profile::PathId path) {
  return uint64_t{location} << 32U | path;
}

void add_mpi_waits(flows::MessageMatcher& messages, const std::map<events::GroupId, Placement>& placements,
                   const std::filesystem::path& scratch, profile::Profile& profile);

}  // namespace gpuprof::analysis
