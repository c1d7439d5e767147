// The output of `gpuprof diff`.
#pragma once

#include "analysis/comparison.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

void write_diff(const analysis::Comparison& comparison, const Terminal& terminal);

// It refers to the comparison.
Table table_of_changes(const analysis::Comparison& comparison);

}  // namespace gpuprof::report
