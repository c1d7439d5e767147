// A condition on a configuration, written as in C: integers, parameters, parentheses, and + - * / % < <= > >=
// == != ! && ||. A value that is no number can be compared with a word.
#pragma once

#include <string_view>

#include "tune/search/space.hpp"

namespace gpuprof::tune {

class Constraint {
 public:
  static constexpr size_t kMaxNesting = 64;
  static constexpr size_t kMaxLength = 4096;

  // Throws std::invalid_argument.
  Constraint(std::string_view text, const std::vector<Parameter>& parameters);

  // It does not hold where it would divide by zero or overflow.
  bool holds_for(const Configuration& configuration) const;

 private:
  void read_operand(std::string_view& rest, size_t nesting);
  void read_expression(std::string_view& rest, size_t least_rank, size_t nesting);

  // In postfix order.
  std::vector<std::string> steps_;
  // The values that are no numbers, each of which stands for a number of its own.
  std::vector<std::string> words_;
  std::vector<std::string> names_;
};

}  // namespace gpuprof::tune
