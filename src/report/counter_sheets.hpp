// The tables of what GPUs' counters and sensors measured.
#pragma once

#include "profile/profile.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

Sheet kernel_counters(const profile::Profile& profile);
Sheet lines(const profile::Profile& profile);
Sheet energy(const profile::Profile& profile);

}  // namespace gpuprof::report
