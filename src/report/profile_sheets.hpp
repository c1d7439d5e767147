#pragma once

#include <array>

#include "profile/profile.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

// The first is CSV's default. The last has a row for each path of each location, and comes only if asked for.
inline constexpr std::array kSheetNames = {
    "paths",   "regions",         "values", "processes", "gpus",   "messages",        "run",
    "remarks", "kernel_counters", "lines",  "energy",    "blocks", "multiprocessors", "locations"};

// It refers to the profile.
Sheet sheet_of(const profile::Profile& profile, const std::string& name);

}  // namespace gpuprof::report
