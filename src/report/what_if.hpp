#pragma once

#include "analysis/what_if.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

void write_what_if(const analysis::WhatIf& what_if, const Terminal& terminal);
void write_what_if_json(const analysis::WhatIf& what_if, std::ostream& out);

}  // namespace gpuprof::report
