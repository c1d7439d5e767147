#include "otf2/write/communicator_definitions.hpp"

#include <numeric>
#include <set>

#include "spool/mpi_records.hpp"

namespace gpuprof::otf2 {
namespace {

using events::LocationId;
using Processes = std::span<const events::ProcessLayout>;

// Empty unless there is more than the main thread.
std::vector<LocationId> threads_of(const events::ProcessLayout& process) {
  std::vector<LocationId> threads = process.locations_of_kind(events::LocationKind::thread);
  if (threads.size() == 1) threads.clear();
  return threads;
}

std::vector<LocationId> window_members_of(const events::ProcessLayout& process) {
  return process.window_members;
}

// One group of every process's members, and for each process a group of indexes into it.
std::map<uint32_t, OTF2_GroupRef> define_member_groups(
    DefinitionQueue& queue, Processes processes, OTF2_Paradigm paradigm, const std::string& name,
    std::vector<LocationId> (*members_of)(const events::ProcessLayout&)) {
  std::vector<LocationId> all;
  std::map<uint32_t, std::vector<uint64_t>> indexes_of_rank;
  for (const events::ProcessLayout& process : processes) {
    for (const LocationId member : members_of(process)) {
      indexes_of_rank[process.rank].push_back(all.size());
      all.push_back(member);
    }
  }
  if (!all.empty()) queue.add_group(name, OTF2_GROUP_TYPE_COMM_LOCATIONS, paradigm, all);
  std::map<uint32_t, OTF2_GroupRef> groups;
  for (const auto& [rank, indexes] : indexes_of_rank) {
    groups[rank] = queue.add_group(name + "_GROUP", OTF2_GROUP_TYPE_COMM_GROUP, paradigm, indexes);
  }
  return groups;
}

// By the process's rank and the team.
std::map<std::pair<uint64_t, uint64_t>, OTF2_GroupRef> define_team_groups(DefinitionQueue& queue,
                                                                          Processes processes) {
  std::vector<LocationId> all;
  std::map<LocationId, uint64_t> places;
  std::map<std::pair<uint64_t, uint64_t>, std::vector<uint64_t>> teams;
  for (const events::ProcessLayout& process : processes) {
    for (auto [team, members] : process.teams) {
      std::ranges::sort(members);
      std::set<LocationId> taken;
      for (const events::TeamMember& member : members) {
        const auto [place, is_new] = places.try_emplace(member.location, all.size());
        if (is_new) all.push_back(member.location);
        if (taken.insert(member.location).second) teams[{process.rank, team}].push_back(place->second);
      }
    }
  }
  if (!all.empty()) queue.add_group("OpenMP", OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_OPENMP, all);
  std::map<std::pair<uint64_t, uint64_t>, OTF2_GroupRef> groups;
  for (const auto& [team, members] : teams)
    groups[team] = queue.add_group("", OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_OPENMP, members);
  return groups;
}

// Communicators with the same members share a group.
class MpiGroups {
 public:
  MpiGroups(DefinitionQueue& queue, uint32_t ranks) : queue_(queue) {
    if (ranks == 0) return;
    // A master thread's id is its rank.
    std::vector<LocationId> master_threads(ranks);
    std::iota(master_threads.begin(), master_threads.end(), 0);
    queue.add_group("", OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, std::move(master_threads));
    self_ = queue.add_group("", OTF2_GROUP_TYPE_COMM_SELF, OTF2_PARADIGM_MPI, {});
  }

  OTF2_GroupRef self() const { return self_; }
  OTF2_GroupRef of(const events::RankRuns& runs) {
    const auto [entry, is_new] = groups_.try_emplace(runs);
    if (is_new)
      entry->second =
          queue_.add_group("", OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, events::ranks_in(runs));
    return entry->second;
  }

 private:
  DefinitionQueue& queue_;
  OTF2_GroupRef self_ = OTF2_UNDEFINED_GROUP;
  std::map<events::RankRuns, OTF2_GroupRef> groups_;
};

}  // namespace

void define_communicators(DefinitionQueue& queue, const events::Tables& tables, Processes processes,
                          uint32_t mpi_ranks) {
  MpiGroups mpi_groups(queue, mpi_ranks);
  for (uint32_t id = 0; id < tables.rank_groups.size(); ++id) mpi_groups.of(tables.rank_groups[id]);
  const auto team_groups = define_team_groups(queue, processes);
  const auto thread_groups =
      define_member_groups(queue, processes, OTF2_PARADIGM_PTHREAD, "PTHREAD", threads_of);
  const auto window_groups =
      define_member_groups(queue, processes, OTF2_PARADIGM_CUDA, "CUDA", window_members_of);
  const auto define = [&](OTF2_CommRef id, const std::string& name, OTF2_GroupRef group,
                          OTF2_CommRef parent) {
    queue.add(OTF2_GlobalDefWriter_WriteComm, id, queue.string(name), group, parent, OTF2_COMM_FLAG_NONE);
  };

  // Those of one group. Every table has a parent before its children.
  std::map<uint64_t, OTF2_CommRef> parents;
  for (uint32_t id = 0; id < tables.communicators.size(); ++id) {
    const events::CommunicatorDefinition& comm = tables.communicators[id];
    const OTF2_CommRef parent =
        parents.contains(comm.parent_key) ? parents.at(comm.parent_key) : OTF2_UNDEFINED_COMM;
    if (comm.is_of_threads) {
      define(id, "", comm.team != 0 ? team_groups.at({comm.key, comm.team}) : thread_groups.at(comm.key),
             OTF2_UNDEFINED_COMM);
    } else if (comm.other_group.empty()) {
      const bool is_self = comm.key == events::CommunicatorDefinition::kSelfKey;
      define(id, comm.name, is_self ? mpi_groups.self() : mpi_groups.of(comm.group), parent);
      parents[comm.key] = id;
    } else {
      const OTF2_GroupRef one_side = mpi_groups.of(comm.group);
      queue.add(OTF2_GlobalDefWriter_WriteInterComm, id, queue.string(comm.name), one_side,
                mpi_groups.of(comm.other_group), parent, OTF2_COMM_FLAG_NONE);
    }
  }
  OTF2_CommRef next = tables.communicators.size();
  for (uint32_t id = 0; id < tables.windows.size(); ++id) {
    const events::WindowDefinition& window = tables.windows[id];
    if (window.is_of_copies) {
      define(next, "", window_groups.at(window.key), OTF2_UNDEFINED_COMM);
      queue.add(OTF2_GlobalDefWriter_WriteRmaWin, id, queue.string("CUDA_WINDOW"), next++,
                OTF2_RMA_WIN_FLAG_NONE);
    } else {
      queue.add(OTF2_GlobalDefWriter_WriteRmaWin, id, queue.string(window.name),
                parents.contains(window.communicator_key) ? parents.at(window.communicator_key)
                                                          : OTF2_UNDEFINED_COMM,
                OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS);
    }
  }
}

}  // namespace gpuprof::otf2
