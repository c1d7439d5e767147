#include "runtime/hooks/backtrace.hpp"

#include <utility>

#include "common/system_calls.hpp"
#include "runtime/hooks/frame_descriptions.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace gpuprof::runtime {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kStackPointer = 7;
#else
constexpr uint64_t kStackPointer = 31;
#endif

bool can_read_above(uintptr_t stack_pointer, uintptr_t slot) {
  constexpr uintptr_t kLeastPage = 4096;
  if (slot < stack_pointer || slot % sizeof slot != 0) return false;
  const HookState* const state = gpuprof_hook_state;
  const bool is_on_own_stack = state != nullptr && state->stack_bottom != 0 && state->is_on_own_stack(slot);
  return is_on_own_stack || slot / kLeastPage == (stack_pointer - 1) / kLeastPage || can_read_word(slot);
}

class CheckedWalk {
 public:
  // Whether libgcc can go on to this frame's caller.
  [[gnu::no_sanitize_address]] bool can_leave(_Unwind_Context* context) {
    int is_interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    // A trampoline's table gives it a word of the stack that it does not have.
    const bool is_after_trampoline = std::exchange(is_trampoline_, tail_call_behind(address) != 0);
    const uintptr_t stack_pointer = _Unwind_GetCFA(context) - (is_after_trampoline ? sizeof(void*) : 0);
    root_ = {stack_pointer, address};
    const std::optional<ReturnSlot> rule = return_slot_at(is_interrupted != 0 ? address : address - 1);
    // Other rules are those of signals, of our hooks, and of frames that a compiler has aligned.
    if (!rule || (rule->base != kStackPointer && rule->base != kFramePointer)) return true;
    const uintptr_t base =
        rule->base == kStackPointer ? stack_pointer : _Unwind_GetGR(context, kFramePointer);
    const uintptr_t slot = base + rule->offset;
    if (!can_read_above(stack_pointer, slot)) return root_ = {slot + sizeof slot, 0}, false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
    const uintptr_t caller = *reinterpret_cast<const uintptr_t*>(slot);
    root_ = {slot + sizeof slot, caller};
    return can_unwind_to(caller);
  }

  const StackRoot& root() const { return root_; }

 private:
  StackRoot root_{};
  bool is_trampoline_ = false;
};

}  // namespace

// Where it has no table, libgcc reads the code to see whether it ends a signal handler.
bool can_unwind_to(uintptr_t return_address) noexcept {
  const uintptr_t code = return_address & kCodeAddressBits;
  return code == 0 || frame_description_of(code - 1) || can_read_word(code);
}

std::optional<StackRoot> visit_frames(bool (*visit)(_Unwind_Context* context, void* data),
                                      void* data) noexcept {
  CheckedWalk walk;
  bool goes_on = true;
  auto step = [&](_Unwind_Context* context) {
    goes_on = visit(context, data);
    return goes_on && walk.can_leave(context) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* own) { return (*static_cast<decltype(step)*>(own))(context); },
      &step);
  return goes_on ? std::optional(walk.root()) : std::nullopt;
}

}  // namespace gpuprof::runtime
