// How far floating-point results lie from the original's.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

namespace gpuprof::tune {

// The greatest difference, relative to the original's element or, if that is greater, to the mean size of its
// elements. It is infinite where the bytes that differ are no ordinary numbers, as small integers are not.
template <class Number>
double deviation_of(std::span<const std::byte> found, std::span<const std::byte> original) {
  const size_t count = original.size() / sizeof(Number);
  const auto at = [](std::span<const std::byte> bytes, size_t index) {
    Number number = 0;
    std::memcpy(&number, &bytes[index * sizeof number], sizeof number);
    return number;
  };
  if (!std::ranges::equal(found.subspan(count * sizeof(Number)), original.subspan(count * sizeof(Number))))
    return INFINITY;
  std::vector<size_t> differing;
  // Only of those that differ, as the rest may be something else.
  double size = 0;
  for (size_t i = 0; i < count; ++i) {
    if (std::memcmp(&found[i * sizeof(Number)], &original[i * sizeof(Number)], sizeof(Number)) == 0) continue;
    for (const Number number : {at(found, i), at(original, i)}) {
      if (!std::isnormal(number) && number != 0) return INFINITY;
    }
    differing.push_back(i);
    size += std::abs(at(original, i));
  }
  double worst = 0;
  for (const size_t i : differing) {
    const double expected = at(original, i);
    if (at(found, i) != expected)
      worst = std::max(worst, std::abs(at(found, i) - expected) /
                                  std::max(std::abs(expected), size / static_cast<double>(differing.size())));
  }
  return worst;
}

}  // namespace gpuprof::tune
