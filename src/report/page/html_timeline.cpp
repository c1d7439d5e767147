#include "report/page/html_timeline.hpp"

#include <fmt/core.h>

#include <utility>

#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "report/formats/data.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::Block;
using analysis::Lane;
using analysis::Nanoseconds;
using analysis::Overview;

constexpr size_t kMaxPageText = 400;

template <class Items, class Text>
std::string json_list(const Items& items, Text text_of) {
  std::string list;
  for (const auto& item : items) (list += list.empty() ? "" : ",") += text_of(item);
  return "[" + list + "]";
}

// Numbers each distinct value, in the order in which they first come.
template <class Value>
class Numbering {
 public:
  size_t number_of(const Value& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value, values_.size());
    if (is_new) values_.push_back(value);
    return entry->second;
  }
  const std::vector<Value>& values() const { return values_; }

 private:
  std::map<Value, size_t> numbers_;
  std::vector<Value> values_;
};

std::string seconds_text(Nanoseconds time) { return readable_seconds(static_cast<double>(time) / 1e9); }

std::vector<std::string> summary_of(const Overview& overview) {
  std::vector<std::string> summary;
  if (overview.block_grain > 0)
    summary.push_back(fmt::format(
        "Of {} calls, kernels and copies, neighbours that lie within {} are summed, and drawn paler. "
        "A shorter window, with --from and --to, has each of them.",
        overview.slices, seconds_text(overview.block_grain)));
  if (overview.level_grain > 0)
    summary.push_back("Readings within " + seconds_text(overview.level_grain) + " are shown as their range.");
  if (overview.arrow_step > 1)
    summary.push_back(fmt::format("One message in {} is shown.", overview.arrow_step));
  if (overview.slices_too_deep > 0)
    summary.push_back(fmt::format("Left out: {} more than {} deep.",
                                  counted(overview.slices_too_deep, "call"), Overview::kMaxDepth));
  if (overview.locations_left_out > 0)
    summary.push_back(fmt::format("Left out: the last {} threads and streams.", overview.locations_left_out));
  if (overview.readings_left_out > 0)
    summary.push_back(fmt::format("Left out: {} that are not finite, or beyond {} tracks.",
                                  counted(overview.readings_left_out, "reading"), Overview::kMaxTracks));
  return summary;
}

class TimelineJson {
 public:
  explicit TimelineJson(const events::Definitions& definitions) : definitions_(definitions) {}

  std::string lane(const Lane& lane) {
    const events::GroupId process = definitions_.process_of(lane.location);
    const auto group = definitions_.groups.find(process);
    const bool on_gpu = lane.location.kind == events::LocationKind::stream;
    return fmt::format(
        R"({{"name":{},"process":{},"processName":{},"onGpu":{},"rows":{},"tracks":{}}})",
        json_text(page_text(lane.location.name)), process,
        json_text(group != definitions_.groups.end() ? page_text(group->second.name) : ""), on_gpu,
        json_list(lane.rows, [&](const std::vector<Block>& blocks) { return row(blocks, on_gpu); }),
        json_list(lane.tracks, [](const auto& entry) { return track(entry.first, entry.second); }));
  }

  std::string regions() const {
    return json_list(regions_.values(), [](const std::pair<const events::Region*, bool>& entry) {
      const auto& [region, on_gpu] = entry;
      return fmt::format(R"({{"name":{},"kind":"{}","isThrottled":{},"place":{}}})",
                         json_text(page_text(region->name)), page_kind(*region, on_gpu), region->is_throttled,
                         place(region->source));
    });
  }

  std::string details() const {
    return json_list(details_.values(), [&](const analysis::SliceDetails& each) {
      const auto line = definitions_.source_lines.find(each.launch_line - 1);
      return fmt::format(
          "[{},{},{},{},{},{}]",
          place(each.launch_line != 0 && line != definitions_.source_lines.end() ? line->second
                                                                                 : events::SourceLine()),
          each.bytes, each.blocks, each.threads_per_block, each.registers, each.calls);
    });
  }

 private:
  static std::string place(const events::SourceLine& source) {
    return json_text(
        source.line == 0
            ? ""
            : fmt::format("{}:{}", page_text(source.file.substr(source.file.rfind('/') + 1)), source.line));
  }

  // Six numbers for each block: the time since the last one's start, its length, its region and its count;
  // and then for one slice the number of its launch plus 1 and its details, or for several their time and 0.
  std::string row(const std::vector<Block>& blocks, bool on_gpu) {
    Nanoseconds last = 0;
    return json_list(blocks, [&](const Block& block) {
      const bool is_one = block.count == 1;
      return fmt::format("{},{},{},{},{},{}",
                         static_cast<int64_t>(block.start - std::exchange(last, block.start)),
                         block.end - block.start, regions_.number_of({block.region, on_gpu}), block.count,
                         !is_one      ? block.busy
                         : block.flow ? flows_.number_of(*block.flow) + 1
                                      : 0,
                         is_one ? details_.number_of(block.details) : 0);
    });
  }

  static std::string track(const std::string& name, const std::vector<analysis::Level>& levels) {
    return fmt::format(R"({{"name":{},"levels":{}}})", json_text(page_text(name)),
                       json_list(levels, [](const analysis::Level& level) {
                         return fmt::format("[{},{:.9g},{:.9g},{:.9g}]", level.time, level.least,
                                            level.greatest, level.last);
                       }));
  }

  const events::Definitions& definitions_;
  Numbering<std::pair<const events::Region*, bool>> regions_;
  Numbering<analysis::SliceDetails> details_;
  Numbering<uint64_t> flows_;
};

}  // namespace

std::string page_text(const std::string& text) { return cut_to(printable(text), kMaxPageText); }

std::string page_kind(const events::Region& region, bool on_gpu) {
  if (on_gpu ? profile::is_communication_kernel(region) : profile::is_mpi_call(region))
    return "communication";
  if (region.paradigm == events::Paradigm::io) return "file_io";
  if (is_team_barrier(region) || is_team_lock(region) || region.paradigm == events::Paradigm::pthread)
    return "thread_wait";
  return analysis::is_kernel(region, on_gpu)
             ? "kernel"
             : std::string(events::kRegionKindNames.at(static_cast<size_t>(region.kind)));
}

void write_timeline_json(const events::Definitions& definitions, const Overview& overview,
                         std::span<const analysis::CriticalSpan> critical, std::ostream& out) {
  std::unordered_map<events::LocationId, int64_t> lanes;
  for (const Lane& lane : overview.lanes) lanes.emplace(lane.location.id, lanes.size());
  const auto critical_span = [&](const analysis::CriticalSpan& span) {
    const auto time = [&](events::Ticks ticks) {
      return std::llround(1e9 * definitions.seconds(ticks - definitions.begin));
    };
    return fmt::format("[{},{},{}]", lanes.contains(span.location) ? lanes.at(span.location) : -1,
                       time(span.from), time(span.to));
  };
  std::vector<analysis::Arrow> arrows;
  for (const auto& [id, arrow] : overview.arrows) arrows.push_back(arrow);
  TimelineJson json(definitions);
  out << "{\"from\":" << overview.window.from << ",\"to\":" << overview.window.to << ",\"isWindow\":"
      << (overview.window.from > 0 || overview.window.to < analysis::length_of(definitions) ? "true"
                                                                                            : "false")
      << ",\"summary\":" << json_list(summary_of(overview), json_text) << ",\n\"messages\":"
      << json_list(arrows,
                   [](const analysis::Arrow& arrow) {
                     return fmt::format("[{},{},{},{},{}]", arrow.send.lane, arrow.send.time,
                                        arrow.receive.lane, arrow.receive.time, arrow.bytes);
                   })
      << ",\n\"critical\":" << json_list(critical, critical_span)
      << ",\n\"lanes\":" << json_list(overview.lanes, [&](const Lane& lane) { return json.lane(lane); });
  out << ",\n\"regions\":" << json.regions() << ",\n\"details\":" << json.details() << '}';
}

}  // namespace gpuprof::report
