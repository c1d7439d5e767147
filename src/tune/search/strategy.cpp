// A Gaussian process over the points. Its Cholesky factor grows by a row for each try, so a step costs the
// number of points times that of the tries.

#include "tune/search/strategy.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

constexpr size_t kRandomTries = 10;
// What a parameter takes from the likeness of two points: by any change, by its whole range, and if only one
// of its values is a power of two.
constexpr double kChange = 0.05;
constexpr double kRange = 1;
constexpr double kRoundness = 0.1;
constexpr double kNoise = 0.03;
// The standard deviations that are added to a point's expected merit.
constexpr double kCuriosity = 3;
// Later tries do not teach it, so that it needs 200 MB at most.
constexpr size_t kMaxInfluences = 50'000'000;

}  // namespace

Strategy::Strategy(const Space& space, std::vector<size_t> first, uint64_t seed)
    : space_(space),
      first_(std::move(first)),
      is_taken_(space.points.size()),
      variances_(space.points.size(), 1) {
  std::mt19937_64 random(seed);
  while (first_.size() < kRandomTries && !space.points.empty())
    first_.push_back(random() % space.points.size());
}

// For each parameter and each of its values.
std::vector<std::vector<float>> Strategy::likenesses_to(const Point& point) const {
  const auto is_round = [](const std::string& value) {
    return std::has_single_bit(parse_unsigned(value).value_or(1));
  };
  std::vector<std::vector<float>> likenesses;
  for (const auto& [name, values] : space_.parameters) {
    const size_t own = point[likenesses.size()];
    std::vector<float>& of_values = likenesses.emplace_back(values.size(), 1);
    for (size_t i = 0; i < values.size(); ++i) {
      if (i == own) continue;
      const double apart =
          static_cast<double>(std::max(i, own) - std::min(i, own)) / static_cast<double>(values.size() - 1);
      of_values[i] = static_cast<float>(std::exp(
          -kChange - kRange * apart - (is_round(values[i]) != is_round(values[own]) ? kRoundness : 0)));
    }
  }
  return likenesses;
}

void Strategy::take(size_t index) {
  is_taken_[index] = true;
  const size_t size = space_.points.size();
  if (++taken_ * size > kMaxInfluences) return;
  Observation added{index};
  added.uncertainty = std::sqrt(std::max<double>(variances_[index], 0) + kNoise);
  const auto likenesses = likenesses_to(space_.points[index]);
  for (const Point& point : space_.points) {
    float& likeness = added.influence.emplace_back(1);
    for (size_t i = 0; i < point.size(); ++i) likeness *= likenesses[i][point[i]];
  }
  for (const Observation& earlier : observations_) {
    const float weight = earlier.influence[index];
    for (size_t i = 0; i < size; ++i) added.influence[i] -= weight * earlier.influence[i];
  }
  for (size_t i = 0; i < size; ++i) {
    added.influence[i] /= static_cast<float>(added.uncertainty);
    variances_[i] -= added.influence[i] * added.influence[i];
  }
  observations_.push_back(std::move(added));
}

// A merit is a speed squared, so that slow points do not drown the differences among the fast ones. They are
// scaled to a mean of 0 and a deviation of 1. A point that is still being tried is taken to be as expected.
std::vector<float> Strategy::expected_merits() const {
  std::vector<double> merits;
  for (const Observation& each : observations_) {
    if (each.is_told) merits.push_back(each.cost.value_or(0) > 0 ? 1 / (*each.cost * *each.cost) : 0);
  }
  const auto count = static_cast<double>(std::max<size_t>(merits.size(), 1));
  const double mean = std::accumulate(merits.begin(), merits.end(), 0.0) / count;
  double squares = 0;
  for (const double merit : merits) squares += (merit - mean) * (merit - mean);
  std::vector<float> expected(space_.points.size());
  auto merit = merits.begin();
  for (const Observation& each : observations_) {
    if (!each.is_told || squares == 0) continue;
    const auto surprise = static_cast<float>(
        ((*merit++ - mean) / std::sqrt(squares / count) - expected[each.point]) / each.uncertainty);
    for (size_t i = 0; i < expected.size(); ++i) expected[i] += surprise * each.influence[i];
  }
  return expected;
}

std::optional<size_t> Strategy::next() {
  if (taken_ == space_.points.size()) return {};
  std::erase_if(first_, [&](size_t index) { return is_taken_[index]; });
  size_t best = first_.empty() ? 0 : first_.front();
  if (first_.empty()) {
    std::vector<float> hopes = expected_merits();
    for (size_t i = 0; i < hopes.size(); ++i)
      hopes[i] = is_taken_[i]
                     ? -INFINITY
                     : hopes[i] + static_cast<float>(kCuriosity) * std::sqrt(std::max(variances_[i], 0.0F));
    best = std::ranges::max_element(hopes) - hopes.begin();
  }
  take(best);
  return best;
}

void Strategy::tell(size_t index, std::optional<double> cost) {
  if (!is_taken_[index]) take(index);
  const auto observation = std::ranges::find(observations_, index, &Observation::point);
  if (observation == observations_.end()) return;
  observation->is_told = true;
  observation->cost = cost;
}

}  // namespace gpuprof::tune
