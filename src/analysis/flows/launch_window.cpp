#include "analysis/flows/launch_window.hpp"

namespace gpuprof::flows {

uint64_t LaunchWindow::unwrapped(uint64_t correlation) {
  // The first is raised, so that an id from before a wrap does not fall below zero.
  if (!latest_) latest_ = (uint64_t{1} << 32U) + static_cast<uint32_t>(correlation);
  const uint64_t nearest = *latest_ + static_cast<int32_t>(correlation - *latest_);
  latest_ = std::max(*latest_, nearest);
  return nearest;
}

uint64_t LaunchWindow::add(Launch launch, events::Attributes attributes) {
  if (const auto correlation = attributes.find(events::kCorrelation)) {
    launch.correlation = unwrapped(*correlation);
    if (launches_.size() == kCapacity) launches_.pop_front();
    insert_by_correlation(launches_, launch);
  } else if (const auto callsite = attributes.find(events::kCallsite)) {
    if (anonymous_count_ >= kCapacity) take_anonymous(*callsite);
    anonymous_[*callsite].push_back(launch);
    ++anonymous_count_;
  }
  return launch.correlation;
}

std::pair<uint64_t, std::optional<Launch>> LaunchWindow::launch_of_work(events::Attributes attributes) {
  if (const auto given = attributes.find(events::kCorrelation)) {
    const uint64_t correlation = unwrapped(*given);
    const Launch* const launch = find(correlation);
    return {correlation, launch != nullptr ? std::optional(*launch) : std::nullopt};
  }
  const auto callsite = attributes.find(events::kCallsite);
  return {0, callsite ? take_anonymous(*callsite) : std::nullopt};
}

// Most work follows its launch closely, so the search widens from the end.
Launch* LaunchWindow::find(uint64_t correlation) {
  size_t reach = 1;
  while (reach < launches_.size() && launches_[launches_.size() - reach].correlation > correlation)
    reach *= 4;
  const auto first = launches_.end() - static_cast<ptrdiff_t>(std::min(reach, launches_.size()));
  const auto found = std::ranges::lower_bound(first, launches_.end(), correlation, {}, &Launch::correlation);
  return found != launches_.end() && found->correlation == correlation ? &*found : nullptr;
}

std::optional<Launch> LaunchWindow::take_anonymous(uint64_t callsite) {
  const auto found = anonymous_.find(callsite);
  if (found == anonymous_.end() || found->second.empty()) return {};
  const Launch launch = found->second.front();
  found->second.pop_front();
  --anonymous_count_;
  return launch;
}

}  // namespace gpuprof::flows
