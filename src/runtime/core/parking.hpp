#pragma once

namespace gpuprof::runtime {

// Holds the other threads still while the exit waits for the merge. Unwatched they would have ended by now,
// and they must not run on among the program's destroyed objects. It allocates nothing.
class OtherThreadsParked {
 public:
  OtherThreadsParked() noexcept;
  OtherThreadsParked(const OtherThreadsParked&) = delete;
  OtherThreadsParked& operator=(const OtherThreadsParked&) = delete;
  // They wake half a second later, in case what is left of the exit needs a lock of theirs.
  ~OtherThreadsParked();
};

}  // namespace gpuprof::runtime
