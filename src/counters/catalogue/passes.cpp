#include "counters/catalogue/passes.hpp"

#include <algorithm>
#include <set>

namespace gpuprof::counters {
namespace {

// About five seconds of CUPTI's time.
constexpr size_t kSearchBudget = 3000;

// Depth first, so that its first answer is the first fit, and each later one has fewer sets.
class Packer {
 public:
  Packer(size_t count, const std::function<bool(const std::vector<size_t>&)>& fits, size_t budget)
      : count_(count), fits_(fits), budget_(budget) {}

  Packing solve() {
    place(0);
    return best_;
  }

 private:
  void place(size_t item) {
    const bool has_answer = !best_.sets.empty();
    if (has_answer && sets_.size() >= best_.sets.size()) return;
    if (item == count_) {
      best_.sets = sets_;
      return;
    }
    // Remembered answers cost no question, so steps are limited too.
    if (has_answer && (known_.size() >= budget_ || ++steps_ >= 1000 * budget_)) {
      best_.is_fewest = false;
      return;
    }
    for (size_t set = 0, sets = sets_.size(); set < sets && best_.is_fewest; ++set) {
      sets_[set].push_back(item);
      if (fits(sets_[set])) place(item + 1);
      sets_[set].pop_back();
    }
    sets_.push_back({item});
    place(item + 1);
    sets_.pop_back();
  }

  bool fits(const std::vector<size_t>& set) {
    const auto [entry, is_new] = known_.try_emplace(set);
    if (is_new) entry->second = fits_(set);
    return entry->second;
  }

  size_t count_;
  const std::function<bool(const std::vector<size_t>&)>& fits_;
  size_t budget_;
  size_t steps_ = 0;
  std::vector<std::vector<size_t>> sets_;
  std::map<std::vector<size_t>, bool> known_;
  Packing best_;
};

}  // namespace

std::vector<std::string> metrics_of(std::span<const Event> events) {
  std::set<std::string> metrics;
  for (const Event& event : events) {
    for (const Term& term : event.terms) metrics.insert(term.metric);
  }
  return {metrics.begin(), metrics.end()};
}

std::optional<size_t> passes_for(std::span<const Event> events, const std::string& chip) {
  std::map<uint32_t, std::vector<Event>> by_device;
  for (const Event& event : events) {
    if (event.uses_hardware()) by_device[event.device].push_back(event);
  }
  size_t passes = 0;
  for (const auto& [device, group] : by_device) {
    const Source source = group.front().source;
    if (std::ranges::count(group, source, &Event::source) != std::ssize(group)) return {};
    const Catalogue& catalogue =
        Catalogue::of(chip, source == Source::ranges ? cuda::Facility::ranges : cuda::Facility::sampling);
    const std::optional<cuda::Configuration> configuration = catalogue.metrics().configure(metrics_of(group));
    if (!configuration) return {};
    passes = std::max(passes, configuration->passes);
  }
  return passes;
}

Packing pack(size_t count, const std::function<bool(const std::vector<size_t>&)>& fits, size_t budget) {
  return Packer(count, fits, budget).solve();
}

Split split_into_sets(std::span<const Event> events, const std::string& chip) {
  if (events.size() > kMaxRequestedEvents)
    throw std::length_error("a request list may have " + std::to_string(kMaxRequestedEvents) +
                            " events at most");
  const auto in_one_pass = [&](std::span<const Event> some) {
    return passes_for(some, chip).value_or(SIZE_MAX) <= 1;
  };
  Split split;
  std::vector<size_t> packable;
  for (size_t i = 0; i < events.size(); ++i)
    (in_one_pass(events.subspan(i, 1)) ? packable : split.need_replay).push_back(i);
  const auto fits = [&](const std::vector<size_t>& set) {
    std::vector<Event> some(set.size());
    std::ranges::transform(set, some.begin(), [&](size_t item) { return events[packable[item]]; });
    return in_one_pass(some);
  };
  split.packing = pack(packable.size(), fits, kSearchBudget);
  for (std::vector<size_t>& set : split.packing.sets) {
    for (size_t& item : set) item = packable[item];
  }
  return split;
}

}  // namespace gpuprof::counters
