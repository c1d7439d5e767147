// Decides how much of a command can be instrumented.
#pragma once

#include <optional>

#include "gpucc/filter.hpp"
#include "gpucc/invocation.hpp"

namespace gpuprof::gpucc {

struct Plan {
  Words command;
  // What the user should know will be missing from the trace.
  Words notices{};
  // So many of the command's last words are better passed in a response file.
  size_t words_to_pack = 0;
  std::optional<SelectFile> select_file{};
  // For finish_output(), once the compiler has made them.
  std::vector<Output> outputs{};
  // See command_that_adds_prelude(). Sleds need its stubs.
  Words adds_prelude{};
  // With a select file, the program that the command links.
  std::filesystem::path program{};
  // If they turn out to have coroutines, the command is run again with the default hooks.
  bool would_break_coroutines = false;
  // The command is for run_nvcc_script(). The second says that it must come to nvcc.
  bool is_nvcc_script = false;
  bool needs_nvcc = false;
};

// `folder` is the current one.
Plan plan_for(Invocation invocation, const Options& options, const Installation& installation,
              const std::filesystem::path& folder);

// The notice for a filter that is not applied in full.
std::string filter_shortfall(const std::string& filter, const std::string& why);

}  // namespace gpuprof::gpucc
