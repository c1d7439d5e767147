#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/text.hpp"
#include "report/advice.hpp"

namespace gpuprof::cli {
namespace {

double least_gain_of(const Arguments& arguments) {
  const std::string text = arguments.get("--above", "1");
  const auto percent = parse_unsigned(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (!percent || *percent > 100)
    throw UsageError("--above must be a whole percentage from 0 to 100, and not " + text);
  return static_cast<double>(*percent) / 100;
}

int run_advise(const Arguments& arguments) {
  const bool is_json = arguments.get("--format") == "json";
  if (is_json && arguments.has("--above")) throw UsageError("--above is for text: JSON has every finding");
  const double least_gain = least_gain_of(arguments);
  const size_t width = terminal_width(arguments);
  std::vector<profile::Profile> runs;
  for (const std::string& path : arguments.all("DIR"))
    runs.push_back(run::load_without_pauses(path, load_options_with_causality(arguments)));
  const analysis::advice::Advice advice = analysis::advice::advise(runs, machine_of(arguments, runs));
  write_output(arguments, [&](std::ostream& out) {
    if (is_json) return report::write_advice_json(advice, out);
    report::write_advice(advice, least_gain, {out, width});
  });
  return 0;
}

}  // namespace

Command advise_command() {
  Option runs = run_argument("DIR", "A run, and any runs of the same program with GPU counters");
  runs.takes_many = true;
  return {"advise",
          "Say what to change in a program, and what that would gain",
          {runs,
           machine_option(),
           window_option(),
           {"--above", "PERCENT", "Show the findings that gain at least this much (default 1)"},
           {"--format", "FORMAT", "The form of the report", {"text", "json"}},
           output_option("Write the report here"),
           width_option()},
          run_advise};
}

}  // namespace gpuprof::cli
