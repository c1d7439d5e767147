// Two simpler models on the same counts, for comparison. They need a kernel that fits the machine.
#pragma once

#include "analysis/model/work.hpp"

namespace gpuprof::analysis::model {

double roofline_seconds(const Work& work, const events::Machine& machine);
// Hong and Kim's, of 2009.
double paper_seconds(const Work& work, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
