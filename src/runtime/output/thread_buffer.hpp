#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "channel/sender.hpp"
#include "runtime/hooks/hook_state.h"
#include "runtime/hooks/throttle.hpp"
#include "runtime/output/poll_answers.hpp"

namespace gpuprof::runtime {

struct CallPaths;

// The part of a thread's buffer that the hooks use.
struct HookState {
  // Records before it are complete.
  std::atomic<spool::Record*> cursor;
  // Null sends the next hook down the slow path.
  spool::Record* limit;
  // The stack frame of the hook that is writing, or 0. A signal handler's hooks must not write meanwhile.
  std::atomic<uintptr_t> busy;
  // A value of gpuprof_throttles. The thread will record no entry of the functions throttled until then.
  std::atomic<uint64_t> throttles_seen;
  // After this many skipped calls one takes the slow path, which removes the hooks of throttled functions.
  int64_t quick_skips;
  // A hook has run while the recording was paused.
  bool has_missed_calls;
  // The thread's own stack, and the last frame that was entered off it. It has no bytes while only other
  // stacks have been walked since a pause, so that its next entry takes the slow path.
  uintptr_t stack_bottom;
  uintptr_t stack_bytes;
  uintptr_t fiber_frame;
  uintptr_t stack_top;
  // The highest frame on it whose call has ended in a pause, or its bottom.
  uintptr_t missed_frame;
  // Marks the open calls whose entry was skipped. One that loses its slot only leaves a stray record.
  std::array<uintptr_t, 1U << GPUPROF_SKIPPED_BITS> skipped;

  // Its next record then takes the slow path, which walks the stack.
  void note_missed_calls() { has_missed_calls = true, limit = nullptr; }
  void note_missed_calls(uintptr_t ended_frame) {
    note_missed_calls();
    if (missed_frame < ended_frame && ended_frame < stack_top) missed_frame = ended_frame;
  }
  // 0 if there is none.
  uintptr_t take_missed_frame() {
    return missed_frame != stack_bottom ? std::exchange(missed_frame, stack_bottom) : 0;
  }
  bool is_on_own_stack(uintptr_t frame) const { return stack_bottom <= frame && frame < stack_top; }
  bool has_used_fibers(uintptr_t frame) const { return fiber_frame != 0 || !is_on_own_stack(frame); }
  // No frame is then near the last.
  void forget_fiber_frame() { fiber_frame = std::min<uintptr_t>(fiber_frame, 1); }
  // Has the own stack walked if this is the thread's first return there since a pause, and tells if it is.
  bool catch_up_if_back(uintptr_t frame) {
    if (stack_bytes != 0 || !is_on_own_stack(frame)) return false;
    note_missed_calls();
    return true;
  }

  uintptr_t& skipped_slot(uintptr_t mark) { return skipped[mark / 16 % skipped.size()]; }
  // For a frame that is being entered.
  bool may_begin_fiber(uintptr_t frame) {
    return frame - stack_bottom >= stack_bytes &&
           std::exchange(fiber_frame, frame) - frame + GPUPROF_NEAR_FRAME_BYTES >=
               2UL * GPUPROF_NEAR_FRAME_BYTES;
  }
};
static_assert(offsetof(HookState, skipped) == GPUPROF_HOOK_SKIPPED);
static_assert(offsetof(HookState, cursor) == GPUPROF_HOOK_CURSOR);
static_assert(offsetof(HookState, limit) == GPUPROF_HOOK_LIMIT);
static_assert(offsetof(HookState, busy) == GPUPROF_HOOK_BUSY);
static_assert(offsetof(HookState, throttles_seen) == GPUPROF_HOOK_THROTTLES_SEEN);
static_assert(offsetof(HookState, quick_skips) == GPUPROF_HOOK_QUICK_SKIPS);
static_assert(offsetof(HookState, has_missed_calls) == GPUPROF_HOOK_MISSED_CALLS);
static_assert(offsetof(HookState, stack_bottom) == GPUPROF_HOOK_STACK_BOTTOM);
static_assert(offsetof(HookState, stack_bytes) == GPUPROF_HOOK_STACK_BYTES);
static_assert(offsetof(HookState, fiber_frame) == GPUPROF_HOOK_FIBER_FRAME);
static_assert(offsetof(HookState, stack_top) == GPUPROF_HOOK_STACK_TOP);
static_assert(offsetof(HookState, missed_frame) == GPUPROF_HOOK_MISSED_FRAME);
static_assert(sizeof(spool::Record) == GPUPROF_RECORD_BYTES);
static_assert(spool::Record::pack(spool::RecordKind::function_leave, 0) == GPUPROF_PACKED_LEAVE);

// A ring in shared memory, as the thread that fills it sees it. When that has ended, another takes it.
class ThreadBuffer : public HookState {
 public:
  using Ring = channel::Ring;
  static constexpr size_t kLargeBytes = Ring::kSegments * Ring::kLargeSegment * sizeof(spool::Record);

  // It must lie in zeroed memory, of which it touches only what it needs.
  explicit ThreadBuffer(ThreadBuffer* older_buffer) noexcept;

  // The rest is for the owner, but for may_be_inside().
  void begin(const spool::Thread& thread) noexcept;
  void end() noexcept;

  bool is_large() const { return large_ != nullptr; }
  // The next segments lie in `memory`, which has kLargeBytes.
  void enlarge(std::byte* memory) { large_ = reinterpret_cast<spool::Record*>(memory); }
  bool has_gone_round() const { return ring.segments_filled - first_segment_ >= Ring::kSegments; }

  bool is_full() const { return cursor.load(std::memory_order_relaxed) >= segment_end_; }
  // When it is, in this order. If the ring is full, it waits for the spooler.
  void apply(const ThrottleRule& rule, const spool::ClockSample& start) noexcept;
  void next_segment(channel::Sender& spool) noexcept;

  // Lets the hooks take the quick path again, unless something is left for the slow one.
  void restore_limit() noexcept;

  // See Ring::deferred. `room` replaces the earlier, and gets its records.
  size_t deferred_room() const { return deferred_.size(); }
  void defer_into(std::span<spool::Record> room) noexcept;
  void defer(const spool::Record& record) noexcept;
  std::span<const spool::Record> take_deferred() noexcept;

  // Whether the owner may yet record the end of a call of this function.
  bool may_be_inside(uint64_t site) noexcept;

  // The count of pauses when its own stack was last walked.
  uint64_t pauses_caught_up;
  // Its set of CPU events, or a negative number.
  int cpu_event_set;
  // What quick_skips was last set to.
  int64_t skips_between_tries;

  PollAnswers poll_answers;
  // Null until a sampled process has recorded a call here.
  CallPaths* call_paths;
  ThreadBuffer* const older;
  alignas(64) Ring ring;

 private:
  void open_segment() noexcept;
  std::span<const spool::Record> segment(uint64_t number) const noexcept;

  spool::Record* large_;
  spool::Record* segment_end_;
  std::span<spool::Record> deferred_;
  uint64_t first_segment_;

  std::mutex throttle_mutex_;
  uint64_t segments_scanned_;
  Throttle throttle_;

  alignas(64) std::array<spool::Record, Ring::kSegments * Ring::kSmallSegment> small_;
};

}  // namespace gpuprof::runtime
