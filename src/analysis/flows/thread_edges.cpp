#include "analysis/flows/thread_edges.hpp"

namespace gpuprof::flows {

void ThreadEdges::add(const Silence& silence) {
  const std::lock_guard lock(mutex_);
  turns_.add({silence, false});
  if (silence.end != UINT64_MAX) turns_.add({silence, true});
}

void ThreadEdges::add_process(uint32_t main_thread, Ticks begin) {
  const std::lock_guard lock(mutex_);
  processes_.push_back({main_thread, begin});
}

// A thread inside a function may simply have finished its own work then, so there the two must be close.
bool ThreadEdges::hands_over(const Silence& sleeper, const Silence& woken) const {
  constexpr double kInFunction = 300;
  constexpr double kIdle = 1000;
  constexpr double kProcessExit = 20'000;
  if (sleeper.location == woken.location || sleeper.start <= woken.start || sleeper.end <= woken.end ||
      (!sleeper.is_idle && !woken.is_idle))
    return false;
  const bool is_exit = sleeper.end == UINT64_MAX && sleeper.location == sleeper.main_thread;
  const Ticks delay = woken.end - sleeper.start;
  return delay <= graph_.microseconds(is_exit ? kProcessExit : woken.is_idle ? kIdle : kInFunction) &&
         4 * delay <= woken.end - woken.start;
}

void ThreadEdges::finish() {
  Graph::Log log(graph_);
  // The last two threads to fall silent, as one that wakes may do so again at once.
  std::array<std::optional<Silence>, 2> sleepers;
  for (turns_.finish(); turns_.front() != nullptr; turns_.pop()) {
    const auto& [silence, wakes] = *turns_.front();
    const bool is_main = silence.location == silence.main_thread;
    const bool was_last = sleepers[0] && sleepers[0]->location == silence.location;
    const std::optional<Silence>& sleeper = sleepers[was_last ? 1 : 0];
    if (!wakes) {
      sleepers = {silence, sleeper};
    } else if (sleeper && sleeper->team == silence.team && hands_over(*sleeper, silence)) {
      log.add({{sleeper->location, sleeper->start}, silence.location, silence.start, silence.end,
               is_main || !silence.is_idle ? WaitKind::thread : WaitKind::wake_up});
    } else if (!is_main && silence.is_idle && (silence.is_instrumented || silence.start == graph_.begin)) {
      log.add({{silence.main_thread, silence.end}, silence.location, silence.start, silence.end, WaitKind::wake_up});
    }
  }
  chain_processes(log);
  log.flush();
}

// Each was started by the one that lives longest of those before it, or follows that one's end.
void ThreadEdges::chain_processes(Graph::Log& log) {
  std::ranges::sort(processes_, {}, [](const Moment& begin) { return std::pair(begin.time, begin.location); });
  std::optional<Moment> longest;
  for (const auto& [location, begin] : processes_) {
    if (longest) log.add({{longest->location, std::min(longest->time, begin)}, location, graph_.begin, begin, WaitKind::wake_up});
    if (!longest || graph_.locations[location].end > longest->time) longest = {location, graph_.locations[location].end};
  }
  if (longest) graph_.locations[longest->location].ends_run = true;
}

}  // namespace gpuprof::flows
