// POP's efficiencies, with their names for programs and for people.
#pragma once

#include "analysis/efficiencies.hpp"

namespace gpuprof::report {

struct Efficiency {
  std::string name;
  // "mpi" or "gpu".
  std::string group;
  std::string label;
  // For a column under a title that names the group.
  std::string heading;
  // What a low value means.
  std::string if_low;
  // Empty if it does not apply to the run.
  std::optional<double> value{};
};

// All of them, in the same order for any run.
std::vector<Efficiency> named_efficiencies(const analysis::Efficiencies& efficiencies);

}  // namespace gpuprof::report
