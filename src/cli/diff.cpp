#include "report/diff.hpp"

#include <iostream>

#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/message.hpp"
#include "report/formats/data.hpp"

namespace gpuprof::cli {
namespace {

std::optional<analysis::Gate> gate_of(const Arguments& arguments) {
  if (!arguments.has("--fail-above")) {
    if (arguments.has("--ignore-below") || arguments.has("--judge"))
      throw UsageError("--ignore-below and --judge need --fail-above");
    return {};
  }
  return analysis::Gate{percent_of(arguments, "--fail-above", 0),
                        percent_of(arguments, "--ignore-below", analysis::Gate().ignore_below_percent),
                        arguments.get("--judge") != "paths", arguments.get("--judge") != "kernels"};
}

int run_diff(const Arguments& arguments) {
  const std::optional<analysis::Gate> gate = gate_of(arguments);
  const size_t width = terminal_width(arguments);
  const run::LoadOptions options = load_options(arguments);
  const profile::Profile before = run::load_without_pauses(arguments.get("A"), options);
  analysis::Comparison comparison =
      analysis::compare(before, run::load_without_pauses(arguments.get("B"), options));
  const std::optional<std::string> failure = gate ? analysis::apply(*gate, comparison) : std::nullopt;
  write_output(arguments, [&](std::ostream& out) {
    const report::Table table = report::table_of_changes(comparison);
    const std::string format = arguments.get("--format", "text");
    if (format == "text") report::write_diff(comparison, {out, width});
    if (format == "csv") report::write_csv(table, out);
    if (format == "json") report::write_json("gpuprof diff", {&table, 1}, out);
  });
  if (!failure) return 0;
  std::cout.flush();
  tell_user(*failure);
  return kFailure;
}

}  // namespace

Command diff_command() {
  return {
      "diff",
      "Compare two runs by kernel and call path",
      {run_argument("A", "The earlier run: a folder, an .otf2 file or a profile"),
       run_argument("B", "The later run"),
       window_option(),
       {"--fail-above", "PERCENT", "End with status 1 if anything takes this much longer in B"},
       {"--ignore-below", "PERCENT", "Do not judge what has less than this share of the time (default 1)"},
       {"--judge", "WHAT", "Judge only these", {"kernels", "paths"}},
       {"--format", "FORMAT", "The form of the report", {"text", "csv", "json"}},
       output_option("Write the report here"),
       width_option()},
      run_diff};
}

}  // namespace gpuprof::cli
