// Hong and Kim's model, extended to GPUs with caches and several pipes. docs/model.md has the equations.
#pragma once

#include "analysis/model/bounds.hpp"
#include "analysis/model/latency.hpp"

namespace gpuprof::analysis::model {

struct Estimate {
  double seconds = 0;
  // The longest first.
  std::vector<Bound> bounds{};
  Residence residence{};
  Latency latency{};
  // Empty for a kernel with no global accesses.
  std::optional<double> mwp{};
  double cwp = 0;

  std::string_view limit() const { return bounds.front().resource; }
};

// Empty if a block does not fit.
std::optional<Estimate> estimate(const Work& work, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
