// The output of `gpuprof diff`.
#pragma once

#include "analysis/comparison.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

void write_diff(const analysis::Comparison& comparison, const Page& page);

// It refers to the comparison.
Sheet sheet_of(const analysis::Comparison& comparison);

}  // namespace gpuprof::report
