// Reads what `ptxas --verbose` prints for a module that has twins.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::ptx {

// A sentence for each timing twin that fits fewer warps on a multiprocessor than its kernel does, or spills
// more.
std::vector<std::string> costs_of_twins(std::string_view report);

// For each counting twin that fits fewer warps than its kernel: the most registers with which it would not.
std::map<std::string_view, uint64_t> register_limits(std::string_view report);

// What ptxas would have printed with no twins, and with or without --verbose.
std::string without_our_lines(std::string_view report, bool is_verbose);

}  // namespace gpuprof::ptx
