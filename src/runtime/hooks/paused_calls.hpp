// A walk of the stack cannot tell which calls with hooks in C have ended, as they may be inlined. So a pause
// records the end of each that began before it. The others are marked among a thread's skipped calls.
#pragma once

#include <algorithm>
#include <span>

#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

class PausedCall {
 public:
  // `mark` tells this call from the thread's other open ones.
  PausedCall(HookState& state, uintptr_t mark)
      : mark_(mark % kPause + (count_of_pauses() % UINT16_MAX + 1) * kPause),
        slots_(&state.skipped_slot(mark / (kWays * 16) * (kWays * 16)), kWays) {}

  void begin() const {
    if (const auto slot = free_slot(); slot != slots_.end()) *slot = mark_;
  }

  // Returns whether it began in this pause. If there was no room to tell, it is taken to have, so that no
  // loop floods a pause with records.
  bool end() const {
    const auto own = std::ranges::find(slots_, mark_);
    if (own == slots_.end()) return free_slot() == slots_.end();
    *own = 0;
    return true;
  }

 private:
  static constexpr size_t kWays = 4;
  // A mark has the pause's number above its address.
  static constexpr uintptr_t kPause = uintptr_t{1} << 48U;

  std::span<uintptr_t>::iterator free_slot() const {
    return std::ranges::find_if(slots_, [&](uintptr_t each) { return each / kPause != mark_ / kPause; });
  }

  const uintptr_t mark_;
  const std::span<uintptr_t> slots_;
};

}  // namespace gpuprof::runtime
