#include <fstream>

#include "analysis/model/machine_file.hpp"
#include "analysis/runs.hpp"
#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"
#include "report/advice.hpp"
#include "report/measured_gains.hpp"
#include "run/calibration.hpp"
#include "run/runs_for_advice.hpp"
#include "tune/files.hpp"

namespace gpuprof::cli {
namespace {

double least_gain_of(const Arguments& arguments) {
  const double percent = percent_of(arguments, "--above", 1);
  if (percent > 100) throw UsageError("--above must be at most 100, and not " + arguments.get("--above"));
  return percent / 100;
}

std::vector<profile::Profile> load_runs(const Arguments& arguments) {
  if (arguments.has("--runs"))
    throw UsageError("--runs names the folder for the runs of a command: give one after --");
  std::vector<profile::Profile> runs;
  for (const std::string& path : arguments.all("DIR"))
    runs.push_back(run::load_without_pauses(path, load_options_with_causality(arguments)));
  return runs;
}

run::AdviceRuns make_runs(const Arguments& arguments, double least_share) {
  if (const std::optional<Window> window = load_options(arguments).window; window && window->region.empty())
    throw UsageError("with a command, --window must be a region, as counted runs take longer");
  return run::make_runs_for_advice(
      {arguments.all("COMMAND"), arguments.get("--runs"), arguments.get("--window"), least_share});
}

// It stays with the runs, as the GPU may not have been idle.
std::optional<events::Machine> measure_machine(const run::AdviceRuns& made) {
  tell_user("measuring the GPU, for which gpuprof calibrate has saved no machine file");
  const std::optional<std::string> text = run::run_microbenchmarks("0");
  if (!text) return {};
  const std::filesystem::path file = made.folder / "machine.json";
  if (!(std::ofstream(file) << *text << std::flush))
    throw std::system_error(errno, std::generic_category(), "cannot write " + file.string());
  events::Machine machine = analysis::model::load_machine(file);
  return machine.name == analysis::metadata_of(made.runs.front(), events::kGpuName) ? std::optional(machine)
                                                                                    : std::nullopt;
}

struct Advised {
  std::vector<profile::Profile> runs;
  analysis::advice::Advice advice;
};

Advised advise_on_runs(const Arguments& arguments) {
  std::vector<profile::Profile> runs = load_runs(arguments);
  analysis::advice::Advice advice = analysis::advice::advise(runs, machine_of(arguments, runs));
  return {std::move(runs), std::move(advice)};
}

Advised advise_on_command(const Arguments& arguments, double least_share) {
  // A bad file is refused before the runs, which may take long.
  std::optional<events::Machine> machine;
  if (arguments.has("--machine")) machine = analysis::model::load_machine(arguments.get("--machine"));
  run::AdviceRuns made = make_runs(arguments, least_share);
  if (!machine) machine = machine_of(arguments, made.runs);
  if (!machine && made.runs.size() > 1) machine = measure_machine(made);
  analysis::advice::Advice advice = analysis::advice::advise(made.runs, machine);
  advice.notes.insert(advice.notes.begin(), made.notes.begin(), made.notes.end());
  return {std::move(made.runs), std::move(advice)};
}

tune::Tuning tuning_of(const Arguments& arguments) {
  if (arguments.has("--tuning")) return tune::read_tuning(arguments.get("--tuning"));
  try {
    if (std::filesystem::exists(tune::kUsualTuningFile)) return tune::read_tuning(tune::kUsualTuningFile);
  } catch (const std::runtime_error& error) {
    tell_user(std::string("warning: ") + error.what());
  }
  return {};
}

int run_advise(const Arguments& arguments) {
  const bool has_command = arguments.has("COMMAND");
  if (has_command == arguments.has("DIR")) throw UsageError("give either runs, or a command after --");
  const bool is_json = arguments.get("--format") == "json";
  if (is_json && arguments.has("--above") && !has_command)
    throw UsageError("--above is for text: JSON has every finding");
  const double least_gain = least_gain_of(arguments);
  const size_t width = terminal_width(arguments);
  const tune::Tuning tuning = tuning_of(arguments);
  const Advised advised = has_command ? advise_on_command(arguments, least_gain) : advise_on_runs(arguments);
  const report::Table gains = report::measured_gains(analysis::run_with_times(advised.runs), tuning);
  write_output(arguments, [&](std::ostream& out) {
    if (is_json) return report::write_advice_json(advised.advice, gains, out);
    report::write_advice(advised.advice, gains, least_gain, {out, width});
  });
  return 0;
}

}  // namespace

Command advise_command() {
  Option runs = run_argument("DIR", "A run, and any runs of the same program with GPU counters");
  runs.takes_many = true;
  runs.is_required = false;
  return {"advise",
          "Say what to change in a program, and what that would gain",
          {runs,
           machine_option(),
           {"--tuning", "FILE",
            "The gains that gpuprof tune has measured; by default gpuprof-tuning.json, if it is here"},
           window_option(),
           {"--above", "PERCENT", "Show the findings that gain at least this much (default 1)"},
           {"--format", "FORMAT", "The form of the report", {"text", "json"}},
           output_option("Write the report here"),
           width_option(),
           {"--runs", "FOLDER", "With a command, keep its runs in this new folder"},
           {.names = "COMMAND",
            .value = "WORD",
            .help = "In place of runs, a program to run three times",
            .takes_many = true,
            .ends_options = true,
            .needs_dashes = true}},
          run_advise};
}

}  // namespace gpuprof::cli
