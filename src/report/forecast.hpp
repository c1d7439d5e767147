#pragma once

#include "analysis/model/forecast.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

void write_forecast(const analysis::model::Forecast& forecast, const Terminal& terminal);
void write_forecast_json(const analysis::model::Forecast& forecast, std::ostream& out);

}  // namespace gpuprof::report
