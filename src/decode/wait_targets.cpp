#include "decode/wait_targets.hpp"

#include <algorithm>
#include <utility>

namespace gpuprof::decode {
namespace {

constexpr size_t kLaunchesKeptForWaits = 1024;

std::array<uint64_t, 2> scopes_of(const events::GpuWork& work) {
  return {spool::Record::stream_scope(work.stream), spool::Record::context_scope(work.context)};
}

}  // namespace

void WaitTargets::add_work(const events::GpuWork& work) {
  if (!work.has_launch()) return;
  if (!scopes_.contains(scopes_of(work).front())) unlocated_.emplace(scopes_of(work).front(), work);
  for (const uint64_t key : scopes_of(work)) {
    Scope& scope = scopes_[key];
    ++scope.work_ahead;
    std::deque<uint32_t>& known = scope.correlations;
    const auto after = known.empty() || !events::is_earlier_call(work.correlation, known.back())
                           ? known.end()
                           : std::ranges::upper_bound(known, work.correlation, events::is_earlier_call);
    if (after == known.begin() || *std::prev(after) != work.correlation)
      known.insert(after, work.correlation);
  }
}

void WaitTargets::pass_work(const events::GpuWork& work) {
  if (!work.has_launch()) return;
  for (const uint64_t key : scopes_of(work)) {
    Scope& scope = scopes_[key];
    if (scope.correlations.size() > --scope.work_ahead + kLaunchesKeptForWaits)
      scope.correlations.pop_front();
  }
}

void WaitTargets::locate_streams(StreamLocations& locations) {
  for (const auto& [key, work] : std::exchange(unlocated_, {}))
    scopes_[key].stream = locations.lane_of(work, 0).id;
}

std::optional<WaitTarget> WaitTargets::find(uint64_t scope, uint32_t before) const {
  const auto found = scopes_.find(scope);
  if (found == scopes_.end()) return {};
  const auto after = std::ranges::lower_bound(found->second.correlations, before, events::is_earlier_call);
  if (after == found->second.correlations.begin()) return {};
  return WaitTarget{*std::prev(after), found->second.stream};
}

std::optional<events::LocationId> WaitTargets::location_of(uint64_t scope) const {
  const auto found = scopes_.find(scope);
  return found != scopes_.end() ? found->second.stream : std::nullopt;
}

}  // namespace gpuprof::decode
