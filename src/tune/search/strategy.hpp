// Chooses what to try next, by Bayesian optimisation. It knows nothing of what is being tried.
#pragma once

#include <optional>
#include <random>

#include "tune/search/space.hpp"

namespace gpuprof::tune {

class Strategy {
 public:
  // `space` must outlive it. `first` are tried before it chooses for itself.
  Strategy(const Space& space, std::vector<size_t> first, uint64_t seed);

  // An index of the space's points, or none if all are taken. It may be asked again before it is told.
  std::optional<size_t> next();
  // Lower is better, and there is none for a failure. The point need not have come from next().
  void tell(size_t index, std::optional<double> cost);

 private:
  struct Observation {
    size_t point;
    bool is_told = false;
    std::optional<double> cost{};
    // For every point, how much this one says of it beyond the earlier ones.
    std::vector<float> influence{};
    double uncertainty = 0;
  };

  void take(size_t index);
  std::vector<std::vector<float>> likenesses_to(const Point& point) const;
  std::vector<float> expected_merits() const;

  const Space& space_;
  std::vector<size_t> first_;
  std::vector<Observation> observations_;
  std::vector<bool> is_taken_;
  size_t taken_ = 0;
  std::vector<float> variances_;
};

}  // namespace gpuprof::tune
