#include "analysis/flows/running_threads.hpp"

namespace gpuprof::flows {
namespace {

constexpr size_t kMaxLookedAt = 64;
// In microseconds. A thread that has run for less than the first may have been woken along with the other.
// Blocked threads are looked at once in the second.
constexpr double kLeastRun = 1000;
constexpr double kBetweenLooks = 10'000;

}  // namespace

void RunningThreads::stop(uint32_t location, Ticks time) {
  if (running_.erase({states_[location].since, location}) == 0) return;
  if (State& state = states_[location]; time >= state.since + graph_.microseconds(kBetweenLooks))
    state.ran = time - state.since, state.ran_until = time;
  if (stopped_.size() == kMaxLookedAt) stopped_.pop_back();
  stopped_.push_front({location, time});
}

void RunningThreads::go(Thread thread, Ticks time) {
  if (is_running(thread.location)) return;
  State& state = states_[thread.location];
  state.since = time, state.main_thread = thread.main_thread;
  running_.emplace(time, thread.location);
}

bool RunningThreads::is_running(uint32_t location) const {
  const auto state = states_.find(location);
  return state != states_.end() && running_.contains({state->second.since, location});
}

void RunningThreads::clear() {
  states_.clear();
  running_.clear();
  stopped_.clear();
}

std::optional<Moment> RunningThreads::waker_of(Thread thread, Ticks start, Ticks end) const {
  // A thread that is seldom held up would only be tied to the pace of one that it does not need.
  const auto own = states_.find(thread.location);
  const Ticks ran = own != states_.end() ? elapsed(own->second.since, start) : 0;
  if (4 * (end - start) < ran && end - start < graph_.microseconds(kBetweenLooks)) return {};

  std::optional<Moment> of_other_process;
  auto next = running_.lower_bound({elapsed(graph_.microseconds(kLeastRun), end), UINT32_MAX});
  for (size_t seen = 0; next != running_.end() && seen < kMaxLookedAt; ++next, ++seen) {
    const uint32_t location = next->second;
    if (location == thread.location) continue;
    if (states_.at(location).main_thread == thread.main_thread) return Moment{location, end};
    if (!of_other_process) of_other_process = {location, end};
  }
  if (of_other_process) return of_other_process;

  // The short run in which it was woken may have had no sample.
  const Ticks delay = (end - start) / 4;
  for (const auto& [location, time] : stopped_) {
    if (location != thread.location && time + delay >= end) return Moment{location, time};
  }
  if (running_.empty()) return {};
  return Moment{running_.rbegin()->second, end};
}

std::vector<Moment> RunningThreads::finished_in(uint32_t poller, Ticks start, Ticks end, Ticks period) const {
  std::vector<Moment> finished;
  Ticks last = 0;
  for (const auto& [location, state] : states_) {
    if (location == poller || state.ran < period || state.ran_until <= start ||
        (is_running(location) && state.since + period < end))
      continue;
    finished.push_back({location, state.ran_until});
    last = std::max(last, state.ran_until);
  }
  return last + period + 2 * graph_.microseconds(kBetweenLooks) >= end ? finished : std::vector<Moment>();
}

}  // namespace gpuprof::flows
