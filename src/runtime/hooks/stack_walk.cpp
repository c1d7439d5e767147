#include "runtime/hooks/stack_walk.hpp"

#include <unwind.h>

#include <utility>

#include "runtime/hooks/hook_removal.hpp"
#include "runtime/hooks/named_frames.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {
namespace {

using spool::Record;
using spool::RecordKind;

// The second counts words from a hooked function's return address to that of its hook in assembly.
#if defined(__x86_64__)
constexpr int kFramePointer = 6;
constexpr int kHooksReturn = -1;
#else
constexpr int kFramePointer = 29;
constexpr int kHooksReturn = -2;
#endif

// That of a function with hooks in C, which keeps a frame pointer.
uintptr_t named_frame_of(_Unwind_Context* context) {
  const uintptr_t pointer = _Unwind_GetGR(context, kFramePointer);
  return hooked_frame(&pointer);
}

}  // namespace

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
    const uint64_t site = function != 0 && frame >= lowest ? entry_hook_of(function) : 0;
    if (site != 0 && !(gpuprof_skips_sites && is_skipped(site))) add_open(site, frame);
    return ++frames < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace([](_Unwind_Context* context,
                       void* visitor) { return (*static_cast<decltype(visit)*>(visitor))(context); },
                    &visit);
  add_open(0, lowest);
}

}  // namespace gpuprof::runtime
