#include "runtime/hooks/hooks.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "common/signals.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/hooks/stack_walk.hpp"
#include "runtime/output/recorder.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

extern "C" {
constinit gpuprof::runtime::HookMode gpuprof_hook_mode{};
__thread gpuprof::runtime::HookState* gpuprof_hook_state = nullptr;
// XSAVE, or SVE.
[[gnu::visibility("hidden")]] bool gpuprof_has_wide_registers = false;
}

namespace gpuprof::runtime {
namespace {

std::atomic<Recorder*> the_recorder = nullptr;
std::atomic<uint64_t> pause_count = 0;
std::atomic<uint8_t> mode_when_not_paused = GPUPROF_HOOKS_OFF;

void store(Recorder& recorder, ThreadBuffer& buffer, const spool::Record& record) {
  if (buffer.is_full()) recorder.make_room(buffer);
  spool::Record* const slot = buffer.cursor.load(std::memory_order_relaxed);
  *slot = record;
  buffer.cursor.store(slot + 1, std::memory_order_release);
}

void store_deferred(Recorder& recorder, ThreadBuffer& buffer) {
  const SignalsBlocked blocked;
  for (const spool::Record& record : buffer.take_deferred()) store(recorder, buffer, record);
}

void store_run(Recorder& recorder, ThreadBuffer& buffer) {
  channel::CallRun& run = buffer.ring.run;
  run.for_each_record(std::exchange(run.size, 0),
                      [&](const spool::Record& record) { store(recorder, buffer, record); });
}

// `next` is the record that has led to this, with the frame of its hook. A thread must begin first, an
// entry follows the record of its fiber, and the stack is in pieces while greenlets switch.
void store_stack(ThreadBuffer& buffer, const spool::Record& next) {
  using enum spool::RecordKind;
  const spool::RecordKind kind = next.kind();
  if (kind == thread_begin || kind == fiber_root || kind == greenlet || kind == calls_ended) return;
  buffer.has_missed_calls = false;
  buffer.forget_fiber_frame();
  // A fiber's calls lie under those of the thread's own stack, which cannot be walked from there.
  const uintptr_t ended = buffer.take_missed_frame();
  if (buffer.is_on_own_stack(next.detail))
    buffer.pauses_caught_up = pause_count;
  else if (ended != 0)
    store(*the_recorder, buffer, {next.time, spool::Record::pack(calls_ended, 0), ended});
  buffer.stack_bytes = buffer.pauses_caught_up == pause_count ? buffer.stack_top - buffer.stack_bottom : 0;
  walk_hooked_functions(
      next,
      [](void* into, const spool::Record& record) {
        store(*the_recorder, *static_cast<ThreadBuffer*>(into), record);
      },
      &buffer);
}

void store_with_counts(Recorder& recorder, ThreadBuffer& buffer, uint64_t kind_and_subject, uint64_t detail,
                       uint64_t since) {
  CpuCounters::Values counts;
  const size_t events = mode_when_not_paused == GPUPROF_HOOKS_COUNTING
                            ? recorder.cpu_counters().read(buffer.cpu_event_set, counts)
                            : 0;
  const uint64_t now = since != 0 ? since : ticks();
  for (size_t i = 0; i < events; ++i)
    store(recorder, buffer,
          {now, spool::Record::pack(spool::RecordKind::cpu_count, i), static_cast<uint64_t>(counts[i])});
  store(recorder, buffer, {now, kind_and_subject, detail});
}

// Asked while the thread is marked as busy, which keeps the function's hooks in place until it has answered.
bool skips_entry_after_all(ThreadBuffer& buffer, const spool::Record& record) {
  const uint64_t throttles = gpuprof_throttles;
  if (record.kind() != spool::RecordKind::function_enter || buffer.throttles_seen == throttles) return false;
  const bool skips = is_skipped(record.subject());
  if (skips) buffer.skipped_slot(record.detail) = record.detail;
  buffer.throttles_seen = throttles;
  return skips;
}

}  // namespace

void start_hooks(Recorder& recorder, bool clock_is_tsc, bool counts) {
#if defined(__x86_64__)
  unsigned unused = 0;
  unsigned features = 0;
  gpuprof_has_wide_registers =
      __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_OSXSAVE) != 0;
#else
  gpuprof_has_wide_registers = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
#endif
  // Before Linux 4.14 only a fork that runs the handlers is noticed.
  madvise(&gpuprof_hook_mode, sizeof gpuprof_hook_mode, MADV_WIPEONFORK);
  // The loader binds libgcc's calls as they are first made, for which a small fiber may have no room.
  visit_frames([](_Unwind_Context* /*context*/) { return false; });
  the_recorder = &recorder;
  mode_when_not_paused = counts         ? GPUPROF_HOOKS_COUNTING
                         : clock_is_tsc ? GPUPROF_HOOKS_TSC
                                        : GPUPROF_HOOKS_MONOTONIC;
  pause_hooks(false);
}

uint64_t count_of_pauses() noexcept { return pause_count; }

void pause_hooks(bool paused) {
  if (paused) ++pause_count;
  gpuprof_hook_mode = paused ? GPUPROF_HOOKS_OFF : mode_when_not_paused.load();
  // Another thread may have stopped them meanwhile.
  if (!is_recording()) gpuprof_hook_mode = GPUPROF_HOOKS_OFF;
}

void stop_hooks() {
  mode_when_not_paused = GPUPROF_HOOKS_OFF;
  gpuprof_hook_mode = GPUPROF_HOOKS_OFF;
}

bool is_recording() noexcept {
  hook_mode();
  return mode_when_not_paused != GPUPROF_HOOKS_OFF;
}

uint8_t find_hook_mode() noexcept {
  if (the_recorder != nullptr) current_session()->adopt_forked_child();
  return std::max<uint8_t>(gpuprof_hook_mode, GPUPROF_HOOKS_OFF);
}

HookState* register_this_thread() noexcept {
  if (!is_recording()) return nullptr;
  const int saved_errno = errno;
  HookState* const state = the_recorder.load()->register_this_thread();
  errno = saved_errno;
  return state;
}

void tend_throttled_functions() noexcept {
  const int saved_errno = errno;
  the_recorder.load()->tend_throttled_functions(*static_cast<ThreadBuffer*>(gpuprof_hook_state));
  errno = saved_errno;
}

void append_slowly(uint64_t kind_and_subject, uint64_t detail, uintptr_t frame, uint64_t since) noexcept {
  if (!is_recording()) return;
  const int saved_errno = errno;
  Recorder& recorder = *the_recorder;
  auto* buffer = static_cast<ThreadBuffer*>(gpuprof_hook_state);
  if (buffer == nullptr) buffer = recorder.register_this_thread();
  if (buffer != nullptr) {
    // A hook that is busy further up the stack was interrupted by the signal handler that we are in. One at
    // our own depth is our caller, and one further down was left by a handler's longjmp.
    const uintptr_t busy = buffer->busy.load(std::memory_order_relaxed);
    const uintptr_t top = buffer->ring.thread.stack_top;
    if (busy != 0 && top - frame > top - busy) {
      recorder.defer(*buffer, {since != 0 ? since : ticks(), kind_and_subject, detail});
    } else {
      mark_busy(*buffer, frame);
      if (buffer->ring.run.size > 0) store_run(recorder, *buffer);
      if (buffer->ring.deferred_count > 0) store_deferred(recorder, *buffer);
      if (buffer->has_missed_calls && hooks_are_on())
        store_stack(*buffer, {since != 0 ? since : ticks(), kind_and_subject, frame});
      if (!skips_entry_after_all(*buffer, {0, kind_and_subject, detail}))
        store_with_counts(recorder, *buffer, kind_and_subject, detail, since);
      buffer->restore_limit();
      mark_busy(*buffer, 0);
    }
  }
  errno = saved_errno;
}

}  // namespace gpuprof::runtime
