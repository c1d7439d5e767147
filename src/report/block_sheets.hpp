// The tables of thread blocks.
#pragma once

#include "profile/profile.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

Sheet blocks(const profile::Profile& profile);
Sheet multiprocessors(const profile::Profile& profile);

}  // namespace gpuprof::report
