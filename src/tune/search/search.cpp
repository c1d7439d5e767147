#include "tune/search/search.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "tune/search/strategy.hpp"

namespace gpuprof::tune {
namespace {

constexpr double kProgress = 0.99;

}  // namespace

void search(const Space& space, const std::vector<size_t>& first, Runner& runner, Journal& journal,
            Budget budget, const std::function<void(const Trial&, bool)>& on_trial) {
  Strategy strategy(space, first, 0);
  double best = INFINITY;
  size_t fruitless = 0;
  const auto learn = [&](size_t index, const Trial& trial) {
    const double cost = trial.cost().value_or(INFINITY);
    strategy.tell(index, trial.cost());
    budget.seconds -= trial.spent_seconds;
    fruitless = cost < kProgress * best ? 0 : fruitless + 1;
    return std::exchange(best, std::min(best, cost)) > cost;
  };
  if (!journal.trials().empty()) {
    std::map<Configuration, size_t> indexes;
    for (size_t i = 0; i < space.points.size(); ++i) indexes[space.at(i)] = i;
    for (const Trial& trial : journal.trials()) {
      if (const auto known = indexes.find(trial.configuration); known != indexes.end())
        learn(known->second, trial);
    }
  }
  for (auto mark = std::chrono::steady_clock::now(); budget.seconds > 0 && fruitless < budget.patience;) {
    std::vector<size_t> indexes;
    std::vector<Configuration> batch;
    for (std::optional<size_t> next; batch.size() < runner.batch_size() && (next = strategy.next());)
      batch.push_back(space.at(indexes.emplace_back(*next)));
    if (batch.empty()) return;
    runner.prepare(batch);
    for (size_t i = 0; i < batch.size() && (i == 0 || budget.seconds > 0); ++i) {
      journal.begin(batch[i]);
      Trial trial = runner.run(batch[i], journal);
      const auto now = std::chrono::steady_clock::now();
      trial.spent_seconds = std::chrono::duration<double>(now - std::exchange(mark, now)).count();
      journal.end(trial);
      on_trial(trial, learn(indexes[i], trial));
    }
  }
}

std::vector<Trial> best_trials(const Journal& journal, size_t most) {
  std::vector<Trial> sorted;
  std::ranges::copy_if(journal.trials(), std::back_inserter(sorted),
                       [](const Trial& trial) { return trial.cost().has_value(); });
  std::ranges::stable_sort(sorted, {}, &Trial::cost);
  std::vector<Trial> best;
  for (const Trial& trial : sorted) {
    if (best.size() < most && std::ranges::count(best, trial.binary, &Trial::binary) == 0)
      best.push_back(trial);
  }
  return best;
}

}  // namespace gpuprof::tune
