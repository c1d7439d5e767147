// The formats of `gpuprof report` that show time.
#pragma once

#include "cli/command.hpp"

namespace gpuprof::cli {

void report_as_html(const Arguments& arguments);
void report_for_perfetto(const Arguments& arguments);
void report_as_database(const Arguments& arguments);

}  // namespace gpuprof::cli
