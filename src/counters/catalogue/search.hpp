#pragma once

#include <span>

#include "counters/catalogue/catalogue.hpp"

namespace gpuprof::counters {

struct Match {
  std::string name;
  // Empty for a short name that the chip lacks.
  std::optional<Event> event;
  // As passes_for() gives them.
  std::optional<size_t> passes;
};

// The events whose name or description has every word of `pattern`, in either case. A word may have the
// shell's wildcards, and a whole event name finds that event.
std::vector<Match> search(const std::string& pattern, const std::string& chip, cuda::Facility facility);

}  // namespace gpuprof::counters
