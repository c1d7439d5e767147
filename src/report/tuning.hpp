// What gpuprof tune found, for people.
#pragma once

#include "report/formats/terminal.hpp"
#include "tune/tuning.hpp"

namespace gpuprof::report {

// `file` is where the tuning has been written.
void write_tuning(const tune::Tuning& tuning, const std::string& file, const Terminal& terminal);

}  // namespace gpuprof::report
