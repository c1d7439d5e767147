#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

#include "runtime/hook_state.h"
#include "runtime/throttle.hpp"
#include "spool/writer.hpp"

namespace gpuprof::runtime {

// The part of a thread's buffer that the hooks use.
struct HookState {
  // Records before it are complete.
  std::atomic<spool::Record*> cursor;
  spool::Record* limit;
  // The stack frame of the hook that is writing, or 0. A signal handler's hooks must not write meanwhile.
  std::atomic<uintptr_t> busy;
  // A value of gpuprof_throttles. The thread will record no entry of the functions throttled until then.
  std::atomic<uint64_t> throttles_seen;
  // Marks the open calls whose entry was skipped. One that loses its slot only leaves a stray record.
  std::array<uintptr_t, 1U << GPUPROF_SKIPPED_BITS> skipped;

  uintptr_t& skipped_slot(uintptr_t mark) { return skipped[mark / 16 % skipped.size()]; }
};
static_assert(offsetof(HookState, skipped) == GPUPROF_HOOK_SKIPPED);
static_assert(offsetof(HookState, cursor) == GPUPROF_HOOK_CURSOR);
static_assert(offsetof(HookState, limit) == GPUPROF_HOOK_LIMIT);
static_assert(offsetof(HookState, busy) == GPUPROF_HOOK_BUSY);
static_assert(offsetof(HookState, throttles_seen) == GPUPROF_HOOK_THROTTLES_SEEN);
static_assert(sizeof(spool::Record) == GPUPROF_RECORD_BYTES);
static_assert(spool::Record::pack(spool::RecordKind::function_leave, 0) == GPUPROF_PACKED_LEAVE);

// A ring of segments that one thread fills and any thread drains to the spool. Allocates nothing.
class ThreadBuffer : public HookState {
 public:
  static constexpr size_t kSegmentRecords = 16384;
  static constexpr size_t kSegments = 4;

  // Null if there is no memory. It comes from mmap, since a hook may run inside the program's own malloc.
  static ThreadBuffer* create(const spool::Thread& thread, bool touches_pages) noexcept;
  void destroy() noexcept;

  // For the owner, when the cursor has reached the limit. If the ring is full, it drains the ring itself.
  void next_segment(spool::Writer& spool) noexcept;

  // For the owner, before next_segment().
  void apply(const ThrottleRule& rule, const spool::ClockSample& start) noexcept;
  // For any thread. Whether the owner may yet record the end of a call of this function.
  bool may_be_inside(uint64_t site) noexcept;

  enum class Drain { full_segments, everything };
  void drain(spool::Writer& spool, Drain what) noexcept;

  const spool::Thread& thread() const { return thread_; }

  // For the owner: its set of CPU events, or a negative number.
  int cpu_event_set = -1;

  // For the registry.
  ThreadBuffer* next = nullptr;
  bool announced = false;
  std::atomic<bool> retired = false;

 private:
  explicit ThreadBuffer(const spool::Thread& thread) noexcept;
  spool::Record* segment(uint64_t number) noexcept { return &records_[number % kSegments * kSegmentRecords]; }

  spool::Thread thread_;
  std::atomic<uint64_t> segments_filled_ = 0;

  std::mutex throttle_mutex_;
  uint64_t segments_scanned_ = 0;

  // The draining side has a cache line to itself.
  alignas(64) std::mutex drain_mutex_;
  std::atomic<uint64_t> segments_drained_ = 0;
  size_t records_drained_ = 0;

  // Left uninitialised, so that a quiet thread never touches their pages.
  alignas(64) std::array<spool::Record, kSegments * kSegmentRecords> records_;
  std::array<std::byte, spool::Writer::scratch_bytes(kSegmentRecords)> scratch_;
  Throttle throttle_;
};

}  // namespace gpuprof::runtime
