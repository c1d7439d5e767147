#include "report/formats/tau.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cmath>
#include <unordered_map>
#include <utility>

#include "analysis/totals.hpp"
#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

namespace fs = std::filesystem;
using events::Region;
using profile::LocationProfile;
using profile::Measures;
using profile::PathId;
using profile::Profile;

// pprof reads lines of up to 64 KiB. A longer or deeper call path is only in the flat lines.
constexpr size_t kMaxNameWidth = 4000;
constexpr size_t kMaxLineBytes = 60'000;
constexpr size_t kMaxDepth = 64;

// The format has no escapes: a quote would end the name, and an arrow would make it a call path.
std::string tau_text(std::string_view text) {
  std::string safe = replaced(printable(text), {{"\"", "\\x22"}, {"=>", "=\\x3e"}});
  if (trimmed(safe).empty()) return "(unnamed)";
  if (width_of(safe) <= kMaxNameWidth) return safe;
  return fmt::format("{} {:016x}", cut_to(safe, kMaxNameWidth), hash_of(text));
}

std::string name_of(const Region& region) {
  std::string name = tau_text(region.name);
  if (const uint32_t line = region.source.line; line != 0) {
    name += fmt::format(" [{{{}}} {{{},0}}-{{{},0}}]", tau_text(region.source.file), line,
                        std::max(line, region.last_line));
  }
  return region.is_throttled ? name + " [THROTTLED]" : name;
}

std::string group_of(const Region& region, bool on_gpu) {
  if (region.is_throttled) return "TAU_DISABLE";
  if (is_sampled(region)) return "TAU_SAMPLE";
  if (on_gpu) return profile::is_communication_kernel(region) ? "GPU|NCCL" : "GPU";
  if (profile::is_mpi_call(region)) return "MPI";
  return region.kind == events::RegionKind::annotation ? "TAU_USER" : "TAU_DEFAULT";
}

std::string attribute(std::string_view name, std::string_view value) {
  const auto xml = [](std::string_view text) {
    return replaced(cut_to(printable(text), kMaxNameWidth),
                    {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
  };
  return "<attribute><name>" + xml(name) + "</name><value>" + xml(value) + "</value></attribute>";
}

bool has_calls(const LocationProfile* location) {
  return std::ranges::any_of(location->paths, [](const auto& each) {
    return each.measures.calls > 0 || (each.path != profile::kRoot && each.measures.inclusive > 0);
  });
}

struct Line {
  std::string group;
  uint64_t child_calls = 0;
  Measures measures{};
};

// By name, which must not come twice.
using Lines = std::map<std::string, Line>;

class Writer {
 public:
  Writer(const Profile& profile, fs::path folder)
      : profile_(profile), flattener_(profile), folder_(std::move(folder)) {
    for (const Region& region : profile.regions) names_.push_back(name_of(region));
    metrics_.emplace_back("TIME");
    for (const std::string& counter : profile.counters) {
      std::string metric = printable(counter).substr(0, 200);
      for (char& letter : metric) letter = contains("/\\?%*:|\"<>= ", {&letter, 1}) ? '_' : letter;
      while (std::ranges::count(metrics_, metric) > 0) metric += '_';
      metrics_.push_back(metric);
    }
  }

  // Tracks belong to the process, and go with its first thread.
  void write_process(size_t node, const profile::Process& process,
                     std::span<const LocationProfile* const> locations) const {
    std::map<std::string, profile::Statistics> tracks;
    std::vector<const LocationProfile*> threads;
    for (const LocationProfile* location : locations) {
      if (has_calls(location)) {
        threads.push_back(location);
      } else {
        for (const auto& [name, values] : location->values) tracks[name].include(values);
      }
    }
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      for (const auto& [name, values] : threads[thread]->values) tracks[name].include(values);
      for (const auto& [path, measures] : threads[thread]->paths) {
        for (const auto& [name, count] : measures.kernel_counts)
          tracks[name + " : " + profile_.region_of(path).name].include(count.values);
      }
      write_thread(fmt::format("profile.{}.0.{}", node, thread), process, *threads[thread], tracks);
      tracks.clear();
    }
  }

 private:
  std::optional<std::string> path_name(PathId path) const {
    std::string name = names_[profile_.paths[path].region];
    for (size_t depth = 1; (path = profile_.paths[path].parent) != profile::kRoot; ++depth) {
      name.insert(0, names_[profile_.paths[path].region] + " => ");
      if (depth == kMaxDepth || name.size() > kMaxLineBytes) return {};
    }
    return name;
  }

  Lines lines_of(const LocationProfile& location) const {
    std::unordered_map<PathId, uint64_t> child_calls;
    for (const auto& [path, measures] : location.paths)
      child_calls[profile_.paths[path].parent] += measures.calls;
    Lines lines;
    for (const auto& [region, on_gpu, measures] : flattener_.flatten({&location, 1})) {
      Line& line = lines[names_[region]];
      line.group = group_of(profile_.regions[region], on_gpu);
      line.measures.include(measures);
    }
    for (const auto& [id, measures] : location.paths) {
      if (id == profile::kRoot) continue;
      const profile::Path& path = profile_.paths[id];
      const uint64_t children = std::exchange(child_calls[id], 0);
      lines[names_[path.region]].child_calls += children;
      const std::optional<std::string> name = path.parent != profile::kRoot ? path_name(id) : std::nullopt;
      if (!name) continue;
      Line& line = lines[*name];
      line.group = "TAU_CALLPATH|" + group_of(profile_.regions[path.region], path.on_gpu);
      line.child_calls += children;
      line.measures.include(measures);
    }
    return lines;
  }

  profile::Count value_of(const Measures& measures, size_t metric) const {
    if (metric > 0) return metric <= measures.counts.size() ? measures.counts[metric - 1] : profile::Count{};
    const auto microseconds = [&](events::Ticks ticks) {
      return profile_.seconds(1e6 * static_cast<double>(ticks));
    };
    return {microseconds(measures.inclusive), microseconds(measures.exclusive)};
  }

  static std::string metadata_of(const profile::Process& process, const LocationProfile& location) {
    std::string text = attribute("Node Name", process.host) + attribute("Location", location.name);
    if (process.pid) text += attribute("pid", std::to_string(*process.pid));
    if (process.rank) text += attribute("MPI Rank", std::to_string(*process.rank));
    if (process.is_cut_short) text += attribute("Cut short", "yes");
    for (const auto& [name, value] : process.metadata) {
      if (const std::string more = attribute(name, value); text.size() + more.size() < kMaxLineBytes)
        text += more;
    }
    return text;
  }

  static std::string user_events(const std::map<std::string, profile::Statistics>& values) {
    std::string text;
    size_t count = 0;
    for (const auto& [name, each] : values) {
      const double squares =
          each.squared_deviations + static_cast<double>(each.count) * each.mean * each.mean;
      if (!std::isfinite(squares)) continue;
      text += fmt::format("\"{}\" {} {:.16G} {:.16G} {:.16G} {:.16G}\n", tau_text(name), each.count,
                          each.greatest, each.least, each.mean, squares);
      ++count;
    }
    return count == 0
               ? ""
               : fmt::format("{} userevents\n# eventname numevents max min mean sumsqr\n{}", count, text);
  }

  void write_thread(const std::string& file, const profile::Process& process, const LocationProfile& location,
                    const std::map<std::string, profile::Statistics>& values) const {
    const Lines lines = lines_of(location);
    for (size_t metric = 0; metric < metrics_.size(); ++metric) {
      std::string text = fmt::format(
          "{} templated_functions_MULTI_{}\n# Name Calls Subrs Excl Incl ProfileCalls # "
          "<metadata>{}{}</metadata>\n",
          lines.size(), metrics_[metric],
          attribute("Metric Name", metric == 0 ? "TIME" : profile_.counters[metric - 1]),
          metadata_of(process, location));
      for (const auto& [name, line] : lines) {
        const profile::Count value = value_of(line.measures, metric);
        text += fmt::format("\"{}\" {} {} {:.16G} {:.16G} 0 GROUP=\"{}\" \n", name, line.measures.calls,
                            line.child_calls, value.exclusive, value.inclusive, line.group);
      }
      text += "0 aggregates\n" + user_events(values);
      const fs::path folder = metrics_.size() == 1 ? folder_ : folder_ / ("MULTI__" + metrics_[metric]);
      fs::create_directories(folder);
      File(folder / file, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(text)));
    }
  }

  const Profile& profile_;
  analysis::Flattener flattener_;
  fs::path folder_;
  // By region.
  std::vector<std::string> names_;
  // As in the names of folders.
  std::vector<std::string> metrics_;
};

void prepare(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot make the folder " + folder.string());
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (starts_with_any(entry.path().filename().string(), {"profile.0.", "MULTI__"}))
      throw std::runtime_error(folder.string() +
                               " holds TAU profiles already; remove them, or name another folder");
  }
}

}  // namespace

// pprof stops at the first number that has no file, so nodes are numbered without holes.
void write_tau(const Profile& profile, const fs::path& folder) {
  prepare(folder);
  std::vector<std::vector<const LocationProfile*>> locations(profile.processes.size());
  for (const LocationProfile& location : profile.locations) locations[location.process].push_back(&location);
  std::vector<std::pair<uint32_t, size_t>> by_rank;
  for (size_t i = 0; i < profile.processes.size(); ++i) {
    if (std::ranges::any_of(locations[i], has_calls))
      by_rank.emplace_back(profile.processes[i].rank.value_or(UINT32_MAX), i);
  }
  if (by_rank.empty()) throw std::runtime_error("the run has no calls to write for TAU");
  std::ranges::sort(by_rank);
  const Writer writer(profile, folder);
  for (size_t node = 0; node < by_rank.size(); ++node)
    writer.write_process(node, profile.processes[by_rank[node].second], locations[by_rank[node].second]);
}

}  // namespace gpuprof::report
