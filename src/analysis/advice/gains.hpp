// What each finding would save the whole run, by replaying its trace with the change made.
#pragma once

#include <span>

#include "analysis/advice/advice.hpp"

namespace gpuprof::analysis::advice {

// Replaces the rules' own estimates. At most `max_replayed` findings are replayed, which are those with the
// most time on the critical path; the others get that time. Returns the seconds that tracing added to the
// run, if there was a replay.
std::optional<double> replay_findings(const profile::Profile& profile, std::span<Finding> findings,
                                      size_t max_replayed);

}  // namespace gpuprof::analysis::advice
