#pragma once

#include "probes/ptx/counting_probes.hpp"
#include "probes/ptx/user_code.hpp"

namespace gpuprof::ptx {

// Runs a user's hooks in place, with a row of words for the results of each source line.
std::unique_ptr<Probe> user_probe(const CountingSite& site, const UserCode& code);

}  // namespace gpuprof::ptx
