// What gpuprof advise says of tuning.
#pragma once

#include "profile/profile.hpp"
#include "report/tables/table.hpp"
#include "tune/tuning.hpp"

namespace gpuprof::report {

// The winners of the tuning whose kernels still ran as it found them. Its remark points to gpuprof tune if
// that could try others. The tuning may be empty.
Table measured_gains(const profile::Profile& run, const tune::Tuning& tuning);

}  // namespace gpuprof::report
