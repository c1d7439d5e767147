#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuprof::stamps {

// Turns a GPU's timer into the host's ticks, along lines between readings of both. An answer is never taken
// back and never falls, so kernels that followed each other still do.
class GpuClock {
 public:
  // `ticks_per_nanosecond` is the host clock's own rate, and serves until the readings span some time.
  void add_reading(uint64_t nanoseconds, uint64_t ticks, double ticks_per_nanosecond);
  bool is_set() const { return !knots_.empty(); }
  // It must be set.
  uint64_t ticks_at(uint64_t nanoseconds);

 private:
  struct Knot {
    uint64_t nanoseconds;
    uint64_t ticks;
  };

  static uint64_t along(const Knot& from, double rate, uint64_t nanoseconds);

  std::vector<Knot> knots_;
  // The latest answer beyond the last knot.
  std::optional<Knot> promised_;
  double rate_ = 1;
};

}  // namespace gpuprof::stamps
