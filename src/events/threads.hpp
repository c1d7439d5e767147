// The events of threads that work together.
#pragma once

#include <cstdint>

namespace gpuprof::events {

// On the master, which is the thread that meets a parallel region. Its own Team events lie between these.
struct Fork {
  uint32_t requested_threads;
};
struct Join {};

// A thread's part in a parallel region.
struct Team {
  bool begins;
  uint32_t communicator;
};

// Acquisitions are numbered for each lock.
struct Lock {
  bool is_acquired;
  uint32_t id;
  uint32_t order;
};

struct Task {
  // Spools store it.
  enum class Step : uint8_t { created, resumed, completed };

  Step step;
  uint32_t team;
  // Its number in the team, and 0 for a thread's implicit task.
  uint32_t creator;
  uint32_t generation;
};

// Of any thread but the main one.
struct ThreadLife {
  bool begins;
  // As in the ThreadTie of its creation, or 0.
  uint64_t sequence = 0;
};

// A thread has created another, or joined it.
struct ThreadTie {
  bool is_creation;
  uint64_t sequence;
};

}  // namespace gpuprof::events
