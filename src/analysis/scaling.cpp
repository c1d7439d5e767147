#include "analysis/scaling.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "analysis/elapsed_times.hpp"
#include "analysis/ranks.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

using profile::kRoot;
using profile::Profile;

// The first measure of size in which the runs differ.
void choose_sizes(Scaling& scaling) {
  constexpr std::pair<const char*, uint64_t ScaledRun::*> kSizes[] = {
      {"rank", &ScaledRun::ranks}, {"GPU", &ScaledRun::gpus}, {"thread", &ScaledRun::threads}};
  for (const auto& [unit, member] : kSizes) {
    const auto [least, most] = std::ranges::minmax_element(scaling.runs, {}, member);
    if ((*least).*member == (*most).*member || (*least).*member == 0) continue;
    scaling.unit = unit;
    for (ScaledRun& run : scaling.runs) run.size = run.*member;
    return;
  }
  const ScaledRun& run = scaling.runs.front();
  throw std::runtime_error(
      fmt::format("the runs have the same size ({}, {} and {}); give their sizes with --sizes, or compare "
                  "two with gpuprof diff",
                  counted(run.ranks, "rank"), counted(run.gpus, "GPU"), counted(run.threads, "thread")));
}

// `ideal` is the share of the smallest run's time that this one would take.
void add_losses(Scaling& scaling, size_t index, double ideal) {
  const ScaledRun& smallest = scaling.runs.front();
  const size_t first = scaling.losses.size();
  for (const auto& [path, time] : scaling.runs[index].times) {
    const auto before = smallest.times.find(path);
    // New workers have paths of their own for work that the main thread did alone.
    if (before == smallest.times.end() && time.is_on_workers) continue;
    const ScaledRun::Time base = before != smallest.times.end() ? before->second : ScaledRun::Time();
    scaling.losses.push_back({index, path, base, time, ideal * base.mean, time.mean - ideal * base.mean,
                              time.greatest - ideal * base.greatest});
  }
  std::ranges::stable_sort(std::span(scaling.losses).subspan(first), std::greater(), &ScalingLoss::lost);
}

std::optional<double> computation_scalability(const auto& smallest, const auto& group, double ideal) {
  if (!smallest || !group || group->useful_seconds == 0) return {};
  return ideal * smallest->useful_seconds / group->useful_seconds;
}

}  // namespace

size_t ScalingStudy::index_of(ScaledPath path) {
  const auto [entry, is_new] =
      indexes_.try_emplace({path.parent, path.on_gpu, path.name}, scaling_.paths.size());
  if (is_new) scaling_.paths.push_back(std::move(path));
  return entry->second;
}

void ScalingStudy::add(const Profile& profile, std::string name) {
  if (profile.length == 0) throw std::runtime_error(name + " recorded nothing");
  ScaledRun run{.name = std::move(name),
                .seconds = profile.seconds(profile.length),
                .efficiencies = efficiencies_of(profile),
                .gaps = gaps_of(profile)};
  std::vector<size_t> keys = {index_of({kOutsideRegions})};
  for (profile::PathId id = kRoot + 1; id < profile.paths.size(); ++id) {
    const profile::Path& path = profile.paths[id];
    keys.push_back(index_of({profile.region_of(id).name,
                             path.parent != kRoot ? std::optional(keys[path.parent]) : std::nullopt,
                             path.on_gpu, profile::is_mpi_call(profile.region_of(id))}));
  }

  // In a job only the ranks count, and not a launcher or their children.
  std::vector<bool> counts;
  for (const ProcessTotal& total : process_totals(profile)) counts.push_back(total.is_recorded_rank);
  const auto recorded = static_cast<double>(std::ranges::count(counts, true));
  if (recorded == 0) counts.flip();
  for (const auto& [key, time] : elapsed_times(profile, keys, &profile::Measures::exclusive, counts))
    run.times[key] = {recorded > 0 ? time.sum / recorded : time.greatest, time.greatest,
                      profile.processes[time.slowest].rank};

  std::vector<bool> has_main_thread(counts.size());
  for (const profile::LocationProfile& location : profile.locations) {
    if (!counts[location.process]) continue;
    const bool is_thread = location.kind == events::LocationKind::thread;
    run.threads += is_thread && !location.paths.empty() ? 1 : 0;
    if (is_thread && has_main_thread[location.process]) continue;
    if (is_thread) has_main_thread[location.process] = true;
    for (const auto& [path, measures] : location.paths) run.times[keys[path]].is_on_workers = false;
  }
  // Ranks that were not recorded are part of the size, and a program without MPI is one rank.
  run.ranks = 1;
  for (const profile::Process& process : profile.processes)
    run.ranks = std::max<uint64_t>({run.ranks, process.ranks_in_job, uint64_t{process.rank.value_or(0)} + 1});
  run.gpus = run.efficiencies.gpu ? run.efficiencies.gpu->gpus : 0;
  scaling_.runs.push_back(std::move(run));
}

Scaling ScalingStudy::finish(bool is_weak, const std::vector<uint64_t>& sizes) && {
  std::vector<ScaledRun>& runs = scaling_.runs;
  scaling_.is_weak = is_weak;
  if (sizes.empty()) choose_sizes(scaling_);
  for (size_t i = 0; i < sizes.size(); ++i) runs.at(i).size = sizes[i];
  std::ranges::stable_sort(runs, {}, &ScaledRun::size);
  if (const auto twin = std::ranges::adjacent_find(runs, {}, &ScaledRun::size); twin != runs.end())
    throw std::runtime_error(fmt::format(
        "{} and {} have the same size ({}); leave one out, or give other sizes with --sizes", twin[0].name,
        twin[1].name, sizes.empty() ? counted(twin->size, scaling_.unit) : std::to_string(twin->size)));
  const ScaledRun& smallest = runs.front();
  for (size_t i = 0; i < runs.size(); ++i) {
    ScaledRun& run = runs[i];
    const double growth = static_cast<double>(run.size) / static_cast<double>(smallest.size);
    const double ideal = is_weak ? 1 : 1 / growth;
    run.ideal_seconds = ideal * smallest.seconds;
    run.efficiency = run.ideal_seconds / run.seconds;
    run.speed_up = growth * run.efficiency;
    run.mpi_computation = computation_scalability(smallest.efficiencies.mpi, run.efficiencies.mpi, ideal);
    run.gpu_computation = computation_scalability(smallest.efficiencies.gpu, run.efficiencies.gpu, ideal);
    if (i > 0) add_losses(scaling_, i, ideal);
  }
  return std::move(scaling_);
}

}  // namespace gpuprof::analysis
