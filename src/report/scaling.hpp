// The output of `gpuprof scaling`.
#pragma once

#include "analysis/scaling.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

void write_scaling(const analysis::Scaling& scaling, const Terminal& terminal);

// The tables `runs`, `paths` and `scaling`. They refer to their argument.
std::vector<Table> scaling_tables(const analysis::Scaling& scaling);

}  // namespace gpuprof::report
