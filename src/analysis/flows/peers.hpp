#pragma once

#include <optional>
#include <unordered_map>

#include "events/definitions.hpp"

namespace gpuprof::flows {

// Finds whom the ranks in one process's events stand for.
class Peers {
 public:
  // `identify` turns a member's location into what `own` is of the process, such as its rank in
  // MPI_COMM_WORLD.
  template <class Identify>
  std::optional<uint32_t> find(const events::Definitions& definitions, uint32_t communicator, uint32_t rank,
                               uint32_t own, Identify identify) {
    const auto found = definitions.communicators.find(communicator);
    if (found == definitions.communicators.end()) return {};
    if (found->second.is_self) return rank == 0 ? std::optional(own) : std::nullopt;
    const std::vector<events::LocationId>* ranks = &found->second.ranks;
    if (!found->second.remote_ranks.empty()) {
      const auto [side, is_new] = is_in_first_group_.try_emplace(communicator);
      if (is_new)
        side->second =
            std::ranges::any_of(*ranks, [&](events::LocationId member) { return identify(member) == own; });
      if (side->second) ranks = &found->second.remote_ranks;
    }
    if (rank >= ranks->size()) return {};
    return identify((*ranks)[rank]);
  }

 private:
  // For each intercommunicator, whether the process is in its first group.
  std::unordered_map<uint32_t, bool> is_in_first_group_;
};

}  // namespace gpuprof::flows
