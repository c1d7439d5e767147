#include "analysis/elapsed_times.hpp"

#include <unordered_map>

namespace gpuprof::analysis {

std::map<size_t, ElapsedTime> elapsed_times(const profile::Profile& profile, std::span<const size_t> keys,
                                            events::Ticks profile::Measures::*measure,
                                            const std::vector<bool>& counts) {
  std::vector<std::vector<const profile::LocationProfile*>> locations(profile.processes.size());
  for (const profile::LocationProfile& location : profile.locations) {
    if (counts.empty() || counts[location.process]) locations[location.process].push_back(&location);
  }
  std::map<size_t, ElapsedTime> times;
  for (size_t process = 0; process < locations.size(); ++process) {
    const auto gpus = static_cast<double>(std::max<size_t>(profile.processes[process].gpus.size(), 1));
    std::unordered_map<size_t, double> of_process;
    for (const profile::LocationProfile* location : locations[process]) {
      std::unordered_map<size_t, events::Ticks> of_location;
      for (const auto& [path, measures] : location->paths) {
        if (keys[path] != kNoKey) of_location[keys[path]] += measures.*measure;
      }
      for (const auto& [key, ticks] : of_location) {
        double& time = of_process[key];
        time = location->kind == events::LocationKind::stream ? time + static_cast<double>(ticks) / gpus
                                                              : std::max(time, static_cast<double>(ticks));
      }
    }
    for (const auto& [key, ticks] : of_process) {
      ElapsedTime& time = times[key];
      time.sum += profile.seconds(ticks);
      if (profile.seconds(ticks) > time.greatest) time = {time.sum, profile.seconds(ticks), process};
    }
  }
  return times;
}

}  // namespace gpuprof::analysis
