#include "mpi/collectives.hpp"

#include <utility>

#include "mpi/messages.hpp"

namespace gpuprof::mpi {
namespace {

using spool::MpiAction;
using spool::MpiEvent;

struct Volume {
  uint64_t sent = 0;
  uint64_t received = 0;
  uint32_t root = MpiEvent::kNoRoot;
};

template <class Measure>
Operation collective(MPI_Comm comm, Measure measure) {
  const std::optional<Shape> shape = shape_of(comm);
  if (!shape) return {};
  const Volume volume = measure(*shape);
  return MpiEvent{.action = MpiAction::start_collective,
                  .communicator = shape->index,
                  .peer = volume.root,
                  .sent = volume.sent,
                  .received = volume.received};
}

}  // namespace

MPI_Count Parts::count_of(int rank) const {
  return counts_ != nullptr ? counts_[rank] : large_counts_ != nullptr ? large_counts_[rank] : count_;
}

uint64_t Parts::of(int rank) const {
  return bytes_of(count_of(rank), types_ != nullptr ? types_[rank] : type_);
}

uint64_t Parts::total(int ranks) const {
  if (counts_ == nullptr && large_counts_ == nullptr) return of(0) * ranks;
  MPI_Count items = 0;
  uint64_t bytes = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    if (types_ != nullptr) {
      bytes += of(rank);
    } else {
      items += count_of(rank);
    }
  }
  return bytes + bytes_of(items, type_);
}

Operation barrier(MPI_Comm comm) noexcept {
  return collective(comm, [](const Shape& /*shape*/) { return Volume{}; });
}

Operation one_to_all(MPI_Comm comm, int root, const Parts& at_root, const Parts& own,
                     const void* buffer) noexcept {
  return collective(comm, [&](const Shape& shape) -> Volume {
    if (root == MPI_PROC_NULL) return {0, 0, MpiEvent::kRootIsInOwnGroup};
    if (root == MPI_ROOT) return {at_root.total(shape.peers), 0, MpiEvent::kRootIsSelf};
    const auto named = static_cast<uint32_t>(root);
    if (shape.joins_groups || root != shape.rank) return {0, own.of(0), named};
    if (buffer == MPI_IN_PLACE) return {at_root.total(shape.size) - at_root.of(root), 0, named};
    return {at_root.total(shape.size), own.of(0), named};
  });
}

Operation all_to_one(MPI_Comm comm, int root, const Parts& at_root, const Parts& own,
                     const void* buffer) noexcept {
  Operation mirrored = one_to_all(comm, root, at_root, own, buffer);
  if (mirrored) std::swap(mirrored->sent, mirrored->received);
  return mirrored;
}

Operation all_to_all(MPI_Comm comm, const Parts& out, const Parts& in, const void* buffer) noexcept {
  return collective(comm, [&](const Shape& shape) -> Volume {
    const uint64_t received = in.total(shape.peers);
    if (buffer != MPI_IN_PLACE) return {out == in ? received : out.total(shape.peers), received};
    const uint64_t of_others = received - in.of(shape.rank);
    return {of_others, of_others};
  });
}

Operation all_gather(MPI_Comm comm, const Parts& own, const Parts& in, const void* buffer) noexcept {
  return collective(comm, [&](const Shape& shape) -> Volume {
    if (buffer != MPI_IN_PLACE) return {own.total(shape.peers), in.total(shape.peers)};
    return {in.of(shape.rank) * (shape.size - 1), in.total(shape.size) - in.of(shape.rank)};
  });
}

Operation reduce_scatter(MPI_Comm comm, const Parts& results, const void* buffer) noexcept {
  return collective(comm, [&](const Shape& shape) -> Volume {
    const uint64_t own = results.of(shape.rank);
    const uint64_t unsent = buffer == MPI_IN_PLACE ? own : 0;
    return {results.total(shape.size) - unsent, own * shape.peers - unsent};
  });
}

Operation scan(MPI_Comm comm, const Parts& own, bool sends_to_itself) noexcept {
  return collective(comm, [&](const Shape& shape) -> Volume {
    const int itself = sends_to_itself ? 1 : 0;
    return {own.total(shape.size - 1 - shape.rank + itself), own.total(shape.rank + itself)};
  });
}

void begin_collective(MPI_Comm comm) noexcept {
  if (is_known(comm)) rank::record({.action = MpiAction::begin_blocking_collective});
}

void end_collective(events::CollectiveOperation kind, Operation collective) noexcept {
  if (!collective) return;
  collective->tag = static_cast<uint32_t>(kind);
  collective->action = MpiAction::end_blocking_collective;
  rank::record(*collective);
}

}  // namespace gpuprof::mpi
