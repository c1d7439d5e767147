#include "report/model.hpp"

#include <fmt/core.h>

#include "analysis/model/input_file.hpp"
#include "analysis/model/machine_file.hpp"
#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/text.hpp"
#include "report/forecast.hpp"

namespace gpuprof::cli {
namespace {

namespace model = analysis::model;

std::vector<Option> options_for_runs() {
  return {{.names = "DIR",
           .value = "PATH",
           .help = "A run with GPUPROF_METRICS=model, and one of the same program without counters",
           .takes_many = true},
          machine_option(),
          window_option(),
          {"--block-size", "THREADS", "What if blocks had this size?"},
          {"--registers", "COUNT", "What if each thread had this many?"},
          {"--occupancy", "PERCENT", "What if this share of the warps were resident?"},
          {"--coalesced", "", "What if global accesses touched only the bytes that they need?"},
          {"--on", "FILE", "What if they ran on the GPU of this machine file?"}};
}

std::optional<double> whole_number(const Arguments& arguments, const std::string& option, uint64_t most) {
  if (!arguments.has(option)) return {};
  const uint64_t number = parse_unsigned(arguments.get(option)).value_or(0);
  if (number < 1 || number > most)
    throw UsageError(fmt::format("{} must be a whole number from 1 to {}, and not {}", option, most,
                                 arguments.get(option)));
  return static_cast<double>(number);
}

model::WhatIf what_if_of(const Arguments& arguments) {
  model::WhatIf what_if{whole_number(arguments, "--block-size", 1024),
                        whole_number(arguments, "--registers", 255),
                        whole_number(arguments, "--occupancy", 100), arguments.has("--coalesced")};
  if (what_if.occupancy) *what_if.occupancy /= 100;
  if (arguments.has("--on")) what_if.machine = model::load_machine(arguments.get("--on"));
  return what_if;
}

void model_runs(const Arguments& arguments, size_t width) {
  const model::WhatIf what_if = what_if_of(arguments);
  std::vector<profile::Profile> runs;
  for (const std::string& path : arguments.all("DIR"))
    runs.push_back(run::load_run(path, load_options(arguments)));
  model::require_counts(runs);
  const std::optional<events::Machine> machine = machine_of(arguments, runs);
  if (!machine)
    throw std::runtime_error(
        "there is no machine file for this run's GPU: run gpuprof calibrate on it, or give --machine");
  const model::Forecast forecast = model::forecast(runs, *machine, what_if);
  write_output(arguments, [&](std::ostream& out) {
    if (arguments.get("--format") == "json") return report::write_forecast_json(forecast, out);
    report::write_forecast(forecast, {out, width});
  });
}

void model_paper(const Arguments& arguments, size_t width) {
  for (const Option& option : options_for_runs()) {
    if (arguments.has(option.names))
      throw UsageError("--paper takes all from its file, and no " + option.names);
  }
  const model::Prediction prediction = model::predict(model::load_input(arguments.get("--paper")));
  write_output(arguments, [&](std::ostream& out) {
    if (arguments.get("--format") == "json") return report::write_model_json(prediction, out);
    report::write_model(prediction, {out, width});
  });
}

int run_model(const Arguments& arguments) {
  if (!arguments.has("--paper") && !arguments.has("DIR")) throw UsageError("give a run, or --paper FILE");
  (arguments.has("--paper") ? model_paper : model_runs)(arguments, terminal_width(arguments));
  return 0;
}

}  // namespace

Command model_command() {
  std::vector<Option> options = options_for_runs();
  options.insert(options.end(), {{"--paper", "FILE",
                                  "Use Hong and Kim's own model, on the GPU and kernel in this JSON file"},
                                 {"--format", "FORMAT", "The form of the report", {"text", "json"}},
                                 output_option("Write the report here"),
                                 width_option()});
  return {"model", "Predict kernels' times from their counts, and what a change would gain", options,
          run_model};
}

}  // namespace gpuprof::cli
