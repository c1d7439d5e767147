// Which events fit in one pass of the hardware.
#pragma once

#include <functional>
#include <span>

#include "counters/catalogue/catalogue.hpp"

namespace gpuprof::counters {

// Sorted, each once.
std::vector<std::string> metrics_of(std::span<const Event> events);

// 0 if they need no hardware counters; empty if no number of passes serves them all.
std::optional<size_t> passes_for(std::span<const Event> events, const std::string& chip);

struct Packing {
  // Indexes of the items.
  std::vector<std::vector<size_t>> sets;
  // False if the search was given up before it could rule out fewer sets.
  bool is_fewest = true;
};

// Splits items 0 to `count` - 1, each of which fits alone, into the fewest sets that fit. Once it has some
// answer, it stops when `fits` has been asked `budget` times.
Packing pack(size_t count, const std::function<bool(const std::vector<size_t>&)>& fits, size_t budget);

struct Split {
  Packing packing;
  // The events that need several passes even alone.
  std::vector<size_t> need_replay;
};

inline constexpr size_t kMaxRequestedEvents = 256;

Split split_into_sets(std::span<const Event> events, const std::string& chip);

}  // namespace gpuprof::counters
