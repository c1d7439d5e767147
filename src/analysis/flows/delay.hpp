#pragma once

#include <cstdint>

namespace gpuprof::flows {

// A delay, and for how many calls it is known. Those of many calls run at once, so the sum can outgrow Ticks.
struct Delay {
  uint64_t calls = 0;
  double sum = 0;

  void include(const Delay& other) {
    calls += other.calls;
    sum += other.sum;
  }
};

}  // namespace gpuprof::flows
