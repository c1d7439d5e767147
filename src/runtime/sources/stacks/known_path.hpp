#pragma once

#include <array>

#include "channel/stacks/block.hpp"

namespace gpuprof::runtime {

// The words that decided a walk of a thread's own stack: return addresses, and what was read of Python's
// frames. Checking them needs no unwind rules. It must lie in zeroed memory.
struct KnownPath {
  struct Word {
    channel::Address address;
    uint64_t value;
  };

  // It stops at the first difference, so it reads nothing that a walk would not.
  [[gnu::no_sanitize("address", "thread")]] bool is_current(channel::Address its_start) const {
    if (start != its_start) return false;
    for (size_t i = 0; i < size; ++i) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): stacks hold numbers.
      if (*reinterpret_cast<const volatile uint64_t*>(words[i].address) != words[i].value) return false;
    }
    return true;
  }

  // The frame from which it was walked, or 0 if there were too many words.
  channel::Address start;
  // Of its frames.
  uint64_t hash;
  size_t size;
  // A frame of Python takes about eight.
  std::array<Word, 2048> words;
};

}  // namespace gpuprof::runtime
