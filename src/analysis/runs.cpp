#include "analysis/runs.hpp"

#include <stdexcept>

namespace gpuprof::analysis {

using events::Ticks;
using profile::Profile;

namespace {

// Returns how long they were.
Ticks remove_pauses(const Profile& run, profile::LocationProfile& location) {
  // By path: what is yet to be taken from it. A path may come more than once.
  std::map<profile::PathId, Ticks> inside;
  std::erase_if(location.paths, [&](const auto& entry) {
    if (entry.path == profile::kRoot || run.region_of(entry.path).name != events::kPauseRegion) return false;
    for (profile::PathId path = entry.path; path != profile::kRoot;)
      inside[path = run.paths[path].parent] += entry.measures.inclusive;
    return true;
  });
  const Ticks paused = inside[profile::kRoot];
  for (auto& [path, measures] : location.paths) {
    const auto left = inside.find(path);
    if (left == inside.end()) continue;
    const Ticks taken = std::min(left->second, profile::elapsed(measures.exclusive, measures.inclusive));
    left->second -= taken;
    measures.inclusive -= taken;
    if (measures.duration.empty()) continue;
    measures.duration.greatest = std::min(measures.duration.greatest, measures.inclusive);
    measures.duration.least = std::min(measures.duration.least, measures.duration.greatest);
  }
  return paused;
}

}  // namespace

// Every thread that lived through a pause has it.
Profile without_pauses(Profile run) {
  std::vector<Ticks> paused(run.processes.size());
  for (profile::LocationProfile& location : run.locations)
    paused[location.process] = std::max(paused[location.process], remove_pauses(run, location));
  for (size_t i = 0; i < paused.size(); ++i)
    run.processes[i].length = profile::elapsed(paused[i], run.processes[i].length);
  if (!paused.empty()) run.length = profile::elapsed(std::ranges::min(paused), run.length);
  return run;
}

bool was_counted(const Profile& run) {
  for (const profile::LocationProfile& location : run.locations) {
    for (const auto& [path, measures] : location.paths) {
      if (measures.serialised > 0 || !measures.kernel_counts.empty()) return true;
    }
  }
  return !run.lines.empty();
}

const Profile& run_with_times(std::span<const Profile> runs) {
  if (std::ranges::count(runs, false, was_counted) > 1)
    throw std::runtime_error(
        "only one of the runs may be without GPU counters, to give the times. If another was to have them, "
        "its report says why it has none");
  const auto plain = std::ranges::find(runs, false, was_counted);
  return plain != runs.end() ? *plain : runs.front();
}

std::string metadata_of(const Profile& run, const std::string& name) {
  for (const profile::Process& process : run.processes) {
    if (const auto found = process.metadata.find(name); found != process.metadata.end()) return found->second;
  }
  return "";
}

}  // namespace gpuprof::analysis
