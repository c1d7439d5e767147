// The events of message passing.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuprof::events {

// A send as it begins, or a receive as it ends.
struct Message {
  bool is_send;
  uint32_t communicator;
  uint32_t peer_rank;
  uint32_t tag;
  uint64_t bytes;
  std::optional<uint64_t> request{};
};

// The other steps of what does not block.
struct Request {
  enum class Step : uint8_t { receive_posted, collective_posted, send_completed, tested, cancelled };

  Step step;
  uint64_t id;
};

// Numbered as in OTF2, which has more.
enum class CollectiveOperation : uint8_t {
  barrier,
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  allreduce,
  reduce,
  reduce_scatter,
  scan,
  exscan,
  reduce_scatter_block,
  // Such as a communicator. Its makers may or may not wait for each other.
  create_handle,
};

// Who cannot finish a collective before whom has begun it.
enum class CollectiveKind : uint8_t { barrier, all_to_all, one_to_all, all_to_one, prefix, handle, other };

// Of one that blocks.
struct CollectiveBegin {};

// A collective ends.
struct Collective {
  // As the root's own `root_rank`, on a communicator that joins two groups.
  static constexpr uint32_t kSelf = UINT32_MAX - 1;

  CollectiveOperation operation;
  uint32_t communicator;
  uint32_t root_rank;
  uint64_t bytes_sent;
  uint64_t bytes_received = 0;
  std::optional<uint64_t> request{};

  CollectiveKind kind() const {
    using enum CollectiveOperation;
    if (operation == bcast || operation == scatter || operation == scatterv)
      return CollectiveKind::one_to_all;
    if (operation == gather || operation == gatherv || operation == reduce) return CollectiveKind::all_to_one;
    if (operation == scan || operation == exscan) return CollectiveKind::prefix;
    if (operation == barrier) return CollectiveKind::barrier;
    if (operation == create_handle) return CollectiveKind::handle;
    return operation > reduce_scatter_block ? CollectiveKind::other : CollectiveKind::all_to_all;
  }
};

// Ranks of MPI_COMM_WORLD as triples of first, step and count, so that a regular group has one size at any
// scale. A step may wrap round.
using RankRuns = std::vector<uint32_t>;

inline void append_rank(RankRuns& runs, uint32_t rank) {
  if (!runs.empty()) {
    const uint32_t first = runs[runs.size() - 3];
    uint32_t& step = runs[runs.size() - 2];
    uint32_t& count = runs.back();
    if (count == 1) step = rank - first;
    if (rank == first + step * count) return void(++count);
  }
  runs.insert(runs.end(), {rank, 0, 1});
}

inline std::vector<uint64_t> ranks_in(const RankRuns& runs) {
  std::vector<uint64_t> ranks;
  for (size_t run = 0; run + 2 < runs.size(); run += 3) {
    for (uint32_t i = 0; i < runs[run + 2]; ++i) ranks.push_back(runs[run] + runs[run + 1] * i);
  }
  return ranks;
}

}  // namespace gpuprof::events
