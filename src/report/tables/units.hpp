// Numbers as people read them.
#pragma once

#include <fmt/core.h>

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

// Empty unless the whole is above zero.
inline std::optional<double> ratio(auto part, auto whole) {
  if (whole > 0) return static_cast<double>(part) / static_cast<double>(whole);
  return {};
}

inline std::string readable_share(std::optional<double> share) { return share ? percent(*share) : "-"; }

}  // namespace gpuprof::report
