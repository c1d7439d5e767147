// Compares what a changed program prints with what the original does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/search/space.hpp"

namespace gpuprof::tune {

struct Difference {
  std::string expected;
  std::string found;
  // In no line is it more than a number.
  bool is_of_numbers = false;
};

// Of the first line that differs. A word may differ if it does among the `originals`, if it is a time or a
// rate by the words around it, if it is a value of the `configuration` in a line that names a parameter, or
// if it is a number within the relative tolerance. Where the originals have different numbers of lines, only
// those that all have must be there.
std::optional<Difference> first_difference(const std::vector<std::string>& originals,
                                           const std::string& output, double tolerance,
                                           const Configuration& configuration = {});

}  // namespace gpuprof::tune
