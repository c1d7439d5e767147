#include "report/scaling.hpp"

#include "cli/output.hpp"
#include "cli/window.hpp"
#include "common/message.hpp"
#include "report/formats/data.hpp"

namespace gpuprof::cli {
namespace {

std::vector<uint64_t> sizes_of(const Arguments& arguments) {
  std::vector<uint64_t> sizes;
  if (!arguments.has("--sizes")) return sizes;
  const std::string text = arguments.get("--sizes");
  for (const std::string_view item : list_items(text)) sizes.push_back(parse_unsigned(item).value_or(0));
  if (sizes.size() != arguments.all("RUN").size() || std::ranges::count(sizes, 0U) > 0)
    throw UsageError("--sizes must give a whole number above 0 for each of the " +
                     counted(arguments.all("RUN").size(), "run") + ", and not " + text);
  return sizes;
}

int run_scaling(const Arguments& arguments) {
  if (arguments.all("RUN").size() < 2) throw UsageError("give two or more runs of different sizes");
  const std::string format = arguments.get("--format", "text");
  if (arguments.has("--table") && format != "csv") throw UsageError("--table needs --format csv");
  const std::vector<uint64_t> sizes = sizes_of(arguments);
  const size_t width = terminal_width(arguments);
  const run::LoadOptions options = load_options(arguments);
  analysis::ScalingStudy study;
  for (const std::string& path : arguments.all("RUN"))
    study.add(run::load_without_pauses(path, options), path);
  const analysis::Scaling scaling = std::move(study).finish(arguments.has("--weak"), sizes);
  for (const analysis::ScaledRun& run : scaling.runs) {
    if (format != "text" && !run.gaps.empty())
      tell_user("warning: " + run.name + " is incomplete: " + run.gaps.front());
  }
  write_output(arguments, [&](std::ostream& out) {
    if (format == "text") return report::write_scaling(scaling, {out, width});
    const std::vector<report::Table> tables = report::scaling_tables(scaling);
    if (format == "json") return report::write_json("gpuprof scaling", tables, out);
    report::write_csv(*std::ranges::find(tables, arguments.get("--table", "runs"), &report::Table::name),
                      out);
  });
  return 0;
}

}  // namespace

Command scaling_command() {
  Option runs =
      run_argument("RUN", "Runs of one program at different sizes: folders, .otf2 files or profiles");
  runs.takes_many = true;
  return {"scaling",
          "Say how well a program scales, and which call paths do not",
          {runs,
           {"--weak", "", "The problem grows with the size, so the ideal length stays the same"},
           {"--sizes", "LIST",
            "The size of each run, as in 1,2,4; by default its ranks, else GPUs, else threads"},
           window_option(),
           {"--format", "FORMAT", "The form of the report", {"text", "csv", "json"}},
           {"--table", "NAME", "For csv, the table to write (default runs)", {"runs", "paths", "scaling"}},
           output_option("Write the report here"),
           width_option()},
          run_scaling};
}

}  // namespace gpuprof::cli
