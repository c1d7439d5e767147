#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "common/select_file.hpp"

namespace gpuprof::symbols {

struct Exclusions {
  // The begin and end of each function that the select file leaves out, in order, before the module is moved.
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  // Those that match none of the module's functions.
  std::vector<std::string> idle_entries;
};

Exclusions excluded_functions(const std::string& module_path, const SelectFile& select_file);

}  // namespace gpuprof::symbols
