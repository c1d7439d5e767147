// How functions are left without hooks, with each kind of hook.
#pragma once

#include "gpucc/command.hpp"
#include "gpucc/output_filter.hpp"

namespace gpuprof::gpucc {

struct Filtering {
  // For finish_output(), once the compiler has made them.
  std::vector<Output> outputs{};
  // Why it is not applied in full, or "".
  std::string shortfall{};
};

Filtering arrange_filter(const std::optional<SelectFile>& select_file, const Request& request,
                         bool has_probes, Instrumentation& instrumentation);

}  // namespace gpuprof::gpucc
