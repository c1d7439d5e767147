#pragma once

#include <map>
#include <tuple>

#include "profile/profile.hpp"

namespace gpuprof::profile {

// Gives each distinct region, path and counter of a profile one number. Regions are told apart by what they
// say, as processes number them differently.
class PathTable {
 public:
  uint32_t region(const events::Region& region);
  PathId path(const Path& path);
  uint32_t counter(const std::string& name);

  Profile& profile() { return profile_; }
  const Profile& profile() const { return profile_; }

 private:
  Profile profile_;
  std::map<std::tuple<std::string, events::RegionKind, events::SourceLine, bool>, uint32_t> regions_;
  std::map<std::tuple<PathId, uint32_t, bool, events::SourceLine>, PathId> paths_;
};

}  // namespace gpuprof::profile
