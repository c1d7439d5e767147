// What a counting twin and the runtime agree on. docs/probed-counts.md explains the scheme.
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <stdexcept>
#include <vector>

#include "common/text.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::events {

// A twin adds to an area of GPU memory. That is several cells of 64-bit words, so that multiprocessors do not
// queue for one address. A cell has the kernel's words, and then those of the functions that it may call.
struct CountArgument {
  uint64_t area = 0;
  // One less than the number of cells, which is a power of two.
  uint32_t cell_mask = 0;
  uint32_t cell_bytes = 0;
  std::array<uint64_t, 2> unused{};

  // All twins have a last parameter of one size.
  ProbeArgument as_parameter() const { return std::bit_cast<ProbeArgument>(*this); }
};

// How the values of a quantity make one. All but sums keep the greatest word, and 0 is no value.
// gpuprof_probe.cuh encodes them.
enum class Combination : uint8_t { sum, maximum, minimum, first_line };

// What a user's probe declares. A histogram is one for each bin.
struct ProbeResult {
  Combination combination = Combination::sum;
  std::string name;
  std::string description;

  // It cannot be one of gpuprof's own.
  std::string quantity() const { return "user:" + name; }
};

// A module tells the runtime of its twins by calling this with its results, as these two write and read them.
inline constexpr std::string_view kNoteCountingTwins = "gpuprof_note_counting_twins";

inline std::string text_of(const std::vector<ProbeResult>& results) {
  std::string text;
  for (const auto& [combination, name, description] : results)
    text += std::to_string(static_cast<int>(combination)) + "\t" + name + "\t" + description + "\n";
  return text;
}

inline std::vector<ProbeResult> parse_results(std::string_view text) {
  std::vector<ProbeResult> results;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto fields = split(line, '\t'); fields.size() >= 3)
      results.push_back({static_cast<Combination>(parse_unsigned(fields[0]).value_or(0) % 4),
                         std::string(fields[1]), std::string(fields[2])});
  }
  return results;
}

// What the words of one twin mean. It lies in a variable of the twin's module, behind a header. The runtime
// sets a function's header to the offset of its words from the end of the kernel's, in bytes.
struct CountMap {
  static constexpr std::string_view kSuffix = "_map";
  static constexpr size_t kHeaderBytes = 4;

  struct Quantity {
    std::string name;
    Combination combination = Combination::sum;
  };

  // A word, or else a sum of earlier values. Those are numbered from 1, and negative if they are subtracted.
  struct Value {
    std::optional<uint32_t> word{};
    std::vector<int64_t> parts{};
  };

  // At this line the quantity gains the weight times the value. The line is 0 without line information.
  struct Term {
    uint32_t file = 0;
    uint32_t line = 0;
    uint32_t quantity = 0;
    uint32_t value = 0;
    int64_t weight = 0;
  };

  uint32_t words = 0;
  // It has the means to wait for another block.
  bool may_wait = false;
  // The twins that it may call.
  std::vector<std::string> callees;
  std::vector<std::string> files;
  std::vector<Quantity> quantities;
  std::vector<Value> values;
  std::vector<Term> terms;

  std::string text() const {
    const auto number = [](auto value) { return " " + std::to_string(value); };
    std::string text = "n" + number(words) + number(may_wait ? 1 : 0) + "\n";
    for (const std::string& callee : callees) text += "c " + callee + "\n";
    for (const std::string& file : files) text += "f " + file + "\n";
    for (const auto& [name, how] : quantities)
      text += "q" + number(static_cast<int>(how)) + " " + name + "\n";
    for (const auto& [word, parts] : values) {
      text += word ? "w" + number(*word) : "s";
      for (const int64_t part : parts) text += number(part);
      text += "\n";
    }
    for (const auto& [file, line, quantity, value, weight] : terms)
      text += "t" + number(file) + number(line) + number(quantity) + number(value) + number(weight) + "\n";
    return text;
  }

  // Throws std::runtime_error.
  static CountMap parse(std::string_view text) {
    CountMap map;
    for (const std::string_view line : split(text, '\n')) {
      if (!line.empty() && !map.add(line.front(), line.substr(std::min<size_t>(2, line.size()))))
        throw std::runtime_error("its probes are damaged, or of a later gpuprof");
    }
    return map;
  }

 private:
  bool add(char kind, std::string_view rest) {
    std::vector<int64_t> n;
    const std::vector<std::string_view> fields = split(rest, ' ');
    for (const std::string_view field : fields) {
      if (int64_t number = 0; std::from_chars(field.begin(), field.end(), number).ec == std::errc())
        n.push_back(number);
    }
    const auto below = [&](size_t index, size_t limit) {
      return index < n.size() && static_cast<uint64_t>(n[index]) < limit;
    };
    const auto is_earlier = [&](int64_t part) { return part != 0 && std::abs(part) <= std::ssize(values); };
    const auto at = [&](size_t index) { return static_cast<uint32_t>(n[index]); };
    if (kind == 'c' || kind == 'f') {
      (kind == 'c' ? callees : files).emplace_back(rest);
    } else if (kind == 'n' && values.empty() && below(0, 1U << 24U) && below(1, 2)) {
      words = at(0);
      may_wait = at(1) != 0;
    } else if (kind == 'q' && fields.size() == 2 && below(0, 4)) {
      quantities.push_back({std::string(fields[1]), static_cast<Combination>(at(0))});
    } else if (kind == 'w' && below(0, words)) {
      values.push_back({at(0)});
    } else if (kind == 's' && std::ranges::all_of(n, is_earlier)) {
      values.push_back({{}, n});
    } else if (kind == 't' && n.size() == 5 && below(0, files.size()) && below(2, quantities.size()) &&
               below(3, values.size())) {
      terms.push_back({at(0), at(1), at(2), at(3), n[4]});
    } else {
      return false;
    }
    return true;
  }
};

// Quantities that are not 0 only if others are short.
inline constexpr const char* kUncountedCalls = "uncounted_calls";
inline constexpr const char* kUnknownBytes = "unknown_bytes";
inline constexpr const char* kUnknownAddresses = "unknown_addresses";
inline constexpr const char* kUnknownTensorOps = "unknown_tensor_ops";

}  // namespace gpuprof::events
