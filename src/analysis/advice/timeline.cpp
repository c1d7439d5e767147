#include "analysis/advice/timeline.hpp"

#include "analysis/totals.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {

using events::RegionKind;
using profile::kRoot;
using profile::PathId;

bool Site::is_named(std::initializer_list<std::string_view> parts) const {
  return region != nullptr && contains_any(region->name, parts);
}

Timeline::Timeline(const profile::Profile& profile, std::optional<events::Machine> machine)
    : profile_(profile), machine_(std::move(machine)), sites_(profile.paths.size()) {
  double busy = 0;
  for (const profile::Process& process : profile.processes) {
    if (process.gpus.empty()) continue;
    ++processes_;
    gpus_ += static_cast<double>(process.gpus.size());
    length_ += profile.seconds(process.length);
    for (const profile::GpuUse& gpu : process.gpus) busy += profile.seconds(gpu.busy);
  }
  if (!uses_gpu()) return;
  length_ /= processes_;
  add_sites();

  const double work = gpu_seconds(all(&Caller::kernels)) + gpu_seconds(all(&Caller::copies));
  if (work > 0) serial_share_ = std::min(1.0, busy / gpus_ / work);
  // Unlike the waits, this has polling, a full launch queue and calls that wait without saying so.
  const Sites calls = all(&Caller::calls);
  for (const Site* call : calls) held_up_ += blocked(*call);
  if (calls.empty()) held_up_ = length_;
}

void Timeline::add_sites() {
  for (size_t index = 0; index < profile_.locations.size(); ++index) {
    for (const auto& [path, measures] : profile_.locations[index].paths) {
      sites_[path].measures.include(measures);
      if (profile_.paths[path].on_gpu) sites_[path].streams.insert(index);
    }
  }
  const std::vector<bool> in_mpi = paths_in_mpi(profile_);
  std::vector<PathId> owners(sites_.size(), kRoot);
  callers_[kRoot].self = &sites_[kRoot];
  for (PathId id = kRoot + 1; id < sites_.size(); ++id) {
    const profile::Path& path = profile_.paths[id];
    const events::Region& region = profile_.region_of(id);
    const Site& parent = sites_[path.parent];
    Caller& caller = callers_[owners[path.parent]];
    Site& site = sites_[id];
    site.region = &region;
    site.is_in_mpi = in_mpi[id];
    site.source = parent.source;
    if (region.source.line > 0) site.source = region.source;
    if (path.launch_line.line > 0) site.source = path.launch_line;
    if (caller.self->region != nullptr) site.caller = caller.self->region->name;

    // Other tools record HIP, whose calls have the same names and meanings.
    const bool is_cuda_call =
        region.kind == RegionKind::api_call && starts_with_any(region.name, {"cu", "hip"});
    owners[id] = path.on_gpu || is_cuda_call ? owners[path.parent] : id;
    if (owners[id] == id) callers_[id].self = &site;
    if (site.measures.calls == 0) continue;
    if (is_cuda_call) caller.calls.push_back(&site);
    if (path.on_gpu && &parent != caller.self) site.call = &parent;
    if (is_kernel(region, path.on_gpu) && !profile::is_communication_kernel(region))
      caller.kernels.push_back(&site);
    if (path.on_gpu && region.kind == RegionKind::copy) caller.copies.push_back(&site);
  }
}

Sites Timeline::all(Sites Caller::*kind) const {
  Sites sites;
  for (const auto& [path, caller] : callers_)
    sites.insert(sites.end(), (caller.*kind).begin(), (caller.*kind).end());
  return sites;
}

double Timeline::gpu_seconds(const Sites& work) const {
  double seconds = 0;
  for (const Site* site : work) seconds += gpu_seconds(site->measures.inclusive);
  return seconds;
}

double Timeline::mean_microseconds(const Site& site) const {
  return 1e6 * profile_.seconds(site.measures.inclusive) / site.calls();
}

// Each process has a longest call of its own.
double Timeline::steady_idle(const Site& call) const {
  return std::max(0.0, idle(call) - profile_.seconds(call.measures.duration.greatest));
}

double Timeline::blocked(const Site& call) const {
  return std::max(0.0, host_seconds(call.measures.exclusive) - idle(call));
}

double Timeline::saving_from(double work_seconds) const {
  return std::min(work_seconds * serial_share_, held_up_);
}

}  // namespace gpuprof::analysis::advice
