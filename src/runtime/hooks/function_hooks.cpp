// What compilers call as a function begins and ends, apart from the hooks in assembly.

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/named_frames.hpp"
#include "runtime/hooks/paused_calls.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/hooks/stack_walk.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace gpuprof::runtime {
namespace {

using spool::Record;
using spool::RecordKind;

static_assert(Record::kTailCallsReturned == GPUPROF_TAIL_CALLS_RETURNED);

// `mark` tells this call from the thread's other open ones.
bool skips_enter(uint64_t site, uintptr_t mark) {
  if (!gpuprof_skips_sites.load(std::memory_order_relaxed)) return false;
  HookState* const state = gpuprof_hook_state != nullptr ? gpuprof_hook_state : register_this_thread();
  if (state == nullptr) return true;
  if (state->quick_skips < 0) tend_throttled_functions();
  const bool skips = is_skipped(site);
  state->quick_skips -= skips ? 1 : 0;
  if (skips || state->skipped_slot(mark) == mark) state->skipped_slot(mark) = skips ? mark : 0;
  return skips;
}

void enter_in_pause(uintptr_t function, uintptr_t frame) {
  if (count_of_pauses() == 0) return;
  add_site(function);
  if (HookState* const state = gpuprof_hook_state)
    state->note_missed_calls(), PausedCall(*state, frame + function).begin();
}

bool skips_leave_in_pause(uintptr_t mark) {
  HookState* const state = gpuprof_hook_state;
  if (state == nullptr || count_of_pauses() == 0) return true;
  state->note_missed_calls();
  return PausedCall(*state, mark).end();
}

// Any fiber may have begun or gone on in a pause. It is looked at again if this table forgets it.
bool is_first_entry_since_pause(uintptr_t frame) {
  static std::array<std::atomic<uint64_t>, 1U << 14U> entered{};
  const uint64_t pauses = count_of_pauses();
  if (pauses == 0) return false;
  const uint64_t entry = frame ^ pauses << 48U;
  return entered[static_cast<uint32_t>(frame) * GPUPROF_SITE_MULTIPLIER >> 18U].exchange(entry) != entry;
}

// It may have no room for the unwinder.
bool is_on_signal_stack() {
  stack_t stack{};
  return syscall(SYS_sigaltstack, nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

void append_root(uintptr_t return_address, uintptr_t frame, uint64_t since = 0) {
  if (const std::optional<StackRoot> root = near_root_of_stack(return_address, frame))
    append(Record::pack(RecordKind::fiber_root, root->return_address & spool::StackFrame::kBits), root->top,
           frame, since);
}

void note_root_of_fiber(uintptr_t return_address, uintptr_t frame) {
  HookState* const state = gpuprof_hook_state != nullptr ? gpuprof_hook_state : register_this_thread();
  if (state == nullptr || !state->may_begin_fiber(frame) || state->catch_up_if_back(frame)) return;
  const bool has_missed_calls = is_first_entry_since_pause(frame);
  if ((!has_missed_calls && is_in_recorded_function(return_address)) || is_on_signal_stack()) return;
  append_root(return_address, frame);
  if (has_missed_calls) state->note_missed_calls();
}

bool skips_leave(uintptr_t mark) {
  return gpuprof_skips_sites.load(std::memory_order_relaxed) && gpuprof_hook_state != nullptr &&
         gpuprof_hook_state->skipped_slot(mark) == mark;
}

// A program that is linked to a fixed address stands in for a library's function with a stub of its own.
bool is_stub(uintptr_t function, uintptr_t body) { return function <= UINT32_MAX && body > UINT32_MAX; }

}  // namespace

void append_stack_in_use(uintptr_t frame, uint64_t since) noexcept {
  if (!hooks_are_on() || !current_session()->modules().has_hooks()) return;
  HookState& state = *gpuprof_hook_state;
  state.fiber_frame = std::max<uintptr_t>(state.fiber_frame, 1);
  state.catch_up_if_back(frame);
  if (!state.is_on_own_stack(frame) && is_first_entry_since_pause(frame) && !is_on_signal_stack()) {
    append_root(0, frame, since);
    state.note_missed_calls();
  }
  append(Record::pack(RecordKind::stack_in_use, 0), frame, frame, since);
}

}  // namespace gpuprof::runtime

using namespace gpuprof::runtime;

extern "C" {

[[gnu::visibility("hidden")]] void gpuprof_record_slowly(uint64_t kind_and_subject,
                                                         uintptr_t frame) noexcept {
  const uint64_t subject = kind_and_subject & ~GPUPROF_PACKED_LEAVE;
  // Even in a pause, as the next function at this depth would seem to be the tail call's callee.
  if (subject == Record::kTailCallsReturned) return append_slowly(kind_and_subject, frame, frame);
  if (!hooks_are_on()) return;
  if (subject != kind_and_subject)
    return append_slowly(GPUPROF_PACKED_LEAVE | (subject != 0 ? follow_tail_call(subject, frame) : 0), frame,
                         frame);
  HookState* const state = gpuprof_hook_state;
  // The caller had begun to write, and another thread has throttled the function since.
  if (state != nullptr && state->busy == frame) mark_busy(*state, 0);
  if (skips_enter(subject, frame)) return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the hooks give addresses as numbers.
  note_root_of_fiber(*reinterpret_cast<const uintptr_t*>(frame), frame);
  append_slowly(subject, frame, frame);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the compilers chose these names.
void __cyg_profile_func_enter(void* function, void* return_address) {
  const auto given = reinterpret_cast<uintptr_t>(function);
  const uintptr_t frame = hooked_frame(__builtin_frame_address(0));
  if (!hooks_are_on()) return enter_in_pause(given, frame);
  const auto body = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const uintptr_t site = is_stub(given, body) ? body : given;
  if (skips_enter(site, frame + given)) return;
  note_root_of_fiber(reinterpret_cast<uintptr_t>(return_address), frame);
  append(Record::pack(RecordKind::named_enter,
                      Record::named(site, activation_of(reinterpret_cast<uintptr_t>(return_address)))),
         frame, frame);
}

void __cyg_profile_func_exit(void* function, void* return_address) {
  const auto given = reinterpret_cast<uintptr_t>(function);
  const auto body = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const uintptr_t frame = hooked_frame(__builtin_frame_address(0));
  const bool is_paused = !hooks_are_on();
  if (is_paused ? skips_leave_in_pause(frame + given) : skips_leave(frame + given)) return;
  const uint64_t record = Record::pack(
      RecordKind::named_leave, Record::named(is_stub(given, body) ? body : given,
                                             activation_of(reinterpret_cast<uintptr_t>(return_address))));
  is_paused ? append_slowly(record, frame, frame) : append(record, frame, frame);
}
// NOLINTEND(bugprone-reserved-identifier)
}
