// No compiler can be told to leave a function without the hooks that it places after inlining. So those of
// launch stubs and of libraries' templates, and those that a select file excludes, are taken out of its
// output. That is also when Clang's sleds become hooks, and naked functions lose theirs.
#pragma once

#include <filesystem>
#include <optional>

#include "common/select_file.hpp"
#include "gpucc/words.hpp"

namespace gpuprof::gpucc {

struct Output {
  std::filesystem::path path;
  // The file of functions that have no line information, or "".
  std::string source{};
  bool is_filtered = false;
  // Optimised, such a function may hold all of a thread's own code, and be the only sign of that thread.
  bool keeps_library_hooks = false;
  bool counts_for_gprof = false;
};

// If it is an object, replaces it by what the linking command makes of it. Throws std::runtime_error.
void link_into(const Output& output, Words command);

// Throws std::runtime_error if the file cannot be changed, or if some hooks stay.
void finish_output(const Output& output, const std::optional<SelectFile>& select_file);

// The entries that match no function of a linked program.
Words idle_entries_in(const std::filesystem::path& program, const SelectFile& select_file);

// Those of GCC, whose symmetric transfer is an ordinary tail call.
bool has_coroutines(const Output& output);

// In the namespace of the C++ library, Thrust, CUB or libcu++.
bool is_library_function(std::string_view symbol);

}  // namespace gpuprof::gpucc
