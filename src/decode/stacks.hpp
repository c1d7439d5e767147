#pragma once

#include <cstdint>
#include <map>

#include "spool/records.hpp"

namespace gpuprof::decode {

// Tells which of a thread's stacks an address lies on. The runtime declares those of signal handlers and
// ucontext. Any other is known by its frames, which lie close together and away from the thread's own stack.
class Stacks {
 public:
  // In the order in which they lie on each other.
  enum class Kind : uint8_t { thread, fiber, signal };

  // All of it is on one stack, which `top` names.
  struct Stretch {
    Kind kind;
    uint64_t bottom;
    uint64_t top;
  };

  explicit Stacks(const spool::Thread& thread) : own_{Kind::thread, thread.stack_bottom, thread.stack_top} {}

  void declare(const Stretch& stack);
  Stretch find(uint64_t address);
  void forget(uint64_t top) { others_.erase(top); }

 private:
  struct Other {
    Stretch stretch;
    bool is_declared;
  };

  const Stretch own_;
  // By their tops.
  std::map<uint64_t, Other> others_;
};

}  // namespace gpuprof::decode
