#include "runtime/hooks/jumps.hpp"

#include <dlfcn.h>
#include <ucontext.h>
#include <unwind.h>

#include <bit>
#include <csetjmp>
#include <csignal>
#include <string_view>

#include "runtime/core/link_api.h"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): for _FORTIFY_SOURCE.
extern "C" [[gnu::noreturn]] void __longjmp_chk(jmp_buf place, int value) noexcept;

namespace gpuprof::runtime {
namespace {

using spool::RecordKind;

// A thread without records has nothing to leave.
void note(RecordKind kind, uint64_t subject, uint64_t detail) {
  if (hooks_are_on() && gpuprof_hook_state != nullptr) append(kind, subject, detail);
}

void note_resume(uintptr_t stack_pointer) {
  if (gpuprof_hook_state == nullptr) return;
  if (!hooks_are_on()) return gpuprof_hook_state->note_missed_calls(stack_pointer - sizeof stack_pointer);
  append(RecordKind::resume, 0, stack_pointer);
}

// It passes the exit hooks in C too, so a pause records each that goes further up than those before it.
void note_jump(uintptr_t stack_pointer) {
  const HookState* const state = gpuprof_hook_state;
  const uintptr_t missed = state != nullptr ? state->missed_frame : 0;
  note_resume(stack_pointer);
  if (state != nullptr && state->missed_frame > missed)
    append_even_if_paused(RecordKind::resume, 0, stack_pointer);
}

// Every language's personality routine calls it to enter a handler or a clean-up.
void set_landing_pad(_Unwind_Context* context, _Unwind_Ptr address) {
  note_jump(_Unwind_GetCFA(context));
  _Unwind_SetIP(context, address);
}

bool is_our_unwinder_global() {
  static const bool kIsGlobal = [] {
    const bool is_global =
        dlsym(dlopen(nullptr, RTLD_LAZY), "_Unwind_SetIP") == reinterpret_cast<void*>(_Unwind_SetIP);
    // The program must not find an error of ours there.
    dlerror();
    return is_global;
  }();
  return kIsGlobal;
}

// glibc keeps it scrambled with a guard.
uint64_t stack_pointer_in(const jmp_buf place) {
#if defined(__x86_64__)
  constexpr size_t kStackPointer = 6;
  constexpr int kRotation = 17;
  uint64_t guard = 0;
  __asm__("mov %%fs:0x30, %0" : "=r"(guard));
  return std::rotr(static_cast<uint64_t>(place->__jmpbuf[kStackPointer]), kRotation) ^ guard;
#else
  constexpr size_t kStackPointer = 13;
  jmp_buf own;
  // NOLINTNEXTLINE(cert-err52-cpp): nothing jumps here.
  _setjmp(own);
  uint64_t own_pointer = 0;
  __asm__ volatile("mov %0, sp" : "=r"(own_pointer));
  return place->__jmpbuf[kStackPointer] ^ own->__jmpbuf[kStackPointer] ^ own_pointer;
#endif
}

template <auto kFunction>
void jump(jmp_buf place, int value) {
  note_jump(stack_pointer_in(place));
  kFunction(place, value);
}

#if defined(__x86_64__)

// Only a context that makecontext has made has a stack, and that of any other may be anything.
extern "C" [[gnu::visibility("hidden"), gnu::used]] void gpuprof_before_swapcontext(
    ucontext_t* from, const ucontext_t* context) noexcept {
  if (!is_switch_worth_a_record()) return;
  constexpr size_t kLargestStack = size_t{1} << 30U;
  const auto pointer = static_cast<uint64_t>(context->uc_mcontext.gregs[REG_RSP]);
  const auto bottom = reinterpret_cast<uintptr_t>(context->uc_stack.ss_sp);
  if (const size_t bytes = context->uc_stack.ss_size; pointer - bottom < bytes && bytes <= kLargestStack)
    note(RecordKind::fiber_stack, bytes, bottom);
  gpuprof_note_context_switch(from, context, pointer);
}

// In hooks_x86_64.S.
extern "C" [[gnu::visibility("hidden")]] int gpuprof_swapcontext(ucontext_t* from, const ucontext_t* to);

int set_context(const ucontext_t* context) {
  gpuprof_before_swapcontext(nullptr, context);
  return setcontext(context);
}

#endif

}  // namespace

bool is_switch_worth_a_record() noexcept {
  return gpuprof_hook_state != nullptr && is_recording() &&
         (current_session()->modules().has_hooks() || !is_run_open());
}

extern "C" void gpuprof_note_context_switch(const void* from, const void* to, uintptr_t stack_pointer) {
  if (HookState* const state = gpuprof_hook_state)
    state->catch_up_if_back(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  note(RecordKind::context_switch, reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from));
  note_resume(stack_pointer);
}

int set_signal_stack(const stack_t* stack, stack_t* old) {
  const int result = sigaltstack(stack, old);
  if (result == 0 && stack != nullptr && is_recording())
    append_even_if_paused(RecordKind::signal_stack, (stack->ss_flags & SS_DISABLE) != 0 ? 0 : stack->ss_size,
                          reinterpret_cast<uintptr_t>(stack->ss_sp));
  return result;
}

void* replacement_for_jump(const Import& import) noexcept {
  const std::string_view name = import.name;
  const bool is_global = is_our_unwinder_global();
  // A module may have bound another unwinder than ours, unless the whole program has ours.
  if (name == "_Unwind_SetIP" && (is_global || *import.slot == reinterpret_cast<void*>(_Unwind_SetIP)))
    return reinterpret_cast<void*>(set_landing_pad);
  if (name == "sigaltstack") return reinterpret_cast<void*>(set_signal_stack);
  if (name == "longjmp" || name == "_longjmp" || name == "siglongjmp")
    return reinterpret_cast<void*>(jump<siglongjmp>);
  if (name == "__longjmp_chk") return reinterpret_cast<void*>(jump<__longjmp_chk>);
#if defined(__x86_64__)
  if (name == "swapcontext") return reinterpret_cast<void*>(gpuprof_swapcontext);
  if (name == "setcontext") return reinterpret_cast<void*>(set_context);
#endif
  return nullptr;
}

}  // namespace gpuprof::runtime
