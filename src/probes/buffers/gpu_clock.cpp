#include "probes/buffers/gpu_clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuprof::stamps {
namespace {

constexpr size_t kMaxKnots = 4096;
// Over less time, a microsecond's error in a reading outweighs the drift of two crystals.
constexpr uint64_t kMinSpanForRate = 100'000'000;
// More than this is a timer that was set, and not drift.
constexpr double kMaxDrift = 1e-3;

}  // namespace

uint64_t GpuClock::along(const Knot& from, double rate, uint64_t nanoseconds) {
  return from.ticks +
         std::llround(rate * static_cast<double>(static_cast<int64_t>(nanoseconds - from.nanoseconds)));
}

void GpuClock::add_reading(uint64_t nanoseconds, uint64_t ticks, double ticks_per_nanosecond) {
  if (promised_) knots_.push_back(*std::exchange(promised_, std::nullopt));
  if (is_set() && nanoseconds <= knots_.back().nanoseconds) return;
  knots_.push_back({nanoseconds, is_set() ? std::max(ticks, knots_.back().ticks) : ticks});
  // The start of a very long kernel may yet be asked for, so the first stays.
  if (knots_.size() > kMaxKnots) knots_.erase(knots_.begin() + 1, knots_.begin() + kMaxKnots / 2);

  const uint64_t span = nanoseconds - knots_.front().nanoseconds;
  const double measured = static_cast<double>(knots_.back().ticks - knots_.front().ticks) /
                          static_cast<double>(std::max<uint64_t>(span, 1));
  const bool is_sound = span >= kMinSpanForRate && std::abs(measured / ticks_per_nanosecond - 1) < kMaxDrift;
  rate_ = is_sound ? measured : ticks_per_nanosecond;
}

uint64_t GpuClock::ticks_at(uint64_t nanoseconds) {
  if (nanoseconds >= knots_.back().nanoseconds) {
    const Knot answer{nanoseconds, along(knots_.back(), rate_, nanoseconds)};
    if (nanoseconds > promised_.value_or(knots_.back()).nanoseconds) promised_ = answer;
    return answer.ticks;
  }
  const auto after = std::ranges::upper_bound(knots_, nanoseconds, {}, &Knot::nanoseconds);
  if (after == knots_.begin()) return along(*after, rate_, nanoseconds);
  const Knot& before = *std::prev(after);
  return along(before,
               static_cast<double>(after->ticks - before.ticks) /
                   static_cast<double>(after->nanoseconds - before.nanoseconds),
               nanoseconds);
}

}  // namespace gpuprof::stamps
