#pragma once

#include <filesystem>

#include "profile/profile.hpp"

namespace gpuprof::report {

// Writes TAU's profile.N.C.T files. Refuses a folder that has some, as TAU's tools would read them as one
// run.
void write_tau(const profile::Profile& profile, const std::filesystem::path& folder);

}  // namespace gpuprof::report
