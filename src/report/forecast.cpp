#include "report/forecast.hpp"

#include "common/text.hpp"
#include "report/formats/data.hpp"
#include "report/formats/text.hpp"

namespace gpuprof::report {
namespace {

using analysis::model::Estimate;
using analysis::model::Forecast;
using analysis::model::KernelForecast;

std::string limit_of(const Estimate& estimate) { return std::string(item_at(estimate.bounds, 0).resource); }
std::string signed_percent(double share) { return fmt::format("{:+.0f}%", 100 * share); }

void show_as_it_ran(Row& row, const KernelForecast& kernel) {
  const Estimate& estimate = kernel.estimate;
  const analysis::model::Confidence& confidence = kernel.confidence;
  row.name({"name", "Kernel"}, {kernel.name})
      .add("launches", kernel.launches)
      .show({"measured_s", "Measured", readable_seconds}, kernel.measured_seconds)
      .show({"predicted_s", "Predicted", readable_seconds}, estimate.seconds)
      .mark_if(!confidence.outside.empty(), "?",
               "? lies outside what the model was validated on, so its range is only a guess.")
      .show({"least_s", "From", readable_seconds}, confidence.least_seconds)
      .show({"most_s", "To", readable_seconds}, confidence.most_seconds)
      .show({"error", "Error", signed_percent},
            cell_if(kernel.measured_seconds > 0, estimate.seconds / kernel.measured_seconds - 1))
      .show({"limit", "Limit"}, limit_of(estimate))
      .show({"blocks", "Blocks"}, kernel.geometry.blocks)
      .show({"threads_per_block", "Threads"}, kernel.geometry.threads_per_block)
      .show({"mwp", "MWP", with_figures<3>}, cell_of(estimate.mwp))
      .show({"cwp", "CWP", with_figures<3>}, estimate.cwp)
      .show({"resident_warps", "Warps", with_figures<3>}, estimate.residence.resident_warps())
      .add("occupancy_limit", std::string(name_of(estimate.residence.limit)))
      .add("outside", cell_if(!confidence.outside.empty(), joined(confidence.outside, "; ")))
      .add("library", cell_if(!kernel.library.empty(), kernel.library))
      .add("roofline_s", kernel.roofline_seconds)
      .add("paper_s", kernel.paper_seconds);
}

void show_changed(Row& row, const KernelForecast& kernel) {
  const bool fits = kernel.changed.has_value();
  const Estimate changed = kernel.changed.value_or(kernel.estimate);
  row.show({"speedup", "Speed-up", with_decimals<2>},
           cell_if(fits, kernel.estimate.seconds / changed.seconds))
      .show({"changed_s", "Predicted", readable_seconds}, cell_if(fits, changed.seconds))
      .show({"changed_limit", "Limit"}, cell_if(fits, limit_of(changed)), fits ? "" : "a block does not fit")
      .show({"changed_resident_warps", "Warps", with_figures<3>},
            cell_if(fits, changed.residence.resident_warps()), fits ? "" : "0");
}

}  // namespace

void write_forecast(const Forecast& forecast, const Terminal& terminal) {
  terminal.say(
      "Kernels on " + forecast.machine +
      ". Times are of one launch, and warps of one multiprocessor. Each range is as wide as four of five "
      "kernels needed when the model was validated.");
  for (const std::string& note : forecast.notes) terminal.say(note);
  write_table(table_of(forecast.kernels, show_as_it_ran).titled("As they ran"), terminal);
  std::map<std::string, size_t> outside;
  for (const KernelForecast& kernel : forecast.kernels) {
    for (const std::string& reason : kernel.confidence.outside) ++outside[reason];
  }
  for (const auto& [reason, count] : outside)
    terminal.say("  For " + counted(count, "row") + ": " + reason + ".");
  const auto describe = [](Row& row, const KernelForecast& kernel) {
    show_changed(row.name({"name", "Kernel"}, {kernel.name}), kernel);
    row.show({"blocks", "Blocks before"}, kernel.geometry.blocks);
  };
  if (forecast.has_what_if)
    write_table(table_of(forecast.kernels, describe).titled("With the change"), terminal);
}

void write_forecast_json(const Forecast& forecast, std::ostream& out) {
  std::vector<Row> bounds;
  for (const KernelForecast& kernel : forecast.kernels) {
    for (const auto& [resource, cycles] : kernel.estimate.bounds)
      bounds.push_back(Row()
                           .add("kernel", kernel.name)
                           .add("blocks", kernel.geometry.blocks)
                           .add("threads_per_block", kernel.geometry.threads_per_block)
                           .add("resource", std::string(resource))
                           .add("cycles", cycles));
  }
  const auto describe = [](Row& row, const KernelForecast& kernel) {
    show_as_it_ran(row, kernel), show_changed(row, kernel);
  };
  const std::array tables = {table_of_rows("machine", {Row().add("name", forecast.machine)}),
                             table_of(forecast.kernels, describe).named("kernels"),
                             table_of_rows("bounds", std::move(bounds)),
                             table_of_texts("notes", forecast.notes)};
  write_json("gpuprof forecast", tables, out);
}

}  // namespace gpuprof::report
