#include "report/what_if.hpp"

#include <charconv>

#include "cli/output.hpp"
#include "cli/window.hpp"

namespace gpuprof::cli {
namespace {

// A name may have an = of its own, as operator= has.
analysis::Speedup speedup_of(const std::string& word) {
  constexpr double kLeastFactor = 1e-6;
  const size_t sign = word.rfind('=');
  const std::string_view number = trimmed(std::string_view(word).substr(sign + 1));
  const char* const last = number.data() + number.size() - (number.ends_with('x') ? 1 : 0);
  double factor = 0;
  const auto [end, error] = std::from_chars(number.data(), last, factor);
  const std::string name(trimmed(std::string_view(word).substr(0, sign)));
  if (sign == std::string::npos || name.empty() || error != std::errc() || end != last ||
      !(factor >= kLeastFactor))
    throw UsageError("--faster takes a name and a factor above 0, such as solve=2 or network=inf, and not " +
                     word);
  return {name, factor};
}

int run_what_if(const Arguments& arguments) {
  std::vector<analysis::Speedup> speedups;
  std::vector<std::string> runs = arguments.all("DIR");
  for (const std::string& word : arguments.all("--faster")) {
    // The run may come last, where the list has taken it.
    if (runs.empty() && &word == &arguments.all("--faster").back() && !speedups.empty() &&
        std::filesystem::exists(word)) {
      runs.push_back(word);
    } else {
      speedups.push_back(speedup_of(word));
    }
  }
  if (runs.empty()) throw UsageError("DIR is required");
  const size_t width = terminal_width(arguments);
  const profile::Profile run = run::load_without_pauses(runs.front(), load_options_with_causality(arguments));
  if (!run.causality)
    throw std::runtime_error(
        "whatif needs a trace of every process, and " + runs.front() +
        " has profiles in its place; record with GPUPROF_MODE=trace, within GPUPROF_MAX_SIZE");
  const analysis::WhatIf what_if = analysis::what_if(run, speedups);
  write_output(arguments, [&](std::ostream& out) {
    if (arguments.get("--format") == "json") return report::write_what_if_json(what_if, out);
    report::write_what_if(what_if, {out, width});
  });
  return 0;
}

}  // namespace

Command what_if_command() {
  Option run = trace_argument();
  run.is_required = false;
  return {"whatif",
          "Predict a run's length if parts of it were faster",
          {run,
           {.names = "--faster",
            .value = "NAME=FACTOR",
            .help = "A function, region, call, kernel or copy, or kernels, copies or network, and how many "
                    "times faster",
            .is_required = true,
            .takes_many = true},
           window_option(),
           {"--format", "FORMAT", "The form of the report", {"text", "json"}},
           output_option("Write the report here"),
           width_option()},
          run_what_if};
}

}  // namespace gpuprof::cli
