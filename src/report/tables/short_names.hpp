// Fitting C++ names into a terminal. All text here has been through printable().
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/function_names.hpp"

namespace gpuprof::report {

// In a terminal's columns. A character that may be wide is taken to be.
size_t width_of(std::string_view text);

// The longest start of `text` that fits.
std::string_view start_of(std::string_view text, size_t width);

// With "..." at its end if it does not fit.
std::string cut_to(std::string_view text, size_t width);

inline constexpr size_t kMinShortName = 12;

// Gives each name a form that fits its width, of at least kMinShortName, and that no other name gets. An
// OpenMP label is kept whole, even if there is no room for it beside that much of the name.
std::map<std::string, std::string> short_names(const std::map<std::string, size_t>& widths);

}  // namespace gpuprof::report
