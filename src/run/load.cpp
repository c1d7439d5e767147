#include "run/load.hpp"

#include "analysis/flows/graph_builder.hpp"
#include "analysis/runs.hpp"
#include "analysis/waits/waits.hpp"
#include "analysis/window.hpp"
#include "common/file.hpp"
#include "common/parallel.hpp"
#include "common/progress.hpp"
#include "otf2/read/reader.hpp"
#include "profile/builder.hpp"
#include "profile/file.hpp"
#include "profile/sum.hpp"
#include "spool/format.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using profile::Profile;

constexpr size_t kMaxParallelLoads = 8;

// The graph gets every event, also outside the window, so that messages and launches stay in step.
Profile build(const otf2::Reader& reader, const otf2::Reader::Process& process,
              const std::optional<analysis::TraceWindow>& window, flows::GraphBuilder::Process* graph) {
  profile::Builder builder(window ? window->definitions() : reader.definitions());
  for (const events::Location& location : process.locations) builder.add_location(location);
  std::optional<analysis::WindowFilter> filter;
  if (window)
    filter.emplace(*window, process.locations, builder, [&](size_t index, events::Ticks time) {
      if (graph != nullptr) graph->move(index, time, builder.position(index));
    });
  const auto add = [&](size_t index, std::span<const events::Event> events) {
    for (const events::Event& event : events) {
      const bool is_kept = filter ? filter->add(index, event) : (builder.add(index, event), true);
      if (graph != nullptr)
        graph->add(index, event,
                   is_kept ? builder.position(index) : flows::Position{0, flows::Piece::kLeftOut});
    }
  };
  reader.read(process, {add, [&](size_t index) {
                          if (graph != nullptr) graph->end_location(index);
                          filter ? filter->end_location(index) : builder.end_location(index);
                        }});
  if (filter) filter->finish();
  if (graph != nullptr) graph->finish();
  return std::move(builder).take();
}

Profile heading_of(const events::Definitions& definitions) {
  Profile heading;
  heading.creator = definitions.creator;
  heading.ticks_per_second = definitions.ticks_per_second;
  heading.length = definitions.length;
  heading.gaps = definitions.gaps;
  heading.notes = definitions.notes;
  return heading;
}

std::vector<const otf2::Reader::Process*> without_profile(const otf2::Reader& reader, const Profile& saved) {
  std::vector<profile::Process> traced(reader.processes().size());
  for (size_t i = 0; i < traced.size() && !saved.processes.empty(); ++i) {
    const auto group = reader.definitions().groups.find(reader.processes()[i].id);
    const std::optional<otf2::Reader::Start> start = reader.start_of(reader.processes()[i]);
    if (start && group != reader.definitions().groups.end())
      traced[i] = {.name = "", .host = group->second.node, .pid = start->pid, .begin = start->time};
  }
  const std::vector<bool> has_profile = profile::find_twins(traced, saved.processes);
  std::vector<const otf2::Reader::Process*> processes;
  for (size_t i = 0; i < traced.size(); ++i) {
    if (!has_profile[i]) processes.push_back(&reader.processes()[i]);
  }
  return processes;
}

Profile with_trace(const fs::path& run, profile::Sum sum, const LoadOptions& options) {
  using ByTime = otf2::Reader::ByTime;
  const otf2::Reader reader(run, options.window ? ByTime::all : ByTime::with_streams);
  const events::Definitions& definitions = reader.definitions();
  const bool has_profiles = !sum.profile().processes.empty();
  const std::vector<const otf2::Reader::Process*> processes = without_profile(reader, sum.profile());
  if (processes.empty() && has_profiles) return std::move(sum).take();

  std::optional<analysis::TraceWindow> window;
  if (options.window) window.emplace(*options.window, definitions, run.string());
  const Progress progress("reading", reader.event_count());
  sum.add(heading_of(definitions), reader.anchor());
  // Without the events of every process, the waits would mislead.
  std::optional<flows::GraphBuilder> graph;
  if (options.with_causality && !has_profiles) {
    graph.emplace(definitions, temporary_folder());
    for (const otf2::Reader::Process* process : processes)
      graph->add_process(process->id, process->locations);
  }
  std::vector<std::vector<profile::PathId>> paths;
  in_order(
      processes.size(), reader.parallel_reads(),
      [&](size_t i) {
        const auto part =
            graph ? std::make_unique<flows::GraphBuilder::Process>(*graph, i, processes[i]->locations)
                  : nullptr;
        return build(reader, *processes[i], window, part.get());
      },
      [&](size_t /*index*/, Profile part) { paths.push_back(sum.add(std::move(part), reader.anchor())); });
  Profile profile = std::move(sum).take();
  if (graph) analysis::add_causality(std::move(*graph).finish(std::move(paths)), profile);
  if (!has_profiles) profile.trace_bytes = reader.event_bytes();
  if (window) return window->without_outside(std::move(profile));
  return profile;
}

bool is_profile_file(const fs::path& run) { return run.extension() == ".json" && !fs::is_directory(run); }

// The run's own, if it is the folder of profiles in one.
fs::path folder_meant_by(const fs::path& given) {
  const fs::path folder = (fs::absolute(given) / "").lexically_normal().parent_path();
  const bool is_inner = folder.filename() == profile::kFolderName && profile::files_in(given).empty() &&
                        !profile::files_in(folder.parent_path()).empty();
  return is_inner ? folder.parent_path() : given;
}

}  // namespace

bool holds_only_profiles(const fs::path& run) {
  return is_profile_file(run) ||
         (!otf2::Reader::is_in(run) && !profile::files_in(folder_meant_by(run)).empty());
}

Profile load_run(const fs::path& given, const LoadOptions& options) {
  if (options.window && holds_only_profiles(given))
    throw std::runtime_error("--window needs a trace, and " + given.string() +
                             " has only profiles; record a trace, or set GPUPROF_WINDOW for the run");
  // A profile that goes on from a trace has no times.
  if (options.window) return with_trace(folder_meant_by(given), {}, options);
  if (is_profile_file(given)) return profile::load(given);
  const fs::path run = folder_meant_by(given);
  if (!otf2::Reader::is_in(run)) spool::wait_for_last_member(run);
  const std::vector<fs::path> files = profile::files_in(run);
  profile::Sum sum;
  in_order(
      files.size(), kMaxParallelLoads, [&](size_t i) { return profile::load(files[i]); },
      [&](size_t i, Profile part) { sum.add(std::move(part), files[i]); });
  if (files.empty() || otf2::Reader::is_in(run)) return with_trace(run, std::move(sum), options);
  Profile profile = std::move(sum).take();
  if (fs::is_directory(run / spool::kFolderName) && !spool::spools_of(run).empty())
    profile.gaps.push_back("any process that has no profile is missing until: gpuprof merge " + run.string());
  return profile;
}

Profile load_without_pauses(const fs::path& given, const LoadOptions& options) {
  return analysis::without_pauses(load_run(given, options));
}

}  // namespace gpuprof::run
