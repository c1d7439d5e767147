#include "runtime/sources/cuda/call_stacks.hpp"

#include <unordered_map>
#include <utility>

#include "common/floating_point.hpp"
#include "common/prefetch.hpp"
#include "runtime/core/per_thread.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/backtrace.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/tail_calls.hpp"
#include "runtime/sources/cuda/start_up.hpp"
#include "runtime/sources/stacks/call_path.hpp"

namespace gpuprof::runtime {
namespace {

// CUPTI and the CUDA runtime take about a dozen of these.
constexpr size_t kMaxFrames = 40;
constexpr size_t kMaxKnownStacks = 4096;

struct SlotContents {
  const uintptr_t* slot;
  uintptr_t contents;
};

struct KnownStack {
  std::vector<SlotContents> slots;
  uint32_t id = 0;

  // Innermost first: each match shows that the next slot is in a live frame, and so may be read.
  [[gnu::no_sanitize_address]] bool is_current() const {
    for (const SlotContents& remembered : slots) {
      if (*remembered.slot != remembered.contents) return false;
    }
    return true;
  }
};

struct KnownStacks {
  // By the frame that was innermost.
  std::unordered_multimap<const void*, KnownStack> all;
  // A loop of launches finds its stack here, without the table's cache misses.
  const void* last_frame = nullptr;
  const KnownStack* last = nullptr;
};

struct Unwinding {
  const void* innermost;
  std::vector<uint64_t> addresses{};
  std::vector<SlotContents> slots{};
  // That of the function that the frame being visited has called.
  uintptr_t callee_frame_pointer = 0;
  bool callee_is_trampoline = false;
};

// Where the frame's callee keeps its return address, or 0 if that is not known.
uintptr_t return_slot_of(_Unwind_Context* context, [[maybe_unused]] Unwinding& unwinding) {
  const uintptr_t stack_pointer = _Unwind_GetCFA(context);
#if defined(__aarch64__)
  // It follows the saved frame pointer. A callee without one has left that of a frame further out.
  const uintptr_t record =
      std::exchange(unwinding.callee_frame_pointer, _Unwind_GetGR(context, kFramePointer));
  return record < stack_pointer ? record + sizeof(void*) : 0;
#else
  return stack_pointer - sizeof(void*);
#endif
}

[[gnu::no_sanitize_address]] bool note_frame(_Unwind_Context* context, void* data) {
  auto& unwinding = *static_cast<Unwinding*>(data);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
  const auto* const slot = reinterpret_cast<const uintptr_t*>(return_slot_of(context, unwinding));
  const uintptr_t address = _Unwind_GetIP(context);
  if (_Unwind_GetCFA(context) > reinterpret_cast<uintptr_t>(unwinding.innermost) + sizeof(void*) &&
      address != 0) {
    // A trampoline stands for the function that made the tail call, and for that one's return address too.
    const uint64_t jump = tail_call_behind(address);
    const bool shares_slot = std::exchange(unwinding.callee_is_trampoline, jump != 0);
    unwinding.addresses.push_back(jump != 0 ? jump + 1 : address);
    const bool inner_ones_matched = unwinding.slots.size() + 1 == unwinding.addresses.size();
    if (inner_ones_matched && shares_slot) {
      unwinding.slots.push_back(unwinding.slots.back());
    } else if (inner_ones_matched && slot > unwinding.innermost && (*slot & kCodeAddressBits) == address) {
      unwinding.slots.push_back({slot, *slot});
    }
  }
  return unwinding.addresses.size() < kMaxFrames;
}

}  // namespace

[[gnu::noinline]] uint32_t CallStacks::current(bool& was_unwound) {
  const void* const frame = __builtin_frame_address(0);
  KnownStacks& known = per_thread<KnownStacks>();
  if (known.last_frame == frame && known.last->is_current()) return known.last->id;
  for (auto [entry, end] = known.all.equal_range(frame); entry != end; ++entry) {
    if (!entry->second.is_current()) continue;
    known.last_frame = frame;
    known.last = &entry->second;
    return known.last->id;
  }

  was_unwound = true;
  const FloatingPointHeld held;
  Unwinding unwinding{frame};
  unwinding.addresses.reserve(kMaxFrames);
  unwinding.slots.reserve(kMaxFrames);
  visit_frames(note_frame, &unwinding);
  const uint32_t id = id_of(unwinding.addresses);
  // Some return addresses lie elsewhere, as under a signal handler.
  if (unwinding.slots.size() == unwinding.addresses.size()) {
    if (known.all.size() == kMaxKnownStacks) known = {};
    known.all.emplace(frame, KnownStack{std::move(unwinding.slots), id});
  }
  return id;
}

// The first unwinding through a large library takes milliseconds, which must not seem to be the caller's own.
void CallStacks::enter(const cuda::ApiFunction& function, uint32_t correlation) {
  constexpr size_t kRecordsAhead = 5;
  const uint64_t since = ticks();
  // The spool's thread had this memory last, and the driver's first lock would wait for it to come back.
  if (const HookState* state = gpuprof_hook_state)
    prefetch_for_writing(state->cursor.load(std::memory_order_relaxed) + kRecordsAhead);
  // A sampled process has every call's whole stack, but only this one tells the line of a tail call.
  const bool has_waited = record_call_path(since);
  bool was_unwound = false;
  const bool is_needed = function.issues_work() && (stack_block == nullptr || has_followed_tail_calls());
  const uint64_t stack = is_needed ? current(was_unwound) : 0;
  append(spool::RecordKind::call_enter, stack << spool::Record::kCallStackShift | function.id, correlation,
         since);
  if (was_unwound || has_waited) note_start_up(StartUp::set_up, since);
}

uint32_t CallStacks::id_of(const std::vector<uint64_t>& addresses) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = ids_.try_emplace(addresses, ids_.size() + 1);
  if (!is_new) return entry->second;
  // It may pass through a library that nothing has reported yet.
  if (Session* const session = current_session())
    session->modules().record_new_modules(ModuleWatcher::Moment::running);
  spool_.add(spool::CallStack{entry->second, addresses});
  return entry->second;
}

}  // namespace gpuprof::runtime
