#include "report/forecast.hpp"

#include <fmt/core.h>

#include "report/tables/table.hpp"

namespace gpuprof::report {
namespace {

using analysis::model::Estimate;
using analysis::model::Forecast;
using analysis::model::KernelForecast;

std::string limit_of(const Estimate& estimate) { return std::string(estimate.bounds.front().resource); }

std::optional<double> error_of(const KernelForecast& kernel) {
  if (kernel.measured_seconds == 0) return {};
  return kernel.estimate.seconds / kernel.measured_seconds - 1;
}

std::string warps_text(std::optional<double> warps) { return warps ? fmt::format("{:.3g}", *warps) : "-"; }

void write_what_if(const Forecast& forecast, const Page& page) {
  Table table({"Speed-up", "Predicted", "Limit", "Warps", "Kernel"});
  for (const KernelForecast& kernel : forecast.kernels) {
    if (const std::optional<Estimate>& changed = kernel.changed) {
      table.add({fmt::format("{:.2f}", kernel.estimate.seconds / changed->seconds),
                 readable_seconds(changed->seconds), limit_of(*changed), warps_text(changed->resident_warps),
                 kernel.name});
    } else {
      table.add({"-", "-", "a block does not fit", "0", kernel.name});
    }
  }
  page.title("With the change");
  table.write(page);
}

Row forecast_row(const KernelForecast& kernel) {
  const std::optional<Estimate>& changed = kernel.changed;
  return Row()
      .add("name", kernel.name)
      .add("launches", kernel.launches)
      .add("measured_s", kernel.measured_seconds)
      .add("predicted_s", kernel.estimate.seconds)
      .add("error", cell_of(error_of(kernel)))
      .add("limit", limit_of(kernel.estimate))
      .add("resident_warps", kernel.estimate.resident_warps)
      .add("mwp", cell_of(kernel.estimate.mwp))
      .add("cwp", kernel.estimate.cwp)
      .add("roofline_s", kernel.roofline_seconds)
      .add("paper_s", kernel.paper_seconds)
      .add("changed_s", changed ? Cell(changed->seconds) : Cell())
      .add("changed_limit", changed ? Cell(limit_of(*changed)) : Cell())
      .add("changed_resident_warps", changed ? Cell(changed->resident_warps) : Cell());
}

}  // namespace

void write_forecast(const Forecast& forecast, const Page& page) {
  page.say("Kernels on " + forecast.machine + ". Times are of one launch, and warps of one multiprocessor.");
  for (const std::string& note : forecast.notes) page.say(note);
  Table table({"Measured", "Predicted", "Limit", "MWP", "CWP", "Warps", "Error", "Kernel"});
  for (const KernelForecast& kernel : forecast.kernels) {
    const Estimate& estimate = kernel.estimate;
    const std::optional<double> error = error_of(kernel);
    table.add({readable_seconds(kernel.measured_seconds), readable_seconds(estimate.seconds),
               limit_of(estimate), warps_text(estimate.mwp), warps_text(estimate.cwp),
               warps_text(estimate.resident_warps), error ? fmt::format("{:+.0f}%", 100 * *error) : "-",
               kernel.name});
  }
  page.title("As they ran");
  table.write(page);
  if (forecast.has_what_if) write_what_if(forecast, page);
}

void write_forecast_json(const Forecast& forecast, std::ostream& out) {
  std::vector<Row> kernels;
  std::vector<Row> bounds;
  std::vector<Row> notes;
  for (const KernelForecast& kernel : forecast.kernels) {
    kernels.push_back(forecast_row(kernel));
    for (const auto& [resource, cycles] : kernel.estimate.bounds)
      bounds.push_back(
          Row().add("kernel", kernel.name).add("resource", std::string(resource)).add("cycles", cycles));
  }
  for (const std::string& note : forecast.notes) notes.push_back(Row().add("text", note));
  const Sheet sheets[] = {sheet_of_rows("machine", {Row().add("name", forecast.machine)}),
                          sheet_of_rows("kernels", std::move(kernels)),
                          sheet_of_rows("bounds", std::move(bounds)),
                          sheet_of_rows("notes", std::move(notes))};
  write_json("gpuprof forecast", sheets, out);
}

}  // namespace gpuprof::report
