#include "tune/search/constraint.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <stdexcept>

#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

// Empty once something has gone wrong.
using Number = std::optional<int64_t>;

// With their ranks. The longer ones come first.
constexpr std::pair<std::string_view, size_t> kOperators[] = {
    {"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 4}, {">=", 4}, {"<", 4},
    {">", 4},  {"+", 5},  {"-", 5},  {"*", 6},  {"/", 6},  {"%", 6}};
constexpr int64_t kFirstWord = INT64_MIN / 2;

Number number_in(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? Number(number) : std::nullopt;
}

Number result_of(std::string_view sign, Number left, Number right) {
  if (left && ((sign == "||" && *left != 0) || (sign == "&&" && *left == 0))) return *left != 0;
  if (!left || !right) return {};
  const int64_t a = *left;
  const int64_t b = *right;
  if (sign == "||" || sign == "&&") return b != 0;
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "<" || sign == ">=") return (a < b) == (sign == "<");
  if (sign == ">" || sign == "<=") return (a > b) == (sign == ">");
  if (sign == "/" || sign == "%") return b == 0 || a == INT64_MIN ? Number() : sign == "/" ? a / b : a % b;
  int64_t result = 0;
  const bool overflows = sign == "+"   ? __builtin_add_overflow(a, b, &result)
                         : sign == "-" ? __builtin_sub_overflow(a, b, &result)
                                       : __builtin_mul_overflow(a, b, &result);
  return overflows ? Number() : result;
}

bool skip(std::string_view& rest, std::string_view sign) {
  rest = trimmed(rest);
  if (!rest.starts_with(sign)) return false;
  rest.remove_prefix(sign.size());
  return true;
}

std::invalid_argument complaint(std::string_view wanted, std::string_view rest) {
  return std::invalid_argument(std::string(wanted) + " must come " +
                               (rest.empty() ? "at its end" : "before " + std::string(rest)));
}

}  // namespace

Constraint::Constraint(std::string_view text, const std::vector<Parameter>& parameters) {
  if (text.size() > kMaxLength)
    throw std::invalid_argument("it has more than " + std::to_string(kMaxLength) + " characters");
  for (const auto& [name, values] : parameters) {
    names_.push_back(name);
    std::ranges::copy_if(values, std::back_inserter(words_),
                         [](const std::string& value) { return !number_in(value); });
  }
  read_expression(text, 1, 0);
  if (!trimmed(text).empty()) throw complaint("an operator", trimmed(text));
}

void Constraint::read_operand(std::string_view& rest, size_t nesting) {
  if (nesting > kMaxNesting)
    throw std::invalid_argument("it is nested more than " + std::to_string(kMaxNesting) + " deep");
  for (const auto& [sign, with_zero] : {std::pair("-", "-"), {"!", "=="}}) {
    if (!skip(rest, sign)) continue;
    steps_.emplace_back("0");
    read_operand(rest, nesting + 1);
    steps_.emplace_back(with_zero);
    return;
  }
  if (skip(rest, "(")) {
    read_expression(rest, 1, nesting + 1);
    if (!skip(rest, ")")) throw complaint("a )", rest);
    return;
  }
  const std::string word(rest.begin(), std::ranges::find_if(rest, [](unsigned char letter) {
                           return std::isalnum(letter) == 0 && letter != '_' && letter != '.';
                         }));
  if (word.empty()) throw complaint("a number or a parameter", rest);
  if (!number_in(word) && std::ranges::count(names_, word) == 0 && std::ranges::count(words_, word) == 0)
    throw std::invalid_argument(word + " is no parameter, and no whole number");
  rest.remove_prefix(word.size());
  steps_.push_back(word);
}

void Constraint::read_expression(std::string_view& rest, size_t least_rank, size_t nesting) {
  read_operand(rest, nesting);
  for (;;) {
    const auto* const next = std::ranges::find_if(
        kOperators, [&](const auto& each) { return trimmed(rest).starts_with(each.first); });
    if (next == std::end(kOperators) || next->second < least_rank) return;
    skip(rest, next->first);
    read_expression(rest, next->second + 1, nesting);
    steps_.emplace_back(next->first);
  }
}

bool Constraint::holds_for(const Configuration& configuration) const {
  std::vector<Number> stack;
  for (const std::string& step : steps_) {
    if (std::ranges::count(kOperators, step, &std::pair<std::string_view, size_t>::first) > 0) {
      const Number right = stack.back();
      stack.pop_back();
      stack.back() = result_of(step, stack.back(), right);
      continue;
    }
    const auto parameter = configuration.find(step);
    const std::string& value = parameter != configuration.end() ? parameter->second : step;
    stack.emplace_back(
        number_in(value).value_or(kFirstWord + (std::ranges::find(words_, value) - words_.begin())));
  }
  return stack.back().value_or(0) != 0;
}

}  // namespace gpuprof::tune
