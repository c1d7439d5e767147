#include "profile/path_table.hpp"

namespace gpuprof::profile {

uint32_t PathTable::region(const events::Region& region) {
  const auto [entry, is_new] = regions_.try_emplace(
      {region.name, region.kind, region.source, is_sampled(region)}, profile_.regions.size());
  if (is_new) profile_.regions.push_back(region);
  profile_.regions[entry->second].is_throttled |= region.is_throttled;
  return entry->second;
}

PathId PathTable::path(const Path& path) {
  const auto [entry, is_new] =
      paths_.try_emplace({path.parent, path.region, path.on_gpu, path.launch_line}, profile_.paths.size());
  if (is_new) profile_.paths.push_back(path);
  return entry->second;
}

uint32_t PathTable::counter(const std::string& name) {
  std::vector<std::string>& counters = profile_.counters;
  const size_t index = std::ranges::find(counters, name) - counters.begin();
  if (index == counters.size()) counters.push_back(name);
  return index;
}

}  // namespace gpuprof::profile
