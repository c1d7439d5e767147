#pragma once

#include <ostream>

#include "profile/profile.hpp"

namespace gpuprof::report {

// A line for each call path, with its names and its own microseconds, as flame-graph tools read them. It has
// the host's time, or else that of the GPU's work under the paths that launched it.
void write_folded(const profile::Profile& profile, bool of_gpu, std::ostream& out);

}  // namespace gpuprof::report
