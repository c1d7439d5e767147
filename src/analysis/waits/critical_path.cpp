#include "analysis/waits/critical_path.hpp"

#include <map>
#include <tuple>

#include "analysis/flows/call_kinds.hpp"
#include "analysis/totals.hpp"
#include "analysis/waits/walk.hpp"

namespace gpuprof::analysis {
namespace {

using events::Ticks;

template <class Take>
void walk_critical_path(flows::Graph& graph, Ticks until, Take take) {
  if (graph.locations.empty()) return;
  walk_back(
      graph, graph.last_moment(), until, [](auto... /*wait*/) { return true; },
      [&](uint32_t location, const flows::Piece& piece, Ticks from, Ticks to) {
        return take(location, piece, from, to), true;
      });
}

Bound bound_of(const events::Region& region, bool on_gpu, Bound of_parent) {
  using flows::CallKind;
  if (on_gpu)
    return profile::is_communication_kernel(region) ? Bound::communication
           : is_kernel(region, true)                ? Bound::kernels
                                                    : Bound::copies;
  const CallKind kind = flows::kind_of_call(region);
  if (events::is_start_up(region) || kind == CallKind::mpi_init || kind == CallKind::mpi_finalize)
    return Bound::start_up;
  if (region.paradigm == events::Paradigm::measurement && region.name != events::kPauseRegion)
    return Bound::measurement;
  if (of_parent == Bound::start_up || of_parent == Bound::communication) return of_parent;
  if (region.paradigm == events::Paradigm::io || (is_mpi(kind) && region.name.starts_with("MPI_File_")))
    return Bound::file_io;
  if ((is_of_threads(kind) && kind != CallKind::task) || region.paradigm == events::Paradigm::pthread ||
      events::is_spinning(region))
    return Bound::threading;
  if (events::is_blocked(region)) return Bound::blocked;
  if (kind == CallKind::nccl_operation) return Bound::gpu_calls;
  return is_mpi(kind) ? Bound::communication : is_gpu(kind) ? Bound::gpu_calls : Bound::host;
}

}  // namespace

profile::CriticalPath critical_path(const profile::Profile& profile, flows::Graph& graph) {
  profile::CriticalPath critical{std::vector<Ticks>(profile.paths.size()),
                                 std::vector<Ticks>(profile.processes.size()),
                                 std::vector<Ticks>(profile.paths.size())};
  const PiecePaths paths(profile, graph);
  bool is_kept = false;
  walk_critical_path(graph, graph.begin,
                     [&](uint32_t location, const flows::Piece& piece, Ticks from, Ticks to) {
                       const std::optional<profile::PathId> path = paths.owner_of(location, piece);
                       // A window that leaves out the beginning of a process leaves out the time before it
                       // too.
                       is_kept = path || (is_kept && piece.path == flows::Piece::kUnborn);
                       if (!is_kept) return;
                       (piece.is_changeover ? critical.changeovers
                        : path              ? critical.in_path[*path]
                                            : critical.unborn) += to - from;
                       if (path && piece.is_gap && !piece.is_changeover) critical.in_gaps[*path] += to - from;
                       critical.in_process[graph.locations[location].process] += to - from;
                       critical.length += to - from;
                     });
  return critical;
}

std::vector<CriticalSpan> critical_spans(const profile::Profile& profile, Ticks from, Ticks to, size_t most) {
  flows::Graph& graph = *profile.causality->graph;
  const PiecePaths paths(profile, graph);
  std::vector<CriticalSpan> spans;
  const auto keep_longest = [&] {
    if (spans.size() <= most) return;
    std::ranges::nth_element(spans, spans.begin() + static_cast<ptrdiff_t>(most), std::greater(),
                             [](const CriticalSpan& span) { return span.to - span.from; });
    spans.resize(most);
  };
  walk_critical_path(graph, from, [&](uint32_t location, const flows::Piece& piece, Ticks start, Ticks end) {
    if (start >= to || !paths.of(location, piece)) return;
    const events::LocationId id = graph.locations[location].id;
    if (!spans.empty() && spans.back().location == id && spans.back().from == end)
      return void(spans.back().from = start);
    if (spans.size() == 2 * most) keep_longest();
    spans.push_back({id, start, std::min(end, to)});
  });
  keep_longest();
  std::ranges::sort(spans, {}, &CriticalSpan::from);
  return spans;
}

std::vector<Ticks> critical_without_recursion(const profile::Profile& profile) {
  using profile::PathId;
  if (!profile.causality) return {};
  const std::vector<Ticks>& in_path = profile.causality->critical.in_path;
  // A class of paths is named by its first.
  std::map<std::tuple<PathId, uint32_t, bool, events::SourceLine>, PathId> classes;
  std::vector<PathId> class_of(in_path.size());
  std::vector<PathId> shortest(in_path.size());
  std::vector<uint32_t> depths(in_path.size());
  for (PathId id = profile::kRoot + 1; id < in_path.size(); ++id) {
    const auto& [parent, region, on_gpu, line] = profile.paths[id];
    const bool recurs = parent != profile::kRoot && !on_gpu && region == profile.paths[parent].region;
    class_of[id] = recurs ? class_of[parent]
                          : classes.try_emplace({class_of[parent], region, on_gpu, line}, id).first->second;
    depths[id] = depths[parent] + 1;
    if (PathId& best = shortest[class_of[id]]; class_of[id] == id || depths[id] < depths[best]) best = id;
  }
  std::vector<Ticks> ticks(in_path.size());
  for (PathId id = 0; id < in_path.size(); ++id) ticks[shortest[class_of[id]]] += in_path[id];
  return ticks;
}

std::vector<Bound> bounds_of_paths(const profile::Profile& profile) {
  std::vector<Bound> bounds(profile.paths.size(), Bound::host);
  for (profile::PathId id = profile::kRoot + 1; id < bounds.size(); ++id)
    bounds[id] = bound_of(profile.region_of(id), profile.paths[id].on_gpu, bounds[profile.paths[id].parent]);
  return bounds;
}

std::array<Ticks, kBounds> bounds_of_run(const profile::Profile& profile) {
  const profile::CriticalPath& critical = profile.causality->critical;
  const std::vector<Bound> bounds = bounds_of_paths(profile);
  std::array<Ticks, kBounds> ticks{};
  const auto of = [&](Bound bound) -> Ticks& { return ticks.at(static_cast<size_t>(bound)); };
  of(Bound::start_up) = critical.unborn;
  of(Bound::shared_gpu) = critical.changeovers;
  for (size_t path = 0; path < bounds.size(); ++path) {
    // Another tool may not say which call launched the work.
    of(bounds[path] == Bound::host ? Bound::gpu_calls : bounds[path]) += critical.in_gaps[path];
    of(bounds[path]) += critical.in_path[path] - critical.in_gaps[path];
  }
  return ticks;
}

}  // namespace gpuprof::analysis
