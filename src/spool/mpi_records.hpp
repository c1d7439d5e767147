// What a spool holds of MPI.
#pragma once

#include <cstdint>
#include <string>

#include "events/messages.hpp"

namespace gpuprof::spool {

// The ids of MPI's functions start here, above those of CUDA's.
inline constexpr uint32_t kFirstMpiCall = 1U << 23U;

enum class MpiAction : uint8_t {
  send = 0,
  receive = 1,
  start_send = 2,
  complete_send = 3,
  start_receive = 4,
  complete_receive = 5,
  start_collective = 6,
  complete_collective = 7,
  begin_blocking_collective = 8,
  end_blocking_collective = 9,
  test_in_vain = 10,
  cancel = 11,
  // As complete_receive, with the length of its buffer.
  complete_unmeasured_receive = 12,
  begin_window_collective = 13,
  // `communicator` is the index of a Window, and `tag` a WindowAccess or a WindowSync::Step. For the second,
  // `peer` may be the index of a RankGroup, and `sent` is 1 if it completes the transfers to those ranks.
  access_window = 14,
  synchronise_window = 15,
  // Never stored. The wrappers give it to a request that stands for several operations.
  start_bundle = 255,
};

// It is stored as one mpi_event record, after as many mpi_operand records as it has counts of bytes.
struct MpiEvent {
  static constexpr uint32_t kNoRoot = UINT32_MAX;
  // For a collective between two groups.
  static constexpr uint32_t kRootIsSelf = UINT32_MAX - 1;
  static constexpr uint32_t kRootIsInOwnGroup = UINT32_MAX - 2;

  MpiAction action = MpiAction::send;
  // The index of a Communicator.
  uint32_t communicator = 0;
  // A rank in that communicator. For a collective, its root.
  uint32_t peer = 0;
  // For a collective, a CollectiveOperation.
  uint32_t tag = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t request = 0;

  bool starts() const {
    return action == MpiAction::send || action == MpiAction::start_send ||
           action == MpiAction::start_receive || action == MpiAction::start_collective ||
           action == MpiAction::begin_blocking_collective || action == MpiAction::begin_window_collective ||
           action == MpiAction::access_window;
  }
  bool ends_collective() const {
    return action == MpiAction::complete_collective || action == MpiAction::end_blocking_collective;
  }
  bool is_of_window() const {
    return action == MpiAction::access_window || action == MpiAction::synchronise_window;
  }
  bool has_sent() const {
    return action == MpiAction::send || action == MpiAction::start_send || ends_collective() ||
           is_of_window();
  }
  bool has_received() const {
    return action == MpiAction::receive || action == MpiAction::complete_receive || ends_collective() ||
           action == MpiAction::complete_unmeasured_receive || action == MpiAction::access_window;
  }
};

// A later one of the same index gives it a new name.
struct Communicator {
  static constexpr uint32_t kMaxIndex = (1U << 24U) - 1;
  static constexpr uint64_t kNoKey = 0;
  static constexpr uint64_t kWorldKey = 1;
  static constexpr uint64_t kSelfKey = 2;

  uint32_t index = 0;
  // The same in all its members, and for no other communicator of the job.
  uint64_t key = kNoKey;
  uint64_t parent_key = kNoKey;
  std::string name{};
  events::RankRuns group{};
  // Only if it joins two groups. Then `group` is the lesser, whichever the process is in.
  events::RankRuns other_group{};
};

// A later one of the same index gives it a new name.
struct Window {
  uint32_t index = 0;
  // These are as a Communicator's key.
  uint64_t key = 0;
  uint64_t communicator = 0;
  std::string name{};
};

// Those that a call of a window synchronises with.
struct RankGroup {
  uint32_t index = 0;
  events::RankRuns ranks{};
};

// At `ticks` the monotonic clock of some rank on this host read `nanoseconds`, and rank 0's `offset` more.
struct ClockOffset {
  uint64_t ticks = 0;
  uint64_t nanoseconds = 0;
  int64_t offset = 0;
  // By how much the offset may be wrong.
  uint64_t error = 0;
};

// How far a rank has come. One that GPUPROF_RANKS leaves out has a spool of only its Process, Rank and this.
enum class RankStage : uint8_t { left_out = 0, finalised = 1, aborted = 2 };
struct RankProgress {
  RankStage stage = RankStage::left_out;
};

}  // namespace gpuprof::spool
