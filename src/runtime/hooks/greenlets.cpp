#include "runtime/hooks/greenlets.hpp"

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/jumps.hpp"
#include "runtime/hooks/marked_call.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {
namespace {

struct Greenlet {
  // The one in which the thread began has 0.
  uint64_t number = 0;
  // Where its frames end, or 0 if it began before we were loaded.
  uintptr_t top = 0;
  // The calls that it had open after this many pauses have been recorded.
  uint64_t pauses = 0;
  Greenlet* outer = nullptr;
};

std::atomic<uint64_t> last_number = 0;

// Those that lie wholly on the stack, of which the innermost runs. The thread's first is left out.
[[gnu::tls_model("initial-exec")]] constinit thread_local Greenlet* running = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local Greenlet first_of_thread;
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* last_copied = nullptr;
// Other greenlets then use the addresses of its frames.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_first_saved = false;

// The others, by the addresses of their copies. Python may free those after our destructors have run.
struct Saved {
  std::mutex mutex;
  std::unordered_map<const void*, Greenlet> greenlets;
};
Saved& saved() {
  static auto* const kSaved = new Saved;
  return *kSaved;
}

void* (*real_call)(void*, void*, void*);
void* (*real_realloc)(void*, size_t);
void (*real_free)(void*);

// The calls of the others lie under those that the first has open.
void end_missed_calls_of_first() {
  const uintptr_t frame = gpuprof_hook_state != nullptr ? gpuprof_hook_state->take_missed_frame() : 0;
  if (frame != 0 && running == nullptr && !is_first_saved)
    append_even_if_paused(spool::RecordKind::calls_ended, 0, frame);
}

void switch_to(Greenlet* next) {
  end_missed_calls_of_first();
  HookState* const state = gpuprof_hook_state;
  Greenlet& left = running != nullptr ? *running : first_of_thread;
  const Greenlet& now = (running = next) != nullptr ? *next : first_of_thread;
  if (state == nullptr) return;
  if (hooks_are_on() && !state->has_missed_calls) left.pauses = count_of_pauses();
  // The next may have a recorded call open at the address of one that was skipped.
  if (gpuprof_skips_sites.load(std::memory_order_relaxed)) state->skipped.fill(0);
  if (!is_switch_worth_a_record()) return;
  append_even_if_paused(spool::RecordKind::greenlet, now.number, now.top);
  if (now.pauses != count_of_pauses()) state->note_missed_calls();
}

void push(Greenlet greenlet) {
  greenlet.outer = running;
  switch_to(greenlet.number != 0 || running != nullptr ? new Greenlet(greenlet) : nullptr);
  is_first_saved &= greenlet.number != 0;
}

Greenlet pop() {
  if (running == nullptr) {
    end_missed_calls_of_first();
    is_first_saved = true;
    return {};
  }
  const std::unique_ptr<Greenlet> innermost(running);
  switch_to(innermost->outer);
  return *innermost;
}

using RootCall = MarkedCall<void*, void*, void*>;

void* run_greenlet(void* function, void* arguments, void* keywords) {
  push({++last_number, reinterpret_cast<uintptr_t>(__builtin_frame_address(0))});
  void* const result = RootCall::make(real_call, function, arguments, keywords);
  pop();
  return result;
}

// Greenlets are saved from the innermost outwards, and a copy grows as more of the stack is needed.
void* grow_copy(void* old, size_t bytes) {
  const std::lock_guard lock(saved().mutex);
  void* const copy = real_realloc(old, bytes);
  if (copy == nullptr) return nullptr;
  if (old == nullptr) {
    saved().greenlets[copy] = pop();
  } else if (auto known = saved().greenlets.extract(old)) {
    saved().greenlets[copy] = known.mapped();
  }
  return copy;
}

void* copy_bytes(void* to, const void* from, size_t bytes) {
  return std::memcpy(to, last_copied = from, bytes);
}

// That of a greenlet which is abandoned is freed unread.
void free_copy(void* copy) {
  const std::lock_guard lock(saved().mutex);
  const auto known = saved().greenlets.extract(copy);
  if (copy != nullptr && std::exchange(last_copied, nullptr) == copy)
    push(known ? known.mapped() : Greenlet{++last_number});
  real_free(copy);
}

}  // namespace

uintptr_t greenlet_root() noexcept { return RootCall::place(); }

void* replacement_for_greenlets(const Import& import) noexcept {
  if (import.library != kGreenletLibrary) return nullptr;
  static const bool kHasPython = find_global(real_call, "PyObject_Call") &&
                                 find_global(real_realloc, "PyMem_Realloc") &&
                                 find_global(real_free, "PyMem_Free");
  if (!kHasPython) return nullptr;
  if (import.name == "PyObject_Call") return reinterpret_cast<void*>(run_greenlet);
  if (import.name == "PyMem_Realloc") return reinterpret_cast<void*>(grow_copy);
  if (import.name == "PyMem_Free") return reinterpret_cast<void*>(free_copy);
  return import.name == "memcpy" ? reinterpret_cast<void*>(copy_bytes) : nullptr;
}

}  // namespace gpuprof::runtime
