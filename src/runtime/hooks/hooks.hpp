// The hot path: a clock read and one record in the calling thread's buffer.
#pragma once

#include <atomic>
#include <cstdint>

#include "channel/clock.hpp"
#include "runtime/output/thread_buffer.hpp"

namespace gpuprof::runtime {

// It has a page to itself, which a fork zeroes in the child.
#if defined(__x86_64__)
struct alignas(4096) HookMode : std::atomic<uint8_t> {
#else
struct alignas(65536) HookMode : std::atomic<uint8_t> {
#endif
  using atomic::operator=;
};

}  // namespace gpuprof::runtime

// Shared with the hooks in assembly.
#pragma GCC visibility push(hidden)
extern "C" {
extern gpuprof::runtime::HookMode gpuprof_hook_mode;
extern __thread gpuprof::runtime::HookState* gpuprof_hook_state __attribute__((tls_model("initial-exec")));
}
#pragma GCC visibility pop

namespace gpuprof::runtime {

class Recorder;
using channel::ticks;

// With `counts`, every record takes the slow path, which reads the CPU's counters.
void start_hooks(Recorder& recorder, bool clock_is_tsc, bool counts);
void pause_hooks(bool paused);
void stop_hooks();
// True from start_hooks() to stop_hooks(), pauses included.
bool is_recording() noexcept;

uint64_t count_of_pauses() noexcept;

// For GPUPROF_HOOKS_UNKNOWN. A forked child begins its own recording here.
[[gnu::cold, gnu::noinline]] uint8_t find_hook_mode() noexcept;
inline uint8_t hook_mode() noexcept {
  const uint8_t mode = gpuprof_hook_mode.load(std::memory_order_relaxed);
  return mode != GPUPROF_HOOKS_UNKNOWN ? mode : find_hook_mode();
}
inline bool hooks_are_on() noexcept { return hook_mode() != GPUPROF_HOOKS_OFF; }

// Null if the thread is not recorded.
HookState* register_this_thread() noexcept;
// For a thread that has used up its quick skips.
void tend_throttled_functions() noexcept;

// For a thread's first record, a full segment, a hook inside a hook, the end of a run of calls, and the first
// record after a pause.
[[gnu::noinline]] void append_slowly(uint64_t kind_and_subject, uint64_t detail, uintptr_t frame,
                                     uint64_t since = 0) noexcept;

// The fences keep the compiler from moving a record's stores out from under `busy`.
inline void mark_busy(HookState& state, uintptr_t frame) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.busy.store(frame, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// `frame` is an address on the stack at the depth of the caller. `since` dates the record back, to a time at
// which this thread has made no other since.
inline void append(uint64_t kind_and_subject, uint64_t detail, uintptr_t frame, uint64_t since = 0) noexcept {
  const uint8_t mode = hook_mode();
  if (mode == GPUPROF_HOOKS_OFF) return;
  HookState* const state = gpuprof_hook_state;
  if (mode != GPUPROF_HOOKS_COUNTING && state != nullptr && state->busy.load(std::memory_order_relaxed) == 0)
      [[likely]] {
    mark_busy(*state, frame);
    spool::Record* const slot = state->cursor.load(std::memory_order_relaxed);
    if (slot < state->limit) [[likely]] {
      *slot = {since != 0 ? since : ticks(), kind_and_subject, detail};
      state->cursor.store(slot + 1, std::memory_order_release);
      return mark_busy(*state, 0);
    }
  }
  append_slowly(kind_and_subject, detail, frame, since);
}

[[gnu::noinline]] void append_stack_in_use(uintptr_t frame, uint64_t since) noexcept;

// Before a record of this kind. Only those of functions tell which stack they are on, and a thread that has
// fibers may have switched unseen.
[[gnu::always_inline]] inline void tell_stack_before(spool::RecordKind kind, uint64_t since) noexcept {
  using enum spool::RecordKind;
  if (kind != call_enter && kind != call_leave && kind != region_enter && kind != region_leave &&
      kind != mark && kind != team_begin && kind != construct_leave)
    return;
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (const HookState* const state = gpuprof_hook_state; state != nullptr && state->has_used_fibers(frame))
      [[unlikely]]
    append_stack_in_use(frame, since);
}

[[gnu::always_inline]] inline void append(spool::RecordKind kind, uint64_t subject = 0, uint64_t detail = 0,
                                          uint64_t since = 0) noexcept {
  tell_stack_before(kind, since);
  append(spool::Record::pack(kind, subject), detail, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)),
         since);
}

// For the end of something whose beginning was recorded.
[[gnu::always_inline]] inline void append_even_if_paused(spool::RecordKind kind, uint64_t subject = 0,
                                                         uint64_t detail = 0, uint64_t since = 0) noexcept {
  if (hooks_are_on()) return append(kind, subject, detail, since);
  append_slowly(spool::Record::pack(kind, subject), detail,
                reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), since);
}

// See Ring::team_joined.
inline void record_end_of_team(channel::Ring& own) noexcept {
  if (const uint64_t time = own.team_joined.exchange(0, std::memory_order_relaxed))
    append_even_if_paused(spool::RecordKind::team_end, spool::TeamRecord::kOfWorker, 0, time);
}

}  // namespace gpuprof::runtime
