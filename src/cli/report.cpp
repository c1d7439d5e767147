#include <unistd.h>

#include "analysis/runs.hpp"
#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "cli/timeline_reports.hpp"
#include "cli/window.hpp"
#include "common/message.hpp"
#include "report/annotated_source.hpp"
#include "report/filter.hpp"
#include "report/formats/data.hpp"
#include "report/formats/folded.hpp"
#include "report/formats/tau.hpp"
#include "report/formats/text.hpp"
#include "report/summary.hpp"

namespace gpuprof::cli {
namespace {

using profile::Profile;

bool has_timeline(const std::string& format) {
  return format == "html" || format == "perfetto" || format == "pftrace" || format == "sqlite";
}

// Before the run is read, which may take minutes.
void refuse_mismatches(const Arguments& arguments, const std::string& format) {
  if (arguments.has("--suggest-filter") && arguments.has("--format"))
    throw UsageError("--suggest-filter writes a select file, and takes no --format");
  if (arguments.has("--function") && (format != "text" || arguments.has("--suggest-filter") ||
                                      arguments.has("--kernel") || arguments.has("--table")))
    throw UsageError("--function writes text; for the same figures use --format csv --table host_lines");
  if (format == "folded" && arguments.get("--table", "kernels") != "kernels")
    throw UsageError("--format folded has the host's time, or with --table kernels the GPU's");
  if (arguments.has("--kernel") && (format != "text" || arguments.has("--suggest-filter")))
    throw UsageError("--kernel writes text; for the same figures use --format csv --table lines");
  if (arguments.has("--table") && format != "csv" && format != "json" && format != "text" &&
      format != "folded")
    throw UsageError("--table needs --format text, csv or json");
  if ((arguments.has("--from") || arguments.has("--to")) && !has_timeline(format))
    throw UsageError("--from and --to need --format html, perfetto, pftrace or sqlite");
  if (arguments.has("--counters") && format != "html") throw UsageError("--counters needs --format html");
  if (format == "sqlite" && !arguments.has("--output")) throw UsageError("--format sqlite needs -o FILE");
  if (has_timeline(format) && !arguments.has("--output") && isatty(STDOUT_FILENO) != 0)
    throw UsageError("--format " + format + " is not for a terminal; give -o FILE");
  for (const char* option : {"--all", "--depth", "--threshold"}) {
    const bool prunes_table = arguments.get("--table") == "call_tree" && option != std::string_view("--all");
    if (arguments.has(option) &&
        (format != "text" || (arguments.has("--table") && !prunes_table) || arguments.has("--kernel") ||
         arguments.has("--function") || arguments.has("--suggest-filter")))
      throw UsageError(
          std::string(option) +
          " is for the text report, and goes with no --table, --kernel, --function or --suggest-filter");
  }
  for (const std::string& folder : arguments.all("--source")) {
    if (!std::filesystem::is_directory(folder)) throw UsageError("--source " + folder + " is no folder");
  }
  if (arguments.has("--machine") && format != "html" && format != "text")
    throw UsageError("--machine needs --format html or text");
  if (format == "tau" && !arguments.has("--output")) throw UsageError("--format tau needs -o FOLDER");
}

void suggest_filter(const Profile& profile, const Arguments& arguments) {
  const analysis::FilterSuggestion suggestion = analysis::suggest_filter(profile);
  write_output(arguments, [&](std::ostream& out) { report::write_filter(profile, suggestion, out); });
  if (arguments.has("--output")) tell_user(report::saving_of(profile, suggestion));
}

// How much of the call tree is wanted.
struct Pruning {
  std::optional<size_t> depth;
  std::optional<double> share;

  explicit Pruning(const Arguments& arguments) : depth(parse_unsigned(arguments.get("--depth"))) {
    if (arguments.has("--depth") && depth.value_or(0) == 0)
      throw UsageError("--depth must be a whole number from 1 up, and not " + arguments.get("--depth"));
    if (arguments.has("--threshold")) share = percent_of(arguments, "--threshold", 0) / 100;
  }

  report::Table call_tree(const report::RunTotals& run) const {
    return report::pruned_call_tree(run, depth.value_or(SIZE_MAX),
                                    share.value_or(0) * run.seconds(run.profile.length));
  }
};

void write_summary(const Profile& profile, const Arguments& arguments, const Pruning& pruning, size_t width) {
  // Whole names would bury the answers, also in a file.
  constexpr size_t kWidth = 120;
  const report::RunTotals run(profile);
  const auto advice = analysis::advice::advise({&profile, 1}, machine_of(arguments, {&profile, 1}),
                                               report::kReplayedForSummary);
  const std::string words =
      shell_word(arguments.get("DIR")) +
      (arguments.has("--window") ? " --window " + shell_word(arguments.get("--window")) : "");
  write_output(arguments, [&](std::ostream& out) {
    const report::Terminal terminal{
        out, width == report::Terminal::kUnlimited && !arguments.has("--width") ? kWidth : width};
    report::write_summary(run, advice, words, pruning.share,
                          pruning.depth || pruning.share ? pruning.call_tree(run) : report::Table(),
                          terminal);
  });
}

void write_tables(const Profile& profile, const Arguments& arguments, const std::string& format,
                  const Pruning& pruning, size_t width) {
  const report::RunTotals run(profile);
  const std::string wanted = arguments.get("--table", format == "csv" ? "paths" : "");
  std::vector<report::Table> tables;
  for (const report::Declaration& declared : report::declarations()) {
    if (wanted.empty() ? (declared.shown & (format == "text" ? report::kInText : report::kInJson)) != 0
                       : declared.name == wanted)
      tables.push_back(declared.name == std::string_view("call_tree") && (pruning.depth || pruning.share)
                           ? pruning.call_tree(run)
                           : declared.table(run));
  }
  for (report::Table& table : tables) table.max_ranked = SIZE_MAX;
  write_output(arguments, [&](std::ostream& out) {
    if (format == "text") report::write_text(profile, tables, {out, width});
    if (format == "text" && !wanted.empty() && tables.front().size == 0 && tables.front().remark.empty())
      report::Terminal{out, width}.title("The table " + wanted + " has no rows for this run.");
    if (format == "csv") report::write_csv(tables.front(), out);
    if (format == "json") report::write_json("gpuprof report", tables, out);
  });
}

int run_report(const Arguments& arguments) {
  const std::string format = arguments.get("--format", "text");
  refuse_mismatches(arguments, format);
  if (has_timeline(format)) {
    (format == "html"     ? report_as_html
     : format == "sqlite" ? report_as_database
                          : report_for_perfetto)(arguments);
    return 0;
  }
  const size_t width = terminal_width(arguments);
  const Pruning pruning(arguments);
  const bool has_tables = format != "tau" && format != "folded" && !arguments.has("--suggest-filter") &&
                          !arguments.has("--kernel") && !arguments.has("--function");
  Profile profile = run::load_run(arguments.get("DIR"), {load_options(arguments).window, has_tables});
  // These formats have no place for them.
  if (format == "csv" || format == "tau" || format == "folded") {
    for (const std::string& gap : analysis::gaps_of(profile))
      tell_user("warning: the run is incomplete: " + gap);
  }
  if (arguments.has("--suggest-filter")) {
    suggest_filter(profile, arguments);
  } else if (arguments.has("--kernel")) {
    write_output(arguments, [&](std::ostream& out) {
      report::write_annotated_source(profile, arguments.get("--kernel"), {arguments.all("--source")},
                                     {out, width});
    });
  } else if (arguments.has("--function")) {
    write_output(arguments, [&](std::ostream& out) {
      report::write_annotated_functions(profile, arguments.get("--function"), {arguments.all("--source")},
                                        {out, width});
    });
  } else if (format == "folded") {
    write_output(arguments, [&](std::ostream& out) {
      report::write_folded(analysis::without_pauses(std::move(profile)), arguments.has("--table"), out);
    });
  } else if (format == "tau") {
    report::write_tau(profile, arguments.get("--output"));
  } else {
    if (format == "text") profile = analysis::without_pauses(std::move(profile));
    const bool is_summary = format == "text" && !arguments.has("--all") && !arguments.has("--table");
    is_summary ? write_summary(profile, arguments, pruning, width)
               : write_tables(profile, arguments, format, pruning, width);
  }
  return 0;
}

}  // namespace

Command report_command() {
  std::vector<std::string> tables;
  for (const report::Declaration& declared : report::declarations()) tables.emplace_back(declared.name);
  return {
      "report",
      "Say what bounds a run, and print its call paths, kernels, waits and ranks",
      {run_argument("DIR", "A run's folder, a trace's .otf2 file, or a profile's .json file"),
       {"--format",
        "FORMAT",
        "The form of the report",
        {"text", "csv", "json", "tau", "html", "perfetto", "pftrace", "sqlite", "folded"}},
       {"--all", "", "Print every table and row, and not the summary"},
       {"--depth", "N", "Add the call tree down to this depth"},
       {"--threshold", "PERCENT", "Add the call tree and the rows that take at least this much of the run"},
       window_option(),
       {"--from", "TIME", "Begin the timeline this long after the run's start"},
       {"--to", "TIME", "End the timeline this long after the run's start"},
       {.names = "--counters",
        .value = "RUN",
        .help = "For html, a run of the same program with GPU counters",
        .may_repeat = true},
       machine_option(),
       {"--table", "NAME", "For text, csv and json, the one table to write", tables},
       {"--kernel", "PATTERN", "Print these kernels' source, with what was counted on each line"},
       {"--function", "PATTERN", "Print these host functions' source, with the sampled time of each line"},
       {.names = "--source",
        .value = "FOLDER",
        .help = "Look for the program's sources here, if they have moved",
        .may_repeat = true},
       {"--suggest-filter", "", "Write a select file that leaves out short and frequent functions"},
       output_option("Write the report here; for tau, a folder"),
       width_option()},
      run_report};
}

}  // namespace gpuprof::cli
