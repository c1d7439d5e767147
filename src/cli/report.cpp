#include <unistd.h>

#include "analysis/runs.hpp"
#include "cli/output.hpp"
#include "cli/timeline_reports.hpp"
#include "cli/window.hpp"
#include "common/message.hpp"
#include "report/annotated_source.hpp"
#include "report/filter.hpp"
#include "report/formats/data.hpp"
#include "report/formats/tau.hpp"
#include "report/formats/text.hpp"

namespace gpuprof::cli {
namespace {

using profile::Profile;

// Before the run is read, which may take minutes.
void refuse_mismatches(const Arguments& arguments, const std::string& format) {
  if (arguments.has("--suggest-filter") && arguments.has("--format"))
    throw UsageError("--suggest-filter writes a select file, and takes no --format");
  if (arguments.has("--kernel") && (format != "text" || arguments.has("--suggest-filter")))
    throw UsageError("--kernel writes text; for the same figures use --format csv --table lines");
  if (arguments.has("--table") && format != "csv" && format != "json" && format != "text")
    throw UsageError("--table needs --format text, csv or json");
  if ((arguments.has("--from") || arguments.has("--to")) && format != "html" && format != "perfetto")
    throw UsageError("--from and --to need --format html or perfetto");
  if (arguments.has("--counters") && format != "html") throw UsageError("--counters needs --format html");
  if ((format == "html" || format == "perfetto") && !arguments.has("--output") && isatty(STDOUT_FILENO) != 0)
    throw UsageError("--format " + format + " is not for a terminal; give -o FILE");
  if (format == "tau" && !arguments.has("--output")) throw UsageError("--format tau needs -o FOLDER");
}

void suggest_filter(const Profile& profile, const Arguments& arguments) {
  const analysis::FilterSuggestion suggestion = analysis::suggest_filter(profile);
  write_output(arguments, [&](std::ostream& out) { report::write_filter(profile, suggestion, out); });
  if (arguments.has("--output")) tell_user(report::saving_of(profile, suggestion));
}

void write_tables(const Profile& profile, const Arguments& arguments, const std::string& format,
                  size_t width) {
  const report::RunTotals run(profile);
  const std::string wanted = arguments.get("--table", format == "csv" ? "paths" : "");
  std::vector<report::Table> tables;
  for (const report::Declaration& declared : report::declarations()) {
    if (wanted.empty() ? (declared.shown & (format == "text" ? report::kInText : report::kInJson)) != 0
                       : declared.name == wanted)
      tables.push_back(declared.table(run));
  }
  if (!wanted.empty()) tables.front().max_ranked = SIZE_MAX;
  write_output(arguments, [&](std::ostream& out) {
    if (format == "text") report::write_text(profile, tables, {out, width});
    if (format == "csv") report::write_csv(tables.front(), out);
    if (format == "json") report::write_json("gpuprof report", tables, out);
  });
}

int run_report(const Arguments& arguments) {
  const std::string format = arguments.get("--format", "text");
  refuse_mismatches(arguments, format);
  if (format == "html" || format == "perfetto") {
    (format == "html" ? report_as_html : report_for_perfetto)(arguments);
    return 0;
  }
  const size_t width = terminal_width(arguments);
  Profile profile = run::load_run(arguments.get("DIR"), load_options(arguments));
  // These formats have no place for them.
  if (format == "csv" || format == "tau") {
    for (const std::string& gap : analysis::gaps_of(profile))
      tell_user("warning: the run is incomplete: " + gap);
  }
  if (arguments.has("--suggest-filter")) {
    suggest_filter(profile, arguments);
  } else if (arguments.has("--kernel")) {
    write_output(arguments, [&](std::ostream& out) {
      report::write_annotated_source(profile, arguments.get("--kernel"), {out, width});
    });
  } else if (format == "tau") {
    report::write_tau(profile, arguments.get("--output"));
  } else {
    if (format == "text") profile = analysis::without_pauses(std::move(profile));
    write_tables(profile, arguments, format, width);
  }
  return 0;
}

}  // namespace

Command report_command() {
  std::vector<std::string> tables;
  for (const report::Declaration& declared : report::declarations()) tables.emplace_back(declared.name);
  return {
      "report",
      "Print a run's call paths, kernels, waits and ranks",
      {run_argument("DIR", "A run's folder, a trace's .otf2 file, or a profile's .json file"),
       {"--format", "FORMAT", "The form of the report", {"text", "csv", "json", "tau", "html", "perfetto"}},
       window_option(),
       {"--from", "TIME", "For html and perfetto, begin the timeline this long after the run's start"},
       {"--to", "TIME", "For html and perfetto, end the timeline this long after the run's start"},
       {.names = "--counters",
        .value = "RUN",
        .help = "For html, a run of the same program with GPU counters",
        .may_repeat = true},
       {"--table", "NAME", "For text, csv and json, the one table to write", tables},
       {"--kernel", "PATTERN", "Print these kernels' source, with what was counted on each line"},
       {"--suggest-filter", "", "Write a select file that leaves out short and frequent functions"},
       output_option("Write the report here; for tau, a folder"),
       width_option()},
      run_report};
}

}  // namespace gpuprof::cli
