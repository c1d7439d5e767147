#include "runtime/hooks/stack_walk.hpp"

#include <unwind.h>

#include <utility>

#include "runtime/hooks/hook_removal.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {

void walk_hooked_functions(uintptr_t lowest, bool is_leaving,
                           void (*add)(void* data, uint64_t site, uintptr_t frame), void* data) noexcept {
  constexpr int kMaxFrames = 512;
  // A function's frame shows only when its caller is visited.
  auto visit = [&, callee = uint64_t{0}, frames = 0](_Unwind_Context* context) mutable {
    const uintptr_t frame = _Unwind_GetCFA(context) - sizeof(void*);
    uint64_t function = std::exchange(callee, _Unwind_GetRegionStart(context));
    // The unwinder passes over the function whose exit hook this is. The hook's return address tells it.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (is_leaving && frame == lowest)
      function =
          reinterpret_cast<uint64_t>(_Unwind_FindEnclosingFunction(reinterpret_cast<void**>(frame)[-1]));
    const uint64_t site = function != 0 && frame >= lowest ? entry_hook_of(function) : 0;
    if (site != 0 && !(gpuprof_skips_sites && is_skipped(site))) add(data, site, frame);
    return ++frames < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace([](_Unwind_Context* context,
                       void* visitor) { return (*static_cast<decltype(visit)*>(visitor))(context); },
                    &visit);
  add(data, 0, lowest);
}

}  // namespace gpuprof::runtime
