// Where a report goes.
#pragma once

#include <functional>

#include "cli/command.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::cli {

Option output_option(const std::string& help);
Option width_option();

double percent_of(const Arguments& arguments, const std::string& option, double otherwise);

// --width, else for standard output COLUMNS or the terminal's, else no limit.
size_t terminal_width(const Arguments& arguments);

// To the file of --output, or to standard output.
void write_output(const Arguments& arguments, const std::function<void(std::ostream&)>& write);

}  // namespace gpuprof::cli
