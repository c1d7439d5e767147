#include "analysis/efficiencies.hpp"

#include "analysis/ranks.hpp"

namespace gpuprof::analysis {
namespace {

using events::elapsed;
using events::Ticks;
using profile::Profile;

// What a path's own time is spent on. One inside a call of MPI's or CUDA's belongs to that call.
enum Use : uint8_t { kUseful, kInCuda, kInMpi, kLeftOut, kUses };

Use use_of(const events::Region& region) {
  if (events::is_start_up(region) || region.name == events::kPauseRegion) return kLeftOut;
  if (profile::is_mpi_call(region))
    return region.name == "MPI_Init" || region.name == "MPI_Init_thread" || region.name == "MPI_Finalize"
               ? kLeftOut
               : kInMpi;
  // Score-P's traces of HIP have no paradigm of ours.
  const bool is_cuda = (region.paradigm == events::Paradigm::cuda || region.name.starts_with("hip")) &&
                       region.kind == events::RegionKind::api_call;
  return is_cuda ? kInCuda : kUseful;
}

// Each use is that of the thread that has the most of it.
std::vector<std::array<Ticks, kUses>> uses_by_process(const Profile& profile) {
  std::vector<Use> uses(profile.paths.size(), kUseful);
  for (profile::PathId id = profile::kRoot + 1; id < uses.size(); ++id)
    uses[id] = std::max(uses[profile.paths[id].parent], use_of(profile.region_of(id)));
  std::vector<std::array<Ticks, kUses>> processes(profile.processes.size());
  for (const profile::LocationProfile& location : profile.locations) {
    std::array<Ticks, kUses> thread{};
    for (const auto& [path, measures] : location.paths)
      thread.at(uses[path]) += profile.paths[path].on_gpu ? 0 : measures.exclusive;
    std::array<Ticks, kUses>& most = processes[location.process];
    std::ranges::transform(thread, most, most.begin(), std::ranges::max);
  }
  return processes;
}

// Nothing is lost where there was nothing to lose.
double efficiency_of(double part, double whole) { return whole > 0 ? std::min(1.0, part / whole) : 1; }

MpiEfficiencies of_ranks(const Profile& profile, const OverRanks& useful, double length) {
  const auto most = static_cast<double>(useful.greatest);
  return {.ranks = useful.ranks,
          .useful_seconds = profile.seconds(useful.mean()),
          .parallel = efficiency_of(useful.mean(), length),
          .load_balance = efficiency_of(useful.mean(), most),
          .communication = efficiency_of(most, length)};
}

std::optional<GpuEfficiencies> of_gpus(const Profile& profile, std::span<const ProcessTotal> totals,
                                       double length) {
  struct Times {
    double computing = 0;
    double busy = 0;
  };
  std::map<std::pair<std::string, std::string>, Times> gpus;
  for (size_t i = 0; i < totals.size(); ++i) {
    const profile::Process& process = profile.processes[i];
    const bool is_known = std::ranges::any_of(process.gpus, &profile::GpuUse::computing);
    for (const profile::GpuUse& gpu : process.gpus) {
      Times& times = gpus[{process.host, gpu.name}];
      times.busy += static_cast<double>(gpu.busy);
      // The profiles of earlier releases have only the sum of the kernels' times.
      times.computing += static_cast<double>(
          is_known ? gpu.computing : std::min(gpu.busy, totals[i].in_kernels / process.gpus.size()));
    }
  }
  double mean = 0;
  Times most;
  for (const auto& [place, times] : gpus) {
    // The work of processes that share a GPU may overlap, but cannot fill more than the run.
    const double fit = efficiency_of(length, times.busy);
    mean += fit * times.computing / static_cast<double>(gpus.size());
    most = {std::max(most.computing, fit * times.computing), std::max(most.busy, fit * times.busy)};
  }
  if (most.busy == 0) return {};
  return GpuEfficiencies{.gpus = gpus.size(),
                         .useful_seconds = profile.seconds(mean),
                         .parallel = efficiency_of(mean, length),
                         .load_balance = efficiency_of(mean, most.computing),
                         .communication = efficiency_of(most.computing, most.busy),
                         .orchestration = efficiency_of(most.busy, length)};
}

}  // namespace

Efficiencies efficiencies_of(const Profile& profile) {
  const std::vector<ProcessTotal> totals = process_totals(profile);
  const auto uses = uses_by_process(profile);
  Ticks length = 0;
  OverRanks useful;
  double on_host = 0;
  double in_cuda = 0;
  for (size_t i = 0; i < totals.size(); ++i) {
    const profile::Process& process = profile.processes[i];
    // Such as a launcher, or a shell around the program.
    if (!totals[i].is_recorded_rank && process.gpus.empty()) continue;
    const Ticks own_length = elapsed(uses[i][kLeftOut], process.length);
    const Ticks outside_mpi = elapsed(elapsed(totals[i].polled_beside_work, uses[i][kInMpi]), own_length);
    length = std::max(length, own_length);
    if (totals[i].is_recorded_rank)
      useful.include(elapsed(totals[i].waited_for_nccl, outside_mpi), *process.rank);
    if (process.gpus.empty()) continue;
    on_host += static_cast<double>(elapsed(uses[i][kInCuda], outside_mpi));
    in_cuda += static_cast<double>(uses[i][kInCuda]);
  }
  Efficiencies result{profile.seconds(length)};
  if (length == 0) return result;
  if (useful.ranks > 0) result.mpi = of_ranks(profile, useful, static_cast<double>(length));
  result.gpu = of_gpus(profile, totals, static_cast<double>(length));
  if (result.gpu) result.gpu->offload = efficiency_of(on_host, on_host + in_cuda);
  return result;
}

}  // namespace gpuprof::analysis
