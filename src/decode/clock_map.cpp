#include "decode/clock_map.hpp"

#include <algorithm>

namespace gpuprof::decode {

using spool::ClockSample;

ClockMap::ClockMap(std::vector<ClockSample> samples) {
  std::ranges::sort(samples, {}, &ClockSample::ticks);
  std::vector<ClockSample> rising;
  for (const ClockSample& sample : samples) {
    if (rising.empty() ||
        (sample.ticks > rising.back().ticks && sample.nanoseconds >= rising.back().nanoseconds)) {
      rising.push_back(sample);
    }
  }
  if (rising.empty()) rising.emplace_back();
  if (rising.size() == 1) rising.push_back({rising[0].ticks + 1, rising[0].nanoseconds + 1});
  samples_ = std::make_shared<const std::vector<ClockSample>>(std::move(rising));
}

ClockMap::Line ClockMap::line_between(const ClockSample& from, const ClockSample& to) {
  const uint64_t length = to.ticks - from.ticks;
  // Rounded up, so that whole numbers come out whole. That adds under 1 ns in 2^48 ticks.
  const __uint128_t rise = __uint128_t{to.nanoseconds - from.nanoseconds} << Line::kFractionBits;
  return {from.ticks, length, from.nanoseconds, static_cast<uint64_t>((rise + length - 1) / length)};
}

uint64_t ClockMap::off_the_line(uint64_t ticks) {
  const std::vector<ClockSample>& samples = *samples_;
  const auto after = std::ranges::upper_bound(samples, ticks, {}, &ClockSample::ticks);
  // Beyond the samples, the slope over all of them is the best known.
  const Line whole = line_between(samples.front(), samples.back());
  if (after == samples.begin()) {
    return whole.first_nanoseconds -
           std::min(whole.first_nanoseconds, whole.scaled(whole.first_ticks - ticks));
  }
  if (after == samples.end()) {
    line_ = {samples.back().ticks, UINT64_MAX - samples.back().ticks, samples.back().nanoseconds,
             whole.slope};
  } else {
    line_ = line_between(*std::prev(after), *after);
  }
  return line_.at(ticks);
}

}  // namespace gpuprof::decode
