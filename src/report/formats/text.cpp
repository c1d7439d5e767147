#include "report/formats/text.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "common/text.hpp"
#include "report/formats/short_names.hpp"
#include "report/text_report.hpp"

namespace gpuprof::report {
namespace {

using analysis::RegionTotal;
using profile::Measures;
using profile::Profile;

// Of a path's callers, so many are named.
constexpr size_t kMaxCallers = 6;

std::string place_text(const events::SourceLine& source) {
  if (source.line == 0) return "";
  return fmt::format("{}:{}", source.file.substr(source.file.rfind('/') + 1), source.line);
}

std::string count_text(double count) { return fmt::format("{:.0f}", count); }

}  // namespace

std::string TextReport::value_text(double value) {
  return value == std::round(value) && std::abs(value) < 1e12 ? count_text(value)
                                                              : fmt::format("{:.6g}", value);
}

TextReport::TextReport(const Profile& profile, const Page& page)
    : profile_(profile),
      page_(page),
      tree_(analysis::call_tree(profile)),
      flattener_(profile),
      flat_(flattener_.flatten(profile.locations)) {}

std::string TextReport::mean_time(double ticks, uint64_t calls) const {
  return calls > 0 ? readable_seconds(profile_.seconds(ticks) / static_cast<double>(calls)) : "-";
}

Label TextReport::region_label(uint32_t region) const {
  const events::Region& defined = profile_.regions[region];
  return {.name = defined.name,
          .after = defined.is_throttled ? " [throttled]" : "",
          .detail = place_text(defined.source)};
}

Label TextReport::flat_label(const RegionTotal& total) const {
  Label label = region_label(total.region);
  if (total.on_gpu) label.before = "[GPU] ";
  return label;
}

Label TextReport::path_label(profile::PathId path) const {
  if (path == profile::kRoot) return {"(outside every region)"};
  Label label = region_label(profile_.paths[path].region);
  profile::PathId caller = profile_.paths[path].parent;
  if (profile_.paths[path].on_gpu) {
    label.detail = place_text(profile_.paths[path].launch_line);
    // Every kernel has the same launch call above it.
    if (caller != profile::kRoot && profile_.paths[caller].parent != profile::kRoot &&
        profile_.region_of(caller).name.ends_with("LaunchKernel"))
      caller = profile_.paths[caller].parent;
  }
  std::vector<std::string> callers;
  for (; caller != profile::kRoot && callers.size() < kMaxCallers; caller = profile_.paths[caller].parent)
    callers.push_back(bare_name(printable(profile_.region_of(caller).name)));
  if (caller != profile::kRoot) callers.emplace_back("...");
  if (!callers.empty()) label.context = "< " + joined(callers, " < ");
  return label;
}

void TextReport::heading() const {
  const auto count = [&](events::LocationKind kind) {
    return std::ranges::count(profile_.locations, kind, &profile::LocationProfile::kind);
  };
  const size_t processes = profile_.processes.size();
  page_.say(fmt::format("{} {}, {} and {} over {}, recorded by {}", processes,
                        processes == 1 ? "process" : "processes",
                        counted(count(events::LocationKind::thread), "thread"),
                        counted(count(events::LocationKind::stream), "GPU stream"), time(profile_.length),
                        profile_.creator.empty() ? "an unnamed tool" : profile_.creator));
  std::set<std::string> metadata;
  for (const profile::Process& process : profile_.processes) {
    for (const auto& [name, value] : process.metadata) metadata.insert(name + " = " + value);
  }
  for (const std::string& line : metadata) page_.say(line);
  for (const std::string& gap : analysis::gaps_of(profile_)) page_.say("Incomplete: " + gap);
  for (const std::string& note : profile_.notes) page_.say("Note: " + note);
}

void TextReport::call_paths() const {
  page_.title(
      "Call paths, summed over threads. A GPU line's time is the GPU's, and not part of its caller's.");
  std::vector<std::string> headings = {"Total", "Self", "Calls"};
  headings.insert(headings.end(), profile_.counters.begin(), profile_.counters.end());
  headings.emplace_back("Path");
  Table table(headings);
  for (const auto& [id, depth, measures] : tree_) {
    std::vector<std::string> row = {time(measures.inclusive), time(measures.exclusive),
                                    std::to_string(measures.calls)};
    for (size_t i = 0; i < profile_.counters.size(); ++i)
      row.push_back(i < measures.counts.size() ? count_text(measures.counts[i].inclusive) : "-");
    const profile::Path& path = profile_.paths[id];
    Label label = flat_label({path.region, path.on_gpu});
    label.depth = depth;
    if (path.launch_line.line != 0) label.detail = "from " + place_text(path.launch_line);
    if (measures.bytes > 0)
      label.detail = readable_bytes(measures.bytes) + (label.detail.empty() ? "" : "  ") + label.detail;
    table.add(std::move(row), std::move(label));
  }
  table.write(page_);
}

void TextReport::functions() const {
  const auto own_time = [](const RegionTotal& total) {
    return total.on_gpu ? 0 : static_cast<double>(total.measures.exclusive);
  };
  double all = 0;
  for (const RegionTotal& total : flat_) all += own_time(total);
  Table table({"Self", "Share", "Total", "Calls", "Mean", "Region"});
  write_ranking("Flat profile of the host", ranking(flat_, own_time), table, [&](const RegionTotal& total) {
    const Measures& measures = total.measures;
    table.add(
        {time(measures.exclusive), readable_share(own_time(total), all), time(measures.inclusive),
         std::to_string(measures.calls), mean_time(static_cast<double>(measures.inclusive), measures.calls)},
        region_label(total.region));
  });
}

void TextReport::counters() const {
  for (size_t i = 0; i < profile_.counters.size(); ++i) {
    const auto own_count = [i](const RegionTotal& total) {
      return i < total.measures.counts.size() ? total.measures.counts[i].exclusive : 0;
    };
    double all = 0;
    for (const RegionTotal& total : flat_) all += own_count(total);
    Table table({"Self", "Total", "Share", "Region"});
    write_ranking("Flat profile of " + profile_.counters[i], ranking(flat_, own_count), table,
                  [&](const RegionTotal& total) {
                    table.add({count_text(own_count(total)), count_text(total.measures.counts[i].inclusive),
                               readable_share(own_count(total), all)},
                              flat_label(total));
                  });
  }
}

void TextReport::values() const {
  Table table({"Samples", "Mean", "Min", "Max", "Std dev", "Name"});
  for (const auto& [name, values] : analysis::value_totals(profile_.locations)) {
    table.add({std::to_string(values.count), value_text(values.mean), value_text(values.least),
               value_text(values.greatest), value_text(values.standard_deviation())},
              {name});
  }
  if (table.is_empty()) return;
  page_.title("User counters and tracks");
  table.write(page_);
}

void write_text(const Profile& profile, const Page& page) {
  const TextReport report(profile, page);
  report.heading();
  report.call_paths();
  report.functions();
  report.counters();
  report.values();
  report.kernels();
  report.thread_blocks();
  report.kernel_counters();
  report.energy();
  report.copies();
  report.launches();
  report.idle_time();
  report.ranks();
  report.mpi_waits();
  report.messages();
}

}  // namespace gpuprof::report
