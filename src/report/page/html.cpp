#include "report/page/html.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "report/advice.hpp"
#include "report/annotated_source.hpp"
#include "report/formats/data.hpp"
#include "report/kernel_limits.hpp"
#include "report/page/html_tables.hpp"
#include "report/page/html_timeline.hpp"

// The build puts the page together from its sources.
asm(R"(
  .pushsection .rodata
gpuprof_page:
  .incbin "page.html"
  .byte 0
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char gpuprof_page[];

namespace gpuprof::report {
namespace {

using profile::Profile;

constexpr std::string_view kDataMark = "@DATA@";
constexpr size_t kMaxFlames = 5000;
constexpr size_t kMaxBytesOfNames = 2'000'000;
constexpr size_t kMaxMatrixSide = 128;

Table first_rows(Table table, size_t count, std::vector<std::string>& omissions) {
  if (table.size > count)
    omissions.push_back("The page has " + std::to_string(count) + " of the " + std::to_string(table.size) +
                        " rows of the table " + table.name + "; --format csv has them all.");
  table.size = std::min(table.size, count);
  table.row = [row_at = std::move(table.row)](size_t i) {
    Row row = row_at(i);
    std::erase_if(row.fields, [](const auto& field) { return field.value.index() == 0; });
    for (Field& field : row.fields) {
      if (auto* text = std::get_if<std::string>(&field.value))
        *text = field.column.name == "name" || field.column.name == "kernel" ? page_name(*text)
                                                                             : page_text(*text);
    }
    return row;
  };
  return table;
}

// The heaviest paths. Each has the time of all below it, so that it comes with its callers.
Table flames(const RunTotals& run, std::vector<std::string>& omissions) {
  const Profile& profile = run.profile;
  struct Weights {
    profile::Ticks host = 0;
    profile::Ticks gpu = 0;
  };
  std::vector<analysis::PathTotal> tree = run.paths;
  std::vector<Weights> weights(profile.paths.size());
  for (size_t i = tree.size(); i-- > 0;) {
    const profile::Path& path = profile.paths[tree[i].path];
    Weights& own = weights[tree[i].path];
    (path.on_gpu ? own.gpu : own.host) += tree[i].measures.exclusive;
    weights[path.parent].host += own.host;
    weights[path.parent].gpu += own.gpu;
  }
  std::ranges::stable_sort(tree, std::greater(), [&](const analysis::PathTotal& total) {
    return weights[total.path].host + weights[total.path].gpu;
  });
  std::vector<Row> rows;
  for (const auto& [id, depth, measures] : std::span(tree).first(std::min(tree.size(), kMaxFlames))) {
    const events::Region& region = profile.region_of(id);
    rows.push_back(Row()
                       .add("id", uint64_t{id})
                       .add("parent", uint64_t{profile.paths[id].parent})
                       .add("name", page_name(region.name))
                       .add("kind", page_kind(region, profile.paths[id].on_gpu))
                       .add("is_throttled", region.is_throttled)
                       .add("calls", cell_if(!is_sampled(region), measures.calls))
                       .add("host_s", profile.seconds(weights[id].host))
                       .add("gpu_s", profile.seconds(weights[id].gpu)));
  }
  if (tree.size() > rows.size())
    omissions.push_back("The flame graph has the heaviest " + std::to_string(rows.size()) + " of " +
                        counted(tree.size(), "call path") + ".");
  return table_of_rows("flames", std::move(rows));
}

// In a large job a cell stands for several ranks on each side.
Table matrix(const Profile& profile) {
  uint64_t ranks = 0;
  for (const profile::Process& process : profile.processes) {
    for (const profile::Traffic& traffic : process.sent)
      ranks = std::max({ranks, uint64_t{traffic.receiver} + 1, uint64_t{process.rank.value_or(0)} + 1});
  }
  const uint64_t step = (ranks + kMaxMatrixSide - 1) / kMaxMatrixSide;
  std::map<std::pair<uint64_t, uint64_t>, profile::Traffic> cells;
  for (const profile::Process& process : profile.processes) {
    for (const profile::Traffic& traffic : process.sent) {
      profile::Traffic& cell = cells[{process.rank.value_or(0) / step, traffic.receiver / step}];
      cell.messages += traffic.messages;
      cell.bytes += traffic.bytes;
    }
  }
  std::vector<Row> rows;
  for (const auto& [place, cell] : cells)
    rows.push_back(Row()
                       .add("sender", place.first * step)
                       .add("receiver", place.second * step)
                       .add("ranks", step)
                       .add("messages", cell.messages)
                       .add("bytes", cell.bytes));
  return table_of_rows("matrix", std::move(rows));
}

// The page has a long name once, and its cut form everywhere else.
Table whole_names(const RunTotals& run) {
  std::vector<Row> rows;
  size_t bytes = 0;
  for (const analysis::RegionTotal& total : run.regions) {
    const std::string& name = run.region(total.region).name;
    const std::string whole = printable(name);
    if (page_name(name) == whole || bytes + whole.size() > kMaxBytesOfNames) continue;
    bytes += whole.size();
    rows.push_back(Row().add("cut", page_name(name)).add("whole", whole));
  }
  return table_of_rows("whole_names", std::move(rows));
}

// What the plots and the summary are made from.
void write_data(std::span<const RunTotals> runs, const SourceFiles& sources, std::ostream& out) {
  std::vector<std::string> omissions;
  std::vector<Table> tables = {flames(runs.front(), omissions), matrix(runs.front().profile)};
  for (const char* name : {"run", "bounds", "regions", "processes", "gpus", "remarks"})
    tables.push_back(first_rows(table_named(name, runs.front()), kMaxPageRows, omissions));
  for (const std::string_view name : {"source", "blocks", "multiprocessors"}) {
    const auto make = [&](const RunTotals& run) {
      return name == "source" ? annotated_source_table(run.profile, sources) : table_named(name, run);
    };
    tables.push_back(first_rows(first_with_rows(runs, make), 2 * kMaxPageRows, omissions));
  }
  tables.push_back(whole_names(runs.front()));
  tables.push_back(table_of_texts("omissions", omissions));
  write_json("gpuprof page", tables, out);
}

}  // namespace

void write_html(const PageContents& contents, std::ostream& out) {
  std::ostringstream data;
  data << "{\"title\":" << json_text(contents.title) << ",\"tables\":";
  const std::vector<RunTotals> runs(contents.runs.begin(), contents.runs.end());
  write_data(runs, contents.sources, data);
  data << ",\"declared\":";
  write_page_tables(runs, limits_table(contents.advice), data);
  data << ",\"advice\":";
  analysis::advice::Advice advice = contents.advice;
  advice.findings.resize(std::min(advice.findings.size(), kMaxPageRows));
  advice.limits.resize(std::min(advice.limits.size(), kMaxPageRows));
  advice.instructions.resize(std::min(advice.instructions.size(), kMaxPageRows));
  write_advice_json(advice, table_of_rows("tuning", {}), data);
  if (contents.overview != nullptr) {
    data << ",\"timeline\":";
    write_timeline_json(*contents.definitions, *contents.overview, contents.critical, data);
  }
  data << '}';

  const std::string_view page = gpuprof_page;
  const size_t mark = page.find(kDataMark);
  out << page.substr(0, mark);
  // With no < in it, no text of the user's can end the element or begin a comment.
  const std::string json = data.str();
  const char* separator = "";
  for (const std::string_view piece : split(json, '<')) out << std::exchange(separator, "\\u003c") << piece;
  out << page.substr(mark + kDataMark.size());
}

}  // namespace gpuprof::report
