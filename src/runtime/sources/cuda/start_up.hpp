// The time that CUDA and gpuprof take once, on the program's threads. Most of it is known as such only when
// it is over, so each stretch is one record at its end.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/core/source.hpp"
#include "spool/records.hpp"

namespace gpuprof::runtime {

using spool::StartUp;

// How many stretches of CUDA's own have ended.
inline std::atomic<uint32_t> cuda_start_ups = 0;

// Records the time from `since`, or from this thread's last event if that is later.
void note_start_up(StartUp what, uint64_t since = 0) noexcept;

// Records its own life, and nothing else is recorded as start-up meanwhile.
class StartUpScope {
 public:
  explicit StartUpScope(StartUp what) noexcept;
  StartUpScope(const StartUpScope&) = delete;
  StartUpScope& operator=(const StartUpScope&) = delete;
  ~StartUpScope();

 private:
  StartUp what_;
  uint64_t since_;
};

// CUPTI tells of the end of the first cuInit, but not of its beginning. That is when the driver looks in the
// environment for a tool to inject, so this stands in for its getenv.
void* replacement_for_driver(const Import& import) noexcept;
void note_driver_starting() noexcept;
// When this thread began to initialise the driver, or 0. It is told once.
uint64_t take_start_of_driver() noexcept;

}  // namespace gpuprof::runtime
