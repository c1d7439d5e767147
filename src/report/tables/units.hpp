// Numbers as people read them.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>

#include "common/text.hpp"

namespace gpuprof::report {

using Unit = std::string (*)(double value);

template <int kDigits>
std::string with_decimals(double value) {
  return fmt::format("{:.{}f}", value, kDigits);
}

template <int kDigits>
std::string with_figures(double value) {
  return fmt::format("{:.{}g}", value, kDigits);
}

inline std::string readable_number(double value) {
  return value == std::round(value) && std::abs(value) < 1e12 ? with_decimals<0>(value)
                                                              : with_figures<6>(value);
}

inline std::string readable_size(double bytes) { return readable_bytes(static_cast<uint64_t>(bytes)); }

// To three figures, such as "1.50 ms".
inline std::string readable_seconds(double seconds) {
  double value = seconds * 1e9;
  if (value < 999.5) return fmt::format("{:.0f} ns", value);
  for (const std::string_view unit : {"us", "ms", "s"}) {
    value /= 1000;
    if (value < 999.5 || unit == "s")
      return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
  }
  return "";
}

inline std::string signed_seconds(double seconds) {
  return (seconds <= -0.5e-9 ? "-" : "") + readable_seconds(std::abs(seconds));
}

inline std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

// To three figures with its unit, such as "1.50 GB/s", "62.0%" or "12.3 M cycles".
inline std::string readable_quantity(double value, std::string_view unit) {
  if (!std::isfinite(value) || unit.empty()) return readable_number(value);
  if (unit == "percent") return percent(value / 100);
  if (unit == "ns") return readable_seconds(value / 1e9);
  const std::string_view thing = unit.substr(0, unit.find('/'));
  const std::string_view per = unit.ends_with("/second") ? "/s" : unit.substr(thing.size());
  size_t power = 0;
  for (; std::abs(value) >= 999.5 && power < 6; ++power) value /= 1000;
  const std::string_view prefix =
      std::string_view("kMGTPE").substr(std::max<size_t>(power, 1) - 1, power > 0 ? 1 : 0);
  const int decimals = (power == 0 && value == std::round(value)) || std::abs(value) >= 99.95 ? 0
                       : std::abs(value) >= 9.995                                             ? 1
                                                                                              : 2;
  if (thing == "byte" || thing == "flop")
    return fmt::format("{:.{}f} {}{}{}", value, decimals, prefix, thing == "byte" ? "B" : thing, per);
  return fmt::format("{:.{}f} {}{}{}{}{}", value, decimals, prefix, power > 0 ? " " : "", thing,
                     power == 0 && value == 1 ? "" : "s", per);
}

// Empty unless the whole is above zero.
inline std::optional<double> ratio(auto part, auto whole) {
  if (whole > 0) return static_cast<double>(part) / static_cast<double>(whole);
  return {};
}

inline std::string readable_share(std::optional<double> share) { return share ? percent(*share) : "-"; }

}  // namespace gpuprof::report
