// The events of MPI's one-sided communication, beside its transfers.
#pragma once

#include <cstdint>

namespace gpuprof::events {

// Spools store both enums.
enum class WindowAccess : uint8_t { copy, put, get, accumulate, get_accumulate, compare_and_swap };

// All but the first lie at the end of their call.
struct WindowSync {
  enum class Step : uint8_t {
    begin_collective,
    create,
    free,
    fence,
    lock,
    lock_shared,
    unlock,
    flush,
    with_group
  };
  static constexpr uint32_t kAllRanks = UINT32_MAX;

  Step step;
  uint32_t window = 0;
  // A rank of the window, or the id of a group of ranks.
  uint32_t target = kAllRanks;
};

}  // namespace gpuprof::events
