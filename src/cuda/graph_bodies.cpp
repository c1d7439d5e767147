#include "cuda/graph_bodies.hpp"

#include <algorithm>
#include <utility>

namespace gpuprof::cuda {
namespace {

// Each is several times what a graph can do between two flushes.
constexpr size_t kMaxEndedLaunches = 1U << 16U;
constexpr size_t kMaxWaitingWork = 1U << 18U;
constexpr size_t kMaxGraphs = 1U << 14U;

}  // namespace

uint16_t GraphBodies::add_launch(uint32_t graph, const BodyLaunch& launch) {
  const std::lock_guard lock(mutex_);
  if (graphs_.size() >= kMaxGraphs && !graphs_.contains(graph)) {
    std::erase_if(graphs_, [&](const auto& each) {
      return each.first + kMaxGraphs / 2 < graph && each.second.ended == each.second.launches.size();
    });
  }
  graphs_[graph].launches.push_back(launch);
  tickets_.insert_or_assign(++last_ticket_, Ticket{graph, launch.correlation});
  return last_ticket_;
}

void GraphBodies::cancel_launch(uint16_t ticket) {
  const std::lock_guard lock(mutex_);
  const auto found = tickets_.extract(ticket);
  if (found.empty()) return;
  std::erase_if(graphs_[found.mapped().graph].launches, [&](const BodyLaunch& launch) {
    return launch.end == 0 && launch.correlation == found.mapped().correlation;
  });
}

std::vector<GraphBodies::Body> GraphBodies::end_launch(uint16_t ticket, uint64_t end) {
  const std::lock_guard lock(mutex_);
  const auto found = tickets_.extract(ticket);
  if (found.empty()) return {};
  Graph& graph = graphs_[found.mapped().graph];
  std::deque<BodyLaunch>& launches = graph.launches;
  const auto launch = std::ranges::find(launches.begin() + static_cast<ptrdiff_t>(graph.ended),
                                        launches.end(), found.mapped().correlation, &BodyLaunch::correlation);
  if (launch == launches.end()) return {};
  launch->end = end;
  for (; graph.ended < launches.size() && launches[graph.ended].end != 0; ++graph.ended) {
    if (graph.ended > 0)
      launches[graph.ended].end = std::max(launches[graph.ended].end, launches[graph.ended - 1].end);
  }
  std::vector<Body> tied;
  release(graph, false, tied);
  for (; graph.ended > kMaxEndedLaunches; --graph.ended) launches.pop_front();
  return tied;
}

std::vector<GraphBodies::Body> GraphBodies::add_work(uint32_t graph, Body body) {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(graph);
  if (found == graphs_.end() || tie(found->second, body.work, false)) return {std::move(body)};
  std::deque<Body>& waiting = found->second.waiting;
  waiting.push_back(std::move(body));
  if (waiting.size() <= kMaxWaitingWork) return {};
  Body oldest = std::move(waiting.front());
  waiting.pop_front();
  tie(found->second, oldest.work, true);
  return {std::move(oldest)};
}

std::vector<GraphBodies::Body> GraphBodies::give_up() {
  const std::lock_guard lock(mutex_);
  std::vector<Body> tied;
  for (auto& [id, graph] : graphs_) release(graph, true, tied);
  return tied;
}

// False if it takes another end to tell.
bool GraphBodies::tie(const Graph& graph, events::GpuWork& work, bool must) {
  if (graph.launches.empty()) return true;
  const auto first_open = graph.launches.begin() + static_cast<ptrdiff_t>(graph.ended);
  auto launch =
      std::ranges::lower_bound(graph.launches.begin(), first_open, work.start, {}, &BodyLaunch::end);
  if (launch == graph.launches.end()) --launch;
  const auto next = std::next(launch);
  if (!must && launch == first_open && next != graph.launches.end() && next->issued <= work.start)
    return false;
  work.correlation = launch->correlation;
  // CUPTI gives a stream of the driver's own, for which the program never waits.
  work.stream = launch->stream;
  return true;
}

// Work waits nearly in the order of time, so what is behind the first that cannot be tied waits too.
void GraphBodies::release(Graph& graph, bool must, std::vector<Body>& tied) {
  for (; !graph.waiting.empty() && tie(graph, graph.waiting.front().work, must); graph.waiting.pop_front())
    tied.push_back(std::move(graph.waiting.front()));
}

}  // namespace gpuprof::cuda
