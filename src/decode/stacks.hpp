#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "spool/records.hpp"

namespace gpuprof::decode {

// Tells which stack an address of a thread lies on. The runtime declares those of signal handlers and
// ucontext. Any other is known by its frames, which lie close together and away from the thread's own stack.
class Stacks {
 public:
  // Frames that lie closer are on one stack.
  static constexpr uint64_t kLeastGap = 4 << 10;

  // In the order in which they lie on each other.
  enum class Kind : uint8_t { thread, fiber, signal };

  // All of it is on one stack, which `top` names.
  struct Stretch {
    Kind kind;
    uint64_t bottom;
    uint64_t top;
  };

  struct Fiber {
    Stretch stretch;
    bool is_declared;
  };
  // By their tops.
  using Fibers = std::map<uint64_t, Fiber>;

  // Other threads may share the fibers.
  Stacks(const spool::Thread& thread, Fibers& fibers)
      : own_{Kind::thread, thread.stack_bottom, thread.stack_top}, fibers_(fibers) {}

  // Returns the tops of the undeclared stacks that it replaces.
  std::vector<uint64_t> declare(const Stretch& stack);
  Stretch find(uint64_t address);
  // What was taken for the stack with this top is two: one has the frames down to `last`, and the other those
  // from `first` on. Returns the other's top, or 0 if the first was declared.
  uint64_t split(uint64_t top, uint64_t last, uint64_t first);

 private:
  Stretch own_stretch_at(uint64_t address, Fibers::iterator above);

  const Stretch own_;
  Stretch signal_{};
  Fibers& fibers_;
};

}  // namespace gpuprof::decode
