#include "analysis/flows/graph.hpp"

namespace gpuprof::flows {
namespace {

constexpr size_t kGraphSorterBytes = size_t{4} << 20U;
constexpr size_t kLogBatch = 256;

}  // namespace

// Clocks differ a little, so a source may seem later than the end of the call that needed it.
void Graph::Log::add(Dependency dependency, uint64_t bytes) {
  dependency.source.time = std::min(dependency.source.time, dependency.end);
  if (dependency.source.location == dependency.location) return;
  add_wait(dependency);
  add_edge(
      {dependency.source.time, dependency.start, dependency.source.location, dependency.location, bytes});
}

void Graph::Log::add_wait(const Dependency& dependency) {
  if (std::min(dependency.source.time, dependency.end) > dependency.start) waits_.push_back(dependency);
  if (waits_.size() == kLogBatch) flush();
}

void Graph::Log::add_edge(const Edge& edge) {
  if (edge.bytes > kBufferedBytes) edges_.push_back(edge);
  if (edges_.size() == kLogBatch) flush();
}

void Graph::Log::flush() {
  const std::lock_guard lock(graph_.mutex_);
  for (const auto& [source, location, start, end, kind] : waits_)
    graph_.candidates_->add({start, std::min(source.time, end), location, source.location, kind});
  for (const Edge& edge : edges_) graph_.edges_.add(edge);
  waits_.clear();
  edges_.clear();
}

Graph::Graph(Ticks its_begin, uint64_t its_ticks_per_second, const std::filesystem::path& scratch)
    : begin(its_begin),
      ticks_per_second_(its_ticks_per_second),
      file_(scratch),
      candidates_(std::in_place, scratch, kGraphSorterBytes) {}

uint32_t Graph::add_location(events::LocationId id, uint32_t process) {
  locations.push_back({id, process, Series<Piece>(file_), Series<Wait>(file_), begin});
  return locations.size() - 1;
}

void Graph::finish() {
  edges_.close();
  ExternalSorter<Candidate>& candidates = *candidates_;
  for (candidates.finish(); candidates.front() != nullptr;) {
    const uint32_t location = candidates.front()->location;
    Series<Wait>& waits = locations[location].waits;
    const auto is_here = [&] {
      return candidates.front() != nullptr && candidates.front()->location == location;
    };
    for (Wait last; is_here();) {
      // A call waits once, for the latest of what it needs.
      std::array<std::optional<Candidate>, 2> latest;
      for (const Ticks start = candidates.front()->start; is_here() && candidates.front()->start == start;
           candidates.pop())
        latest.at(takes_the_rest(candidates.front()->kind) ? 1 : 0) = *candidates.front();
      for (const std::optional<Candidate>& each : latest) {
        if (!each || each->end <= last.end) continue;
        last = {std::max(each->start, last.end), each->end, each->source, each->kind,
                is_for_rank(each->kind) ? waits.size() + 1 : last.for_ranks};
        waits.add(last);
      }
    }
    waits.close();
  }
  candidates_.reset();
}

Graph::Edges& Graph::sorted_edges() {
  if (std::exchange(has_sorted_edges_, true)) return edges_;
  ExternalSorter<Edge> sorter(scratch(), kGraphSorterBytes);
  for (size_t i = 0; i < edges_.size(); ++i) {
    if (const Edge edge = edges_[i]; edge.bytes > buffered_bytes) sorter.add(edge);
  }
  edges_ = Edges(file_);
  for (sorter.finish(); sorter.front() != nullptr; sorter.pop()) edges_.add(*sorter.front());
  edges_.close();
  return edges_;
}

Moment Graph::last_moment() const {
  Moment last{0, begin};
  for (uint32_t index = 0; index < locations.size(); ++index) {
    if (locations[index].ends_run && locations[index].end > last.time) last = {index, locations[index].end};
  }
  return last;
}

}  // namespace gpuprof::flows
