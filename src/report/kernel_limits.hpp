// The adviser's tables of kernels: the roofline, and where the instructions go.
#pragma once

#include "analysis/advice/advice.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

Table limits_table(const analysis::advice::Advice& advice);
Table ceilings_table(const analysis::advice::Advice& advice);
// People get the greatest shares, of the kernels that their instructions limit.
Table instructions_table(const analysis::advice::Advice& advice);

}  // namespace gpuprof::report
