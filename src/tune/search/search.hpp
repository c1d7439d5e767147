// Lets a strategy and a runner take turns within a budget.
#pragma once

#include <span>

#include "tune/search/journal.hpp"

namespace gpuprof::tune {

// Tries configurations, and knows nothing of how they were chosen.
class Runner {
 public:
  virtual ~Runner() = default;
  // How many it would like to get at once.
  virtual size_t batch_size() const { return 1; }
  // Makes what run() needs.
  virtual void prepare(std::span<const Configuration> /*batch*/) {}
  // `journal` has the earlier trials, of which one may have had the same binary.
  virtual Trial run(const Configuration& configuration, const Journal& journal) = 0;
};

struct Budget {
  // Those of the journal's trials included.
  double seconds;
  // It ends after so many tries without a gain of 1%.
  size_t patience;
};

// `first` are indexes of the space's points. `on_trial` gets each, and whether it is the best so far.
void search(const Space& space, const std::vector<size_t>& first, Runner& runner, Journal& journal,
            Budget budget, const std::function<void(const Trial&, bool)>& on_trial);

// The correct ones, the cheapest first, and one for each binary.
std::vector<Trial> best_trials(const Journal& journal, size_t most);

}  // namespace gpuprof::tune
