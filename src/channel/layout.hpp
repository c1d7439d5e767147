// The memory that recorded processes share with their spooler, the process that writes their spools. What a
// process has put there is safe, however it ends. A family is a process and those that stem from it.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>

#include "channel/address.hpp"
#include "channel/call_run.hpp"
#include "channel/flush_requests.hpp"
#include "channel/futex.hpp"
#include "common/process_status.hpp"
#include "spool/records.hpp"

namespace gpuprof::channel {

// Change it with anything below: processes of two installations must not share a spooler.
inline constexpr uint32_t kLayoutVersion = 9;

struct FamilyBlock {
  // Tells the family's segments from others of the same id, in another IPC namespace.
  uint64_t nonce;
  bool clock_is_tsc;
  ProcessStatus spooler;
  SpoolerAddress address;
  // A robust one, which the spooler holds for as long as it lives.
  pthread_mutex_t spooler_life;
  // Aligned, as the size of a mutex differs between an emulated program and its spooler.
  alignas(128) std::atomic<bool> spooler_has_died;
  Futex work;
  // Each is 0, or 1 more than the id of a new ProcessBlock's segment.
  std::array<std::atomic<int>, 64> arrivals;
  std::atomic<uint64_t> unrecorded_forks;
  // The latest signals to end that processes have sent: the sender's serial in the upper half, and the pid.
  std::array<std::atomic<uint64_t>, 1024> kills;
  std::atomic<uint32_t> kill_count;
};

// An address in the recorded process.
using Address = uint64_t;

// The records of one thread after another. The thread fills the segments in turn, and the spooler drains
// them.
struct Ring {
  enum class State : uint32_t { free, filling, closed };
  static constexpr size_t kSegments = 4;
  // A thread that records little keeps small segments, so that thousands of threads need little memory.
  static constexpr size_t kSmallSegment = 128;
  static constexpr size_t kLargeSegment = 16384;

  // One word, so that a segment's place and size change together.
  static constexpr uint64_t pack_segment(Address first, bool is_large) { return first | (is_large ? 1 : 0); }
  static constexpr Address first_of(uint64_t segment) { return segment & ~uint64_t{1}; }
  static constexpr size_t records_of(uint64_t segment) {
    return (segment & 1U) != 0 ? kLargeSegment : kSmallSegment;
  }

  Address older_ring;
  // Of the word that holds the address after the last complete record.
  Address cursor;
  // Of the count of throttled calls that the thread may skip before it looks at ProcessBlock::is_review_due.
  Address quick_skips;
  std::atomic<State> state;
  spool::Thread thread;
  std::array<std::atomic<uint64_t>, kSegments> segments;
  std::atomic<uint64_t> segments_filled;
  std::atomic<uint64_t> segments_drained;
  // The records of a signal handler that has interrupted a hook. They follow the ring's, and wait here until
  // that hook is done.
  Address deferred;
  std::atomic<size_t> deferred_count;
  // Its records come before those.
  CallRun run;
  // When the OpenMP team ended in whose last barrier the thread is, or 0. The team's master writes it.
  alignas(64) std::atomic<uint64_t> team_joined;
};

// A message is a MessageHeader and its payload.
enum class MessageKind : uint32_t {
  packet,
  // A ClosingRemark, and then a packet or nothing. The spool gets the last of each when the process has
  // ended.
  closing_remark,
  module,          // a LoadedModule, and then the loader's name for it
  text,            // the id of a Label, and then its text
  save,            // all that was recorded before is to be in the spool
  expect_job,      // before MPI_Init
  join_job,        // after it: a JobRank. It is answered in ProcessBlock::membership
  start_sampling,  // the Address of a StackBlock
  take_notices,    // ProcessBlock::gpu_flushes is answered from now on; see signal_notice.hpp
};

struct MessageHeader {
  MessageKind kind;
  uint32_t bytes;
};

enum class ClosingRemark : uint8_t { gpu, window, select_file };

struct LoadedModule {
  uint64_t load_bias;
  uint64_t begin;
  uint64_t end;
  // When it took the addresses of an earlier module, or 0.
  uint64_t ticks;
  bool is_hooked;
  uint8_t build_id_bytes;
  std::array<char, 64> build_id;
};

struct JobRank {
  uint32_t rank;
  uint32_t size;
  bool is_open_mpi;
};

struct JobMembership {
  bool is_in_recorded_job;
  bool is_recorded;
  // Every rank of the job has gpuprof, and has been told the same.
  bool has_all_ranks;
};

// See rendezvous.hpp.
struct JobMarks {
  std::array<std::array<char, PATH_MAX>, 3> paths;
};

enum class Admission : uint32_t { awaited, granted, refused };

// A segment that rings are cut from.
struct Arena {
  int segment;
  Address begin;
  uint64_t bytes;
  std::atomic<Admission> admission;
};

// How a process means to end. One that goes without saying was cut short.
enum class Ending : uint32_t { none, exit, exec };

struct CountedLoss {
  std::atomic<bool> is_named;
  std::array<char, 160> description;
  std::atomic<uint64_t> count;
};

struct ThrottledSite {
  std::atomic<uint64_t> site;
  uint64_t ticks;
};

// A call of a hook that the process has made idle by changing its first byte.
struct RemovedHook {
  Address address;
  uint8_t opcode;
  std::array<uint8_t, 5> idle_code;
};

// It begins the first arena of a process.
struct ProcessBlock {
  static constexpr size_t kMaxThrottled = 4096;

  uint64_t nonce;
  // The serial of the process that forked this one, or 0, and how much of its messages holds here too.
  uint32_t forked_from;
  uint64_t inherited_bytes;
  bool may_become_rank;
  // See spooler/bystanders.hpp. The process clears it.
  std::atomic<bool> is_bystander;
  // A thread could not go on until its ring was drained, which a bystander's are not.
  std::atomic<bool> has_awaited_ring;
  // It is a bystander, and its run has ended.
  std::atomic<bool> is_left_behind;

  // The spooler sets these.
  uint32_t serial;
  uint64_t first_ticks;
  // The first process of the family, or what it became by exec. Only that one waits for the merge.
  bool is_root;
  JobMarks job_marks;
  JobMembership membership;
  std::atomic<bool> has_membership;
  std::atomic<bool> is_stopped;
  std::atomic<bool> may_end;
  Futex progress;

  std::atomic<Ending> ending;
  std::atomic<int> exit_status;
  std::atomic<uint64_t> ending_ticks;
  std::atomic<uint64_t> ending_cpu_nanoseconds;
  // It records nothing more.
  std::atomic<bool> is_finished;

  std::atomic<uint32_t> arena_count;
  std::array<Arena, 256> arenas;
  std::atomic<Address> newest_ring;

  // For what a hook or a signal handler has to say, which cannot take the lock of the messages.
  std::array<CountedLoss, 48> losses;
  std::array<ThrottledSite, kMaxThrottled> throttled;
  // See spooler/throttle_review.hpp. The two counts are places in the queue.
  std::array<RemovedHook, 4096> removed_hooks;
  std::atomic<uint64_t> hooks_removed;
  std::atomic<uint64_t> hooks_restored;
  std::atomic<bool> is_review_due;

  alignas(64) FlushRequests gpu_flushes;

  // Counts of bytes since the start.
  alignas(64) std::atomic<uint64_t> messages_written;
  alignas(64) std::atomic<uint64_t> messages_read;
  std::atomic<uint64_t> messages_served;
  alignas(64) std::array<std::byte, 512 << 10> messages;
};

}  // namespace gpuprof::channel
