#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "spool/records.hpp"

namespace gpuprof::decode {

// Turns a process's ticks into nanoseconds of the host's monotonic clock, along straight lines between the
// samples. Later ticks never give an earlier time. Copies are cheap; give each thread its own.
class ClockMap {
 public:
  explicit ClockMap(std::vector<spool::ClockSample> samples);

  uint64_t nanoseconds(uint64_t ticks) {
    if (ticks - line_.first_ticks >= line_.length) [[unlikely]] {
      return off_the_line(ticks);
    }
    return line_.at(ticks);
  }

 private:
  struct Line {
    static constexpr unsigned kFractionBits = 48;
    uint64_t first_ticks = 0;
    uint64_t length = 0;
    uint64_t first_nanoseconds = 0;
    uint64_t slope = 0;

    uint64_t scaled(uint64_t ticks) const {
      return static_cast<uint64_t>(__uint128_t{ticks} * slope >> kFractionBits);
    }
    uint64_t at(uint64_t ticks) const { return first_nanoseconds + scaled(ticks - first_ticks); }
  };

  static Line line_between(const spool::ClockSample& from, const spool::ClockSample& to);
  uint64_t off_the_line(uint64_t ticks);

  std::shared_ptr<const std::vector<spool::ClockSample>> samples_;
  Line line_;
};

}  // namespace gpuprof::decode
