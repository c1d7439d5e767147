#include "analysis/ranks.hpp"

#include <unordered_map>

#include "analysis/flows/call_kinds.hpp"

namespace gpuprof::analysis {
namespace {

using events::Ticks;
using profile::LocationProfile;
using profile::PathId;
using profile::Profile;

// `key_of` gives a path's key, and whether its inclusive time counts.
template <class KeyOf>
std::vector<TimesOverRanks> times_over_ranks(const Profile& profile, std::span<const ProcessTotal> totals,
                                             size_t keys, KeyOf key_of) {
  std::vector<std::vector<const LocationProfile*>> locations(profile.processes.size());
  for (const LocationProfile& location : profile.locations) locations[location.process].push_back(&location);
  std::vector<TimesOverRanks> result(keys);
  size_t ranks = 0;
  for (size_t process = 0; process < totals.size(); ++process) {
    if (!totals[process].is_recorded_rank) continue;
    ++ranks;
    std::unordered_map<size_t, std::pair<Ticks, Ticks>> times;
    for (const LocationProfile* location : locations[process]) {
      for (const auto& [path, measures] : location->paths) {
        const auto [key, is_outermost] = key_of(path);
        auto& [inclusive, exclusive] = times[key];
        inclusive += is_outermost ? measures.inclusive : 0;
        exclusive += measures.exclusive;
      }
    }
    for (const auto& [key, time] : times) {
      result[key].inclusive.include(time.first, *profile.processes[process].rank);
      result[key].exclusive.include(time.second, *profile.processes[process].rank);
    }
  }
  for (TimesOverRanks& times : result) {
    if (times.inclusive.ranks < ranks) times.inclusive.least = times.exclusive.least = 0;
    times.inclusive.ranks = times.exclusive.ranks = ranks;
  }
  return result;
}

struct ThreadTime {
  Ticks in_mpi = 0;
  Ticks in_init_and_finalize = 0;
  Ticks in_polls = 0;
  // Outside MPI and every wait for other threads.
  Ticks running = 0;

  void add(flows::CallKind kind, bool is_in_mpi, Ticks time) {
    using enum flows::CallKind;
    const bool waits = (flows::is_frame(kind) && kind != sampled) || flows::is_signalled(kind) ||
                       (flows::is_of_threads(kind) && kind != task);
    in_mpi += is_in_mpi ? time : 0;
    in_init_and_finalize += is_in_mpi && (kind == mpi_init || kind == mpi_finalize) ? time : 0;
    in_polls += is_in_mpi && flows::is_poll(kind) ? time : 0;
    running += is_in_mpi || waits ? 0 : time;
  }
};

// A progress thread polls while others work, which costs its rank nothing. The main thread, which comes
// first, is taken for none, as a helper that sleeps unseen would seem to work beside it.
Ticks take_polls_beside_work(std::span<ThreadTime> threads, Ticks length) {
  const auto most = std::ranges::max_element(
      threads, {}, [](const ThreadTime& each) { return each.in_mpi - each.in_init_and_finalize; });
  if (most == threads.begin()) return 0;
  const Ticks in_job = profile::elapsed(threads.front().in_init_and_finalize, length);
  Ticks overlap = 0;
  for (const ThreadTime& other : threads) {
    if (&other != &*most) overlap = std::max(overlap, profile::elapsed(in_job, most->in_mpi + other.running));
  }
  overlap = std::min(overlap, most->in_polls);
  most->in_mpi -= overlap;
  return overlap;
}

}  // namespace

std::vector<ProcessTotal> process_totals(const Profile& profile) {
  const std::vector<bool> in_mpi = paths_in_mpi(profile);
  std::vector<ProcessTotal> totals(profile.processes.size());
  std::vector<flows::CallKind> kinds(profile.regions.size());
  std::ranges::transform(profile.regions, kinds.begin(), flows::kind_of_call);
  std::vector<std::vector<ThreadTime>> threads(totals.size());
  for (const LocationProfile& location : profile.locations) {
    ProcessTotal& total = totals[location.process];
    total.is_recorded_rank |= location.events > 0 && profile.processes[location.process].rank;
    ThreadTime& thread = threads[location.process].emplace_back();
    for (const auto& [path, measures] : location.paths) {
      total.late_sender += measures.late_sender;
      total.late_receiver += measures.late_receiver;
      total.collective_wait += measures.collective_wait;
      total.gpu_idle += measures.gpu_idle;
      if (path != profile::kRoot && !profile.paths[path].on_gpu) {
        thread.add(kinds[profile.paths[path].region], in_mpi[path], measures.exclusive);
        total.gpu_idle_in_mpi += in_mpi[path] ? measures.gpu_idle : 0;
      }
      if (path == profile::kRoot || !is_kernel(profile.region_of(path), profile.paths[path].on_gpu)) continue;
      const bool communicates = profile::is_communication_kernel(profile.region_of(path));
      (communicates ? total.in_nccl : total.in_kernels) += measures.exclusive;
      total.waited_for_nccl += communicates ? measures.host_waited : 0;
    }
    total.in_mpi = std::max(total.in_mpi, thread.in_mpi);
  }
  for (size_t i = 0; i < totals.size(); ++i) {
    ProcessTotal& total = totals[i];
    const Ticks length = profile.processes[i].length;
    total.polled_beside_work = take_polls_beside_work(threads[i], length);
    Ticks lost = 0;
    for (const ThreadTime& thread : threads[i]) lost = std::max(lost, thread.in_mpi);
    total.work = profile::elapsed(lost + total.waited_for_nccl, length);
  }
  return totals;
}

void OverRanks::include(Ticks value, uint32_t rank) {
  if (ranks == 0 || value > greatest || (value == greatest && rank < greatest_rank)) {
    greatest = value;
    greatest_rank = rank;
  }
  least = ranks++ == 0 ? value : std::min(least, value);
  sum += static_cast<double>(value);
}

OverRanks over_ranks(const Profile& profile, std::span<const ProcessTotal> totals,
                     Ticks ProcessTotal::*measure) {
  OverRanks result;
  for (size_t i = 0; i < totals.size(); ++i) {
    if (totals[i].is_recorded_rank) result.include(totals[i].*measure, *profile.processes[i].rank);
  }
  return result;
}

std::vector<TimesOverRanks> paths_over_ranks(const Profile& profile, std::span<const ProcessTotal> totals) {
  return times_over_ranks(profile, totals, profile.paths.size(),
                          [](PathId path) { return std::pair(path, true); });
}

std::vector<TimesOverRanks> regions_over_ranks(const Profile& profile, std::span<const ProcessTotal> totals,
                                               const Flattener& flattener) {
  return times_over_ranks(profile, totals, flattener.key_of(profile::kRoot) + 1, [&](PathId path) {
    return std::pair(flattener.key_of(path), flattener.is_outermost(path));
  });
}

}  // namespace gpuprof::analysis
