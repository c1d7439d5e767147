// Hong and Kim's model, extended to GPUs with caches and several pipes. docs/model.md has the equations.
#pragma once

#include <string_view>
#include <vector>

#include "analysis/model/residence.hpp"

namespace gpuprof::analysis::model {

// The cycles that the kernel would take if nothing else held it up.
struct Bound {
  std::string_view resource;
  double cycles;
};

struct Estimate {
  double seconds;
  // The longest first.
  std::vector<Bound> bounds;
  double resident_warps;
  // Empty for a kernel with no global accesses.
  std::optional<double> mwp;
  double cwp;
};

// What belongs to the compiled code, and so stays when only the launch or the machine changes.
struct Habits {
  // How many it issues before it needs the first.
  double loads_at_once;
  double shared_loads_at_once;
  // The busiest scheduler's instructions, over what its multiprocessor's share of the blocks would give it.
  double unevenness;
};

// These three need a kernel that fits the machine.
Habits habits_of(const Work& work, const events::Machine& machine);
// For comparison: the plain roofline, and the model of 2009 on the same counts.
double roofline_seconds(const Work& work, const events::Machine& machine);
double paper_seconds(const Work& work, const events::Machine& machine);

// Empty if a block does not fit.
std::optional<Estimate> estimate(const Work& work, const Habits& habits, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
