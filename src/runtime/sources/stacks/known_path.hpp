#pragma once

#include <array>
#include <span>

#include "channel/stacks/walk.hpp"
#include "common/hash.hpp"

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
  static constexpr size_t kMaxWords = 2048;
  std::array<Word, kMaxWords> words;
  // How many frames the walk had found when it read each. Python's lead to each other, so none can be left
  // out.
  static constexpr uint16_t kOfPython = UINT16_MAX;
  std::array<uint16_t, kMaxWords> inner_frames;
};

inline uint64_t hash_of_path(const channel::Stack& stack) {
  return hash_of(std::as_bytes(std::span(stack.frames).first(stack.size)), 0);
}

}  // namespace gpuprof::runtime
