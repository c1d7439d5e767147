// What a kernel's counter measures. It is told from the name, which is all that a profile or another tool's
// trace has.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace gpuprof::analysis {

// In the order in which reports have them.
inline constexpr std::array<std::string_view, 6> kCounterGroups = {"arithmetic", "instructions", "memory",
                                                                   "occupancy",  "stalls",       "other"};

struct CounterKind {
  // Such as "byte", "percent" or "sector/second". Empty if it is not known, or for a plain ratio.
  std::string unit;
  // An index of kCounterGroups.
  size_t group = 0;
};

// Takes one of our short names, or one of CUPTI's.
CounterKind kind_of_counter(std::string_view name);

}  // namespace gpuprof::analysis
