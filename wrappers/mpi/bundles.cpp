#include "mpi/bundles.hpp"

#include <tuple>
#include <unordered_map>
#include <utility>

#include "mpi/messages.hpp"

namespace gpuprof::mpi {
namespace {

using spool::MpiAction;
using spool::MpiEvent;

// No tag of MPI's is so large. On a grid the direction is added, as two neighbours may be one rank.
constexpr uint32_t kNeighbourTag = 1U << 31U;

struct Bundles {
  struct Kept {
    Bundle bundle;
    bool is_persistent = false;
  };

  std::mutex mutex;
  // By the `sent` of their operations.
  std::unordered_map<uint64_t, Kept> all;
  uint64_t count = 0;

  Kept* find(const MpiEvent& operation) {
    const auto found = all.find(operation.sent);
    return found != all.end() ? &found->second : nullptr;
  }
};

// Never destroyed, as exit handlers may call MPI.
Bundles& bundles = *new Bundles;

void start_parts(Bundle& bundle) {
  for (MpiEvent& part : bundle.parts) {
    Operation started = part;
    start(started);
    part.request = started->request;
  }
  bundle.is_started = true;
}

Operation expected(MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  Operation receive = incoming(peer, comm);
  if (receive)
    std::tie(receive->peer, receive->tag, receive->received) = std::tuple(peer, tag, bytes_of(count, type));
  return receive;
}

struct Neighbours {
  std::vector<int> sources;
  std::vector<int> targets;
  bool is_grid = false;
};

Neighbours neighbours_in(MPI_Comm comm, int own_rank) {
  Neighbours found;
  int topology = MPI_UNDEFINED;
  int count = 0;
  GPUPROF_MPI(Topo_test, comm, &topology);
  if (topology == MPI_CART) {
    GPUPROF_MPI(Cartdim_get, comm, &count);
    for (int dimension = 0; dimension < count; ++dimension) {
      int below = 0;
      int above = 0;
      GPUPROF_MPI(Cart_shift, comm, dimension, 1, &below, &above);
      found.sources.insert(found.sources.end(), {below, above});
    }
    return {found.sources, found.sources, true};
  }
  if (topology == MPI_GRAPH) {
    GPUPROF_MPI(Graph_neighbors_count, comm, own_rank, &count);
    found.sources.resize(count);
    if (count > 0) GPUPROF_MPI(Graph_neighbors, comm, own_rank, count, found.sources.data());
    return {found.sources, found.sources};
  }
  int targets = 0;
  int is_weighted = 0;
  GPUPROF_MPI(Dist_graph_neighbors_count, comm, &count, &targets, &is_weighted);
  // MPI may refuse a null pointer for an empty list.
  found = {std::vector<int>(count + 1), std::vector<int>(targets + 1)};
  Neighbours weights = found;
  GPUPROF_MPI(Dist_graph_neighbors, comm, count, found.sources.data(), weights.sources.data(), targets,
              found.targets.data(), weights.targets.data());
  found.sources.pop_back();
  found.targets.pop_back();
  return found;
}

}  // namespace

Operation as_operation(Bundle bundle) noexcept {
  if (bundle.parts.empty()) return {};
  return guarded([&]() -> Operation {
    const auto lock = lock_if_needed(bundles.mutex);
    bundles.all[++bundles.count] = {std::move(bundle)};
    return MpiEvent{.action = MpiAction::start_bundle, .sent = bundles.count};
  });
}

void start_bundle(const MpiEvent& operation) noexcept {
  const auto lock = lock_if_needed(bundles.mutex);
  if (Bundles::Kept* const kept = bundles.find(operation)) {
    kept->bundle.ready = 0;
    if (kept->bundle.partitions == 0) start_parts(kept->bundle);
  }
}

void complete_bundle(const MpiEvent& operation) noexcept {
  const auto lock = lock_if_needed(bundles.mutex);
  Bundles::Kept* const kept = bundles.find(operation);
  if (kept == nullptr) return;
  if (std::exchange(kept->bundle.is_started, false)) {
    for (MpiEvent part : kept->bundle.parts) {
      part.action = part.action == MpiAction::start_send ? MpiAction::complete_send
                    : kept->bundle.is_unmeasured         ? MpiAction::complete_unmeasured_receive
                                                         : MpiAction::complete_receive;
      rank::record(part);
    }
  }
  if (!kept->is_persistent) bundles.all.erase(operation.sent);
}

void make_persistent(const MpiEvent& operation, bool is_persistent) noexcept {
  const auto lock = lock_if_needed(bundles.mutex);
  Bundles::Kept* const kept = bundles.find(operation);
  if (kept == nullptr) return;
  kept->is_persistent = is_persistent;
  if (!is_persistent && !kept->bundle.is_started) bundles.all.erase(operation.sent);
}

// MPICH's status for it says nothing of what arrived.
Operation send_and_receive(const Operation& send, MPI_Count count, MPI_Datatype type, int peer, int tag,
                           MPI_Comm comm) noexcept {
  return guarded([&] {
    Bundle bundle{.parts = {}, .is_unmeasured = true};
    if (send) bundle.parts.push_back(*send);
    if (const Operation receive = expected(count, type, peer, tag, comm);
        receive && (peer == MPI_ANY_SOURCE || tag == MPI_ANY_TAG)) {
      rank::count_loss("receives of MPI_Isendrecv from any rank or with any tag, of which MPI tells nothing");
    } else if (receive) {
      bundle.parts.push_back(*receive);
    }
    return as_operation(std::move(bundle));
  });
}

Operation in_partitions(int partitions, const Operation& send) noexcept {
  if (!send) return {};
  return guarded([&] { return as_operation({.parts = {*send}, .partitions = partitions}); });
}

// Both sides must have the same length, and neither may be a wildcard.
Operation all_partitions(MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) noexcept {
  const Operation receive = expected(count, type, peer, tag, comm);
  return receive ? guarded([&] { return as_operation({.parts = {*receive}}); }) : std::nullopt;
}

void note_ready(MPI_Request request, int partitions) noexcept {
  const Operation operation = find_operation(request, current_moment());
  if (!operation || !is_bundle(*operation)) return;
  const auto lock = lock_if_needed(bundles.mutex);
  Bundles::Kept* const kept = bundles.find(*operation);
  if (kept != nullptr && (kept->bundle.ready += partitions) == kept->bundle.partitions)
    start_parts(kept->bundle);
}

Bundle with_neighbours(MPI_Comm comm, const Parts& out, const Parts& in) noexcept {
  const std::optional<Shape> shape = shape_of(comm);
  if (!shape) return {};
  return guarded([&] {
    const Neighbours neighbours = neighbours_in(comm, shape->rank);
    Bundle bundle;
    for (const bool sends : {true, false}) {
      const std::vector<int>& ranks = sends ? neighbours.targets : neighbours.sources;
      for (uint32_t i = 0; i < ranks.size(); ++i) {
        if (ranks[i] < 0) continue;
        // What is sent downwards comes from above.
        const uint32_t direction = !neighbours.is_grid ? 0 : sends ? i : i ^ 1U;
        const uint64_t bytes = (sends ? out : in).of(static_cast<int>(i));
        bundle.parts.push_back({sends ? MpiAction::start_send : MpiAction::start_receive, shape->index,
                                static_cast<uint32_t>(ranks[i]), kNeighbourTag + direction, sends ? bytes : 0,
                                sends ? 0 : bytes});
      }
    }
    return bundle;
  });
}

void record_exchange(const Bundle& exchange) noexcept {
  for (MpiEvent part : exchange.parts) {
    part.action = part.action == MpiAction::start_send ? MpiAction::send : MpiAction::receive;
    rank::record(part);
  }
}

}  // namespace gpuprof::mpi
