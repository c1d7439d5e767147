#pragma once

#include "analysis/advice/advice.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

enum class Detail : uint8_t { headline, brief, full };

// Findings that gain less than the share `least_gain` are only counted.
void write_findings(const analysis::advice::Advice& advice, double least_gain, size_t most, Detail detail,
                    const Terminal& terminal);
void write_advice(const analysis::advice::Advice& advice, double least_gain, const Terminal& terminal);
void write_advice_json(const analysis::advice::Advice& advice, std::ostream& out);

}  // namespace gpuprof::report
