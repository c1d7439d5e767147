#pragma once

#include "analysis/model/hong_kim.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

void write_model(const analysis::model::Prediction& prediction, const Terminal& terminal);
void write_model_json(const analysis::model::Prediction& prediction, std::ostream& out);

}  // namespace gpuprof::report
