#include "analysis/flows/thread_edges.hpp"

namespace gpuprof::flows {
namespace {

constexpr size_t kMaxSleepers = 1024;

}  // namespace

void ThreadEdges::add(const Silence& silence) {
  const std::lock_guard lock(mutex_);
  if (!silence.is_explained) turns_.add({silence, Turn::falls_silent});
  if (silence.is_idle && !silence.is_before_birth) turns_.add({silence, Turn::stops});
  if (silence.end != UINT64_MAX) turns_.add({silence, Turn::wakes});
}

void ThreadEdges::add_polls(const Silence& series) {
  const std::lock_guard lock(mutex_);
  turns_.add({series, Turn::ends_polls});
}

void ThreadEdges::add_birth(Silence before, bool is_ticking) {
  before.is_explained = true;
  const std::lock_guard lock(mutex_);
  turns_.add({before, Turn::wakes});
  is_ticking_[before.location] = is_ticking;
}

void ThreadEdges::add_process(uint32_t main_thread, Ticks begin) {
  const std::lock_guard lock(mutex_);
  processes_.push_back({main_thread, begin});
}

void ThreadEdges::add_join(uint32_t main_thread, Ticks start, Ticks end) {
  const std::lock_guard lock(mutex_);
  joins_[{main_thread, end}] = start;
}

// Each was started by the one that lives longest of those before it, as a thread is by its main thread.
void ThreadEdges::chain_processes() {
  std::ranges::sort(processes_, {},
                    [](const Moment& begin) { return std::pair(begin.time, begin.location); });
  std::optional<Moment> longest;
  for (const auto& [location, begin] : processes_) {
    if (longest)
      turns_.add({{.team = Silence::kNoRank,
                   .location = location,
                   .main_thread = longest->location,
                   .is_idle = true,
                   .start = graph_.begin,
                   .end = begin,
                   .is_before_birth = true},
                  Turn::wakes});
    if (!longest || graph_.locations[location].end > longest->time)
      longest = {location, graph_.locations[location].end};
  }
  if (longest) graph_.locations[longest->location].ends_run = true;
}

void ThreadEdges::finish() {
  chain_processes();
  uint32_t team = 0;
  for (turns_.finish(); turns_.front() != nullptr; turns_.pop()) {
    const auto& [silence, step] = *turns_.front();
    if (std::exchange(team, silence.team) != silence.team) sleepers_.clear(), running_.clear();
    if (step == Turn::falls_silent) fall_silent(silence);
    if (step == Turn::stops) running_.stop(silence.location, silence.start);
    if (step == Turn::ends_polls) end_polls(silence);
    if (step != Turn::wakes) continue;
    if (!silence.is_explained) wake(silence);
    if (silence.is_idle && !silence.is_before_birth && is_ticking_.contains(silence.location))
      running_.go(silence.thread(), silence.end);
  }
  log_.flush();
}

void ThreadEdges::fall_silent(const Silence& silence) {
  if (sleepers_.size() == kMaxSleepers) sleepers_.pop_back();
  sleepers_.push_front(silence);
  if (silence.location == silence.main_thread && silence.end != UINT64_MAX)
    of_main_threads_[silence.location] = silence;
}

void ThreadEdges::wake(Silence silence) {
  const bool is_main = silence.location == silence.main_thread;
  // The next may seem to have begun already.
  if (const auto known = of_main_threads_.find(silence.location);
      known != of_main_threads_.end() && known->second.end == silence.end)
    silence = of_main_threads_.extract(known).mapped();
  const bool is_called =
      !is_main && silence.is_idle && (silence.start == graph_.begin || silence.forked != UINT64_MAX);
  if (!is_called && take_over(silence)) return;
  if (silence.is_blocked) return follow_running(silence);
  if (!is_called && (is_main || !silence.is_idle || !silence.is_instrumented)) return;
  // The main thread has given it work. So that one was awake then, if only between two of its waits.
  if (const auto main = of_main_threads_.find(silence.main_thread); main != of_main_threads_.end() &&
                                                                    main->second.forked == UINT64_MAX &&
                                                                    main->second.start <= silence.end) {
    Silence until_now = main->second;
    until_now.end = main->second.start = silence.end;
    take_over(until_now);
  }
  const Ticks given = std::min(silence.end, graph_.locations[silence.main_thread].end);
  log_.add({before_join({silence.main_thread, given}, silence), silence.location, silence.start, silence.end,
            WaitKind::wake_up});
}

// The thread that wakes another, as in a pool or a pipeline, may go on working.
// A thread that polls or keeps time sleeps for as long as others work.
void ThreadEdges::follow_running(const Silence& woken) {
  if (woken.is_timed && !is_ticking(woken.location)) return;
  const bool is_reported = woken.location == woken.main_thread && !woken.is_timed;
  std::optional<Moment> waker = running_.waker_of(woken.thread(), woken.start, woken.end);
  if (!waker && woken.is_spinning && woken.location != woken.main_thread && !is_main_thread_blocked(woken))
    waker = {woken.main_thread, std::min(woken.end, graph_.locations[woken.main_thread].end)};
  if (waker)
    log_.add({before_join(*waker, woken), woken.location, woken.start, woken.end,
              is_reported ? WaitKind::thread : WaitKind::wake_up});
}

bool ThreadEdges::is_main_thread_blocked(const Silence& throughout) const {
  const auto main = of_main_threads_.find(throughout.main_thread);
  return main != of_main_threads_.end() && main->second.is_blocked && main->second.start <= throughout.start;
}

// A thread that stops sleeping in a loop once others have finished was polling for them.
void ThreadEdges::end_polls(const Silence& series) {
  if (is_ticking(series.location)) return;
  for (const Moment finished : running_.finished_in(series.location, series.start, series.end, series.period))
    log_.add({finished, series.location, series.start, series.end,
              series.location == series.main_thread ? WaitKind::thread : WaitKind::wake_up});
}

// A thread that is in a join by then has woken the other before that.
Moment ThreadEdges::before_join(Moment waker, const Silence& woken) const {
  const auto join = joins_.lower_bound({waker.location, waker.time});
  if (join != joins_.end() && join->first.first == waker.location && join->second > woken.start)
    waker.time = std::min(waker.time, join->second);
  return waker;
}

// A thread inside a function may simply have finished its own work then, so there the two must be close.
bool ThreadEdges::hands_over(const Silence& sleeper, const Silence& woken) const {
  constexpr double kInFunction = 300;
  constexpr double kIdle = 3000;
  constexpr double kProcessExit = 20'000;
  if (sleeper.start <= woken.start || sleeper.end <= woken.end || (!sleeper.is_idle && !woken.is_idle))
    return false;
  const bool is_exit = sleeper.end == UINT64_MAX && sleeper.location == sleeper.main_thread;
  const Ticks delay = events::elapsed(sleeper.start, woken.end);
  return delay <= graph_.microseconds(is_exit         ? kProcessExit
                                      : woken.is_idle ? kIdle
                                                      : kInFunction) &&
         4 * delay <= woken.end - woken.start;
}

// Returns whether it has waited for another. Then it has for all that fell idle meanwhile.
bool ThreadEdges::take_over(const Silence& woken) {
  // One that seems to fall silent a little later must at least be awake by now.
  const auto is_other = [&](const Silence& each) {
    return each.location != woken.location && (each.start < woken.end || running_.is_running(each.location));
  };
  const auto last = std::ranges::find_if(sleepers_, is_other);
  const bool is_barrier = woken.forked != UINT64_MAX;
  if (last == sleepers_.end() || woken.is_timed || (!is_barrier && !hands_over(*last, woken))) return false;
  const bool is_pooled = woken.is_idle && woken.location != woken.main_thread;
  for (auto each = last; each != sleepers_.end() && each->start >= std::min(woken.start, woken.forked);
       ++each) {
    const bool is_needed =
        (each == last && !is_barrier) ||
        (!is_pooled && each->is_idle && (is_barrier || each->end > woken.end) && each->start > graph_.begin);
    if (is_needed && is_other(*each))
      log_.add({before_join({each->location, std::min(each->start, woken.end)}, woken), woken.location,
                woken.start, woken.end, is_pooled ? WaitKind::wake_up : WaitKind::thread});
  }
  return true;
}

}  // namespace gpuprof::flows
