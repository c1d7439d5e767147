#pragma once

#include "profile/profile.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

void write_text(const profile::Profile& profile, const Page& page);

}  // namespace gpuprof::report
