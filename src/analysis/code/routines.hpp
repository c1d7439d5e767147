// Finds the library's routines in a kernel's code. Those of the maths library and of ptxas leave no trace in
// the line table, and are known by one telling instruction each.
#pragma once

#include "analysis/code/data_flow.hpp"

namespace gpuprof::analysis::code {

// Those that have a symbol: the functions of headers, and the subroutines that ptxas appends.
void name_library_routines(Code& code);
void label_integer_divisions(Code& code, const DataFlow& flow);
void label_costly_maths(Code& code);

}  // namespace gpuprof::analysis::code
