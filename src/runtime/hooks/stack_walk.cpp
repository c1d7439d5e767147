#include "runtime/hooks/stack_walk.hpp"

#include <utility>

#include "runtime/hooks/backtrace.hpp"
#include "runtime/hooks/frame_descriptions.hpp"
#include "runtime/hooks/hook_removal.hpp"
#include "runtime/hooks/named_frames.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace gpuprof::runtime {
namespace {

using spool::Record;
using spool::RecordKind;

// Words from a hooked function's return address to that of its hook in assembly.
#if defined(__x86_64__)
constexpr int kHooksReturn = -1;
#else
constexpr int kHooksReturn = -2;
#endif

// That of a function with hooks in C, which keeps a frame pointer.
uintptr_t named_frame_of(_Unwind_Context* context) {
  const uintptr_t pointer = _Unwind_GetGR(context, kFramePointer);
  return hooked_frame(&pointer);
}

// Of its entry hook in assembly. 0 if it has none, or if its calls are skipped.
uint64_t recorded_site_of(uint64_t function) {
  const uint64_t site = function != 0 ? entry_hook_of(function) : 0;
  return site != 0 && gpuprof_skips_sites && is_skipped(site) ? 0 : site;
}

}  // namespace

bool is_in_recorded_function(uintptr_t return_address) noexcept {
  if (tail_call_behind(return_address) != 0) return true;
  const std::optional<FrameDescription> found = frame_description_of(return_address - 1);
  return found && recorded_site_of(found->function) != 0;
}

std::optional<StackRoot> near_root_of_stack(uintptr_t return_address, uintptr_t frame) noexcept {
  const StackRoot own{frame + sizeof frame, return_address};
  if (!can_unwind_to(return_address)) return own;
  const uintptr_t limit = frame + spool::kLargestFiberFrame;
  const std::optional<StackRoot> root =
      visit_frames([&](_Unwind_Context* context) { return _Unwind_GetCFA(context) < limit; });
  return root && root->top <= frame ? own : root;
}

void walk_hooked_functions(const Record& next, void (*add)(void* data, const Record& record),
                           void* data) noexcept {
  constexpr int kMaxFrames = 512;
  // A function that is being entered is not open yet.
  const uintptr_t lowest = next.detail + (next.kind() == RecordKind::function_enter ? 1 : 0);
  const bool is_leaving =
      next.kind() == RecordKind::function_leave && next.subject() != Record::kTailCallsReturned;
  const auto add_open = [&](uint64_t site, uintptr_t frame) {
    add(data, {next.time, Record::pack(RecordKind::open_function, site), frame});
  };
  // A function's frame shows only when its caller is visited.
  auto visit = [&, callee = uint64_t{0}, named_frame = uintptr_t{0},
                frames = 0](_Unwind_Context* context) mutable {
    const uintptr_t frame = _Unwind_GetCFA(context) - sizeof(void*);
    if (named_frame != 0 && !(next.kind() == RecordKind::named_enter && next.function() == callee &&
                              next.detail == named_frame)) {
      const uint64_t subject = Record::named(callee, activation_of(_Unwind_GetIP(context)));
      add(data, {next.time, Record::pack(RecordKind::open_named_function, subject), named_frame});
    }
    uint64_t function = std::exchange(callee, _Unwind_GetRegionStart(context));
    named_frame = callee != 0 && is_site(callee) && !is_skipped(callee) ? named_frame_of(context) : 0;
    // The unwinder passes over the function whose exit hook this is. The hook's return address tells it.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (is_leaving && frame == lowest)
      function = reinterpret_cast<uint64_t>(
          _Unwind_FindEnclosingFunction(reinterpret_cast<void**>(frame)[kHooksReturn]));
    if (const uint64_t site = frame >= lowest ? recorded_site_of(function) : 0) add_open(site, frame);
    return ++frames < kMaxFrames;
  };
  const bool is_in_assembly =
      next.kind() == RecordKind::function_enter || next.kind() == RecordKind::function_leave;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!is_in_assembly || can_unwind_to(*reinterpret_cast<const uintptr_t*>(next.detail))) visit_frames(visit);
  add_open(0, lowest);
}

}  // namespace gpuprof::runtime
