#include "tune/driver/outputs.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

using Views = std::vector<std::string_view>;

std::optional<double> number_of(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end() && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

// Numbers, and runs of letters. Signs of any other kind only part them.
Views words_of(std::string_view line) {
  Views words;
  while (!line.empty()) {
    double number = 0;
    const auto* const letters = std::ranges::find_if(
        line, [](unsigned char each) { return std::isalpha(each) == 0 && each < 0x80 && each != '_'; });
    const auto* const end =
        letters != line.begin() ? letters : std::from_chars(line.begin(), line.end(), number).ptr;
    if (end != line.begin()) words.emplace_back(line.begin(), end);
    line.remove_prefix(std::max<size_t>(end - line.begin(), 1));
  }
  return words;
}

bool is_unit_of_speed(std::string_view word) {
  const std::string lower = lower_case(word);
  return contains_any(lower, {"flop", "second", "cycles"}) ||
         std::ranges::count(Views{"s", "ms", "us", "ns", "µs", "sec", "secs", "msec", "usec", "gb", "mb",
                                  "gib", "mib", "gbytes", "mbytes"},
                            lower) > 0;
}

bool names_speed(std::string_view word) {
  const std::string lower = lower_case(word);
  return is_unit_of_speed(word) || lower.ends_with("time") ||
         contains_any(lower,
                      {"elapsed", "took", "bandwidth", "throughput", "speed", "performance", "duration"});
}

bool is_speed(const Views& words, size_t index) {
  if (!number_of(words[index])) return is_unit_of_speed(words[index]);
  if (index + 1 < words.size() && is_unit_of_speed(words[index + 1])) return true;
  // The words since the last number say what this one is.
  for (size_t i = index; i-- > 0 && !number_of(words[i]);) {
    if (names_speed(words[i]) && (i == 0 || !is_unit_of_speed(words[i]) || !number_of(words[i - 1])))
      return true;
  }
  return false;
}

enum class Likeness { same, other_numbers, other_words };

Likeness compare(const std::vector<Views>& originals, const Views& found, double tolerance,
                 const Configuration& configuration) {
  const Views& expected = originals.front();
  if (std::ranges::any_of(originals, [&](const Views& each) { return each.size() != expected.size(); }))
    return Likeness::same;
  if (found.size() != expected.size()) return Likeness::other_words;
  const auto has_value = [&](std::string_view word) {
    return std::ranges::any_of(configuration, [&](const auto& entry) {
      const std::string stem = lower_case(entry.first.substr(0, entry.first.find_first_of("_0123456789", 1)));
      return entry.second == word && std::ranges::any_of(found, [&](std::string_view other) {
               return contains(lower_case(other), stem);
             });
    });
  };
  Likeness likeness = Likeness::same;
  for (size_t i = 0; i < found.size(); ++i) {
    const bool varies =
        std::ranges::any_of(originals, [&](const Views& each) { return each[i] != expected[i]; });
    if (found[i] == expected[i]) continue;
    const std::optional<double> a = number_of(expected[i]);
    const std::optional<double> b = number_of(found[i]);
    if (a.has_value() != b.has_value()) return Likeness::other_words;
    if (varies || is_speed(expected, i) || has_value(found[i])) continue;
    if (!a || !b) return Likeness::other_words;
    if (std::abs(*a - *b) > tolerance * std::abs(*a) || tolerance == 0) likeness = Likeness::other_numbers;
  }
  return likeness;
}

std::optional<Difference> first_missing_line(const std::vector<Views>& originals, const Views& found) {
  std::vector<std::set<std::string_view>> all;
  for (const Views& lines : originals) all.emplace_back(lines.begin(), lines.end());
  const std::set<std::string_view> present(found.begin(), found.end());
  for (const std::string_view line : originals.front()) {
    if (!present.contains(line) &&
        std::ranges::all_of(all, [&](const auto& lines) { return lines.contains(line); }))
      return Difference{std::string(line), "", true};
  }
  return {};
}

}  // namespace

std::optional<Difference> first_difference(const std::vector<std::string>& originals,
                                           const std::string& output, double tolerance,
                                           const Configuration& configuration) {
  std::vector<Views> expected;
  for (const std::string& original : originals) expected.push_back(split(original, '\n'));
  const Views found = split(output, '\n');
  const size_t lines = expected.front().size();
  if (std::ranges::any_of(expected, [&](const Views& each) { return each.size() != lines; }))
    return first_missing_line(expected, found);
  std::optional<Difference> first;
  for (size_t i = 0; i < std::max(lines, found.size()); ++i) {
    const auto line_of = [&](const Views& all) { return i < all.size() ? all[i] : ""; };
    if (line_of(found) == line_of(expected.front())) continue;
    std::vector<Views> words;
    for (const Views& each : expected) words.push_back(words_of(line_of(each)));
    const Likeness likeness = compare(words, words_of(line_of(found)), tolerance, configuration);
    const Difference difference{std::string(line_of(expected.front())), std::string(line_of(found)),
                                likeness == Likeness::other_numbers};
    if (likeness == Likeness::other_words) return difference;
    if (likeness == Likeness::other_numbers && !first) first = difference;
  }
  return first;
}

}  // namespace gpuprof::tune
