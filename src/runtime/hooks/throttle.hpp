#pragma once

#include <cstdint>
#include <span>

#include "common/settings.hpp"
#include "spool/records.hpp"

namespace gpuprof::runtime {

// Applies TAU's rule to one thread. It reads whole segments of records, which keeps the sums out of the
// hooks. It must lie in zeroed memory, and maps more once it has something to scan.
class Throttle {
 public:
  // `start` is a sample from the start of the run, for the clock's rate.
  void scan(std::span<const spool::Record> records, const ThrottleRule& rule,
            const spool::ClockSample& start) noexcept;

  // Whether a call of this function is open once `later`, which has not been scanned, has happened too.
  bool is_inside(uint64_t site, std::span<const spool::Record> later) const noexcept;

  // Gives the memory back, for the next thread.
  void clear() noexcept;

 private:
  // Functions and calls beyond these are not watched.
  static constexpr size_t kMaxFunctions = 12288;
  // The table grows, so that thousands of threads need little memory.
  static constexpr size_t kFirstTableSize = 128;
  static constexpr size_t kMaxDepth = 1024;

  struct Function {
    uint64_t site;
    uint64_t calls;
    uint64_t inclusive_ticks;
    uint64_t open_calls;
    bool was_throttled;
  };

  struct Call {
    uint64_t frame;
    uint64_t start;
    Function* function;
    uint8_t activation;
    bool is_tail_caller;
  };

  size_t mapped_bytes() const { return kMaxDepth * sizeof(Call) + table_size_ * sizeof(Function); }
  bool grow() noexcept;
  Function* slot_of(uint64_t site) noexcept;
  Function* function_at(uint64_t site) noexcept;
  void enter(uint64_t site, const spool::Record& record) noexcept;
  void leave(const spool::Record& record, uint64_t max_calls, uint64_t max_ticks) noexcept;
  // These two are for calls that ended with no record. The first keeps those that `record` is inlined into.
  void abandon_in_frame(const spool::Record& record) noexcept;
  void abandon_frames_below(uint64_t frame) noexcept;

  size_t function_count_;
  size_t depth_;
  // One mapping holds kMaxDepth calls, and then the table, whose size is a power of two.
  Call* calls_;
  Function* functions_;
  size_t table_size_;
};

}  // namespace gpuprof::runtime
