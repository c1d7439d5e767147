// GPU memory for stamps, and a way to it and to the GPU's clock that none of the program's streams waits for.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>

#include "cuda/devices.hpp"

namespace gpuprof::cuda {

// It belongs to the context that is current when it is made, and goes with that context. One thread at a time
// may use it. Every function throws Error.
class SideChannel {
 public:
  struct ClockReading {
    uint64_t gpu_nanoseconds;
    uint64_t ticks;
    // How late `ticks` may be because this thread was not watching.
    std::chrono::nanoseconds doubt;
  };

  // The memory starts as zeros.
  explicit SideChannel(size_t bytes);

  uint64_t address() const { return memory_; }
  void read(size_t offset, std::span<std::byte> bytes);
  void clear(size_t offset, size_t bytes);
  // Any thread may call it. In one of the program's streams, it copies whole words to `to`, if that is given,
  // and zeroes them.
  void move(void* stream, size_t from, std::optional<size_t> to, size_t bytes) const;
  // Empty if the GPU is too busy to answer in half a millisecond. The next call then waits for that answer.
  std::optional<ClockReading> read_clock(uint64_t (*ticks)());

 private:
  std::optional<ClockReading> await_reading(uint64_t (*ticks)(),
                                            std::chrono::steady_clock::time_point unwritten_at);

  Context context_;
  uint64_t memory_ = 0;
  void* copy_stream_ = nullptr;
  std::byte* staging_ = nullptr;

  void* move_kernel_ = nullptr;
  int highest_priority_ = 0;

  void* clock_stream_ = nullptr;
  void* clock_kernel_ = nullptr;
  // Host memory, and where the GPU sees it. It is 0 while a reading is outstanding.
  uint64_t* reading_ = nullptr;
  uint64_t reading_on_gpu_ = 0;
};

}  // namespace gpuprof::cuda
