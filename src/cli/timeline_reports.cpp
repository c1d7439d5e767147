#include "cli/timeline_reports.hpp"

#include <cmath>

#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/progress.hpp"
#include "common/settings.hpp"
#include "common/text.hpp"
#include "otf2/read/reader.hpp"
#include "report/formats/database.hpp"
#include "report/formats/trace_events.hpp"
#include "report/formats/track_events.hpp"
#include "report/page/html.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::cli {
namespace {

using analysis::Interval;

Interval window_of(const Arguments& arguments) {
  Interval window;
  if (const std::optional<Window> span = load_options(arguments).window) {
    window.from = std::llround(span->from_seconds * 1e9);
    if (span->to_seconds) window.to = std::llround(*span->to_seconds * 1e9);
  }
  for (const auto& [name, end] : {std::pair("--from", &window.from), std::pair("--to", &window.to)}) {
    if (!arguments.has(name)) continue;
    const std::optional<double> seconds = parse_seconds(trimmed(arguments.get(name)));
    if (!seconds || *seconds > 1e9)
      throw UsageError(std::string(name) +
                       " must be a time since the run began, such as 1.5s or 200ms, and not " +
                       arguments.get(name));
    *end = std::llround(*seconds * 1e9);
  }
  if (window.from >= window.to) throw UsageError("--from must be before --to");
  return window;
}

void refuse_empty_window(const otf2::Reader& reader, Interval window, const Arguments& arguments) {
  const events::Definitions& definitions = reader.definitions();
  if (window.from > analysis::length_of(definitions))
    throw std::runtime_error(std::string(arguments.has("--from") ? "--from" : "--window") +
                             " is after the end of the trace, which lasts " +
                             report::readable_seconds(definitions.seconds(definitions.length)));
}

// A run of profiles alone has none, which is a fault only if a part of it is asked for.
void open_any_trace(std::optional<otf2::Reader>& reader, Interval window, const Arguments& arguments) {
  const std::filesystem::path run = arguments.get("DIR");
  if (!run::holds_only_profiles(run) || arguments.has("--from") || arguments.has("--to"))
    refuse_empty_window(reader.emplace(run), window, arguments);
}

void read_slices(const otf2::Reader& reader, Interval window, analysis::SliceSink& sink) {
  const Progress progress("making the timeline", reader.event_count());
  analysis::Slicer slicer(reader.definitions(), window, sink, temporary_folder());
  reader.read(slicer);
  slicer.finish();
}

}  // namespace

void report_as_html(const Arguments& arguments) {
  const Interval window = window_of(arguments);
  const std::filesystem::path run = arguments.get("DIR");
  std::optional<otf2::Reader> reader;
  open_any_trace(reader, window, arguments);
  std::vector<profile::Profile> runs;
  runs.push_back(run::load_without_pauses(run, load_options_with_causality(arguments)));
  for (const std::string& counted_run : arguments.all("--counters"))
    runs.push_back(run::load_without_pauses(counted_run, load_options(arguments)));
  const analysis::advice::Advice advice = analysis::advice::advise(runs, machine_of(arguments, runs));
  report::PageContents contents{
      (std::filesystem::absolute(run) / "").lexically_normal().parent_path().filename(),
      runs,
      advice,
      {arguments.all("--source")},
      nullptr,
      nullptr};
  const auto write = [&] {
    write_output(arguments, [&](std::ostream& out) { report::write_html(contents, out); });
  };
  if (!reader) return write();

  analysis::Condenser condenser(reader->definitions(), window);
  read_slices(*reader, window, condenser);
  const analysis::Overview overview = std::move(condenser).take();
  contents.definitions = &reader->definitions();
  contents.overview = &overview;
  if (runs.front().causality) {
    const events::Definitions& definitions = reader->definitions();
    const auto ticks = [&](analysis::Nanoseconds time) {
      return definitions.begin +
             static_cast<events::Ticks>(std::ceil(static_cast<double>(time) / 1e9 *
                                                  static_cast<double>(definitions.ticks_per_second)));
    };
    contents.critical = analysis::critical_spans(runs.front(), ticks(overview.window.from),
                                                 ticks(overview.window.to), analysis::Overview::kMaxArrows);
  }
  write();
}

void report_for_perfetto(const Arguments& arguments) {
  if (!load_options(arguments).window.value_or(Window()).region.empty())
    throw UsageError("Perfetto's formats take a span for --window, such as 10s:12.5s, and not a region");
  const Interval window = window_of(arguments);
  const otf2::Reader reader(arguments.get("DIR"));
  refuse_empty_window(reader, window, arguments);
  write_output(arguments, [&](std::ostream& out) {
    if (arguments.get("--format") == "pftrace") {
      report::TrackEventWriter writer(reader.definitions(), out);
      return read_slices(reader, window, writer);
    }
    report::TraceEventWriter writer(reader.definitions(), out);
    read_slices(reader, window, writer);
    writer.finish();
  });
}

void report_as_database(const Arguments& arguments) {
  const Interval window = window_of(arguments);
  std::optional<otf2::Reader> reader;
  open_any_trace(reader, window, arguments);
  report::Database database(arguments.get("--output"));
  const profile::Profile profile =
      run::load_run(arguments.get("DIR"), load_options_with_causality(arguments));
  const report::RunTotals run(profile);
  for (const report::Declaration& declared : report::declarations()) {
    if ((declared.shown & report::kInJson) != 0) database.add(declared.table(run));
  }
  if (reader) {
    report::TimelineTables timeline(reader->definitions(), database);
    read_slices(*reader, window, timeline);
  }
  database.commit();
}

}  // namespace gpuprof::cli
