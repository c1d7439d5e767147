#include "decode/clock_corrections.hpp"

#include <cmath>

namespace gpuprof::decode {
namespace {

// Two processes that read one clock differ by no more than the noise of their samples.
constexpr int64_t kSameClockNanoseconds = 1000;

events::ClockCorrection correction_at(const spool::ClockOffset& measured, ClockMap& clock) {
  const uint64_t own = clock.nanoseconds(measured.ticks);
  const auto to_speaker = static_cast<int64_t>(measured.nanoseconds - own);
  return {own, measured.offset + (std::abs(to_speaker) < kSameClockNanoseconds ? 0 : to_speaker),
          measured.error};
}

}  // namespace

events::ClockCorrections clock_corrections(std::span<const spool::ClockOffset> offsets, ClockMap clock) {
  if (offsets.empty()) return {};
  const events::ClockCorrection first = correction_at(offsets.front(), clock);
  const events::ClockCorrection last = correction_at(offsets.back(), clock);
  // A slope of -1 would stop time, and can only be the error of two measurements close together.
  const auto span = static_cast<int64_t>(last.time - first.time);
  if (span > 2 * std::abs(last.offset - first.offset)) return {first, last};
  return {first, {first.time + 1, first.offset, first.error}};
}

void correct_times(const events::ClockCorrections& corrections, events::ProcessLayout& layout) {
  if (corrections.empty()) return;
  const events::ClockCorrection& first = corrections.front();
  const events::ClockCorrection& last = corrections.back();
  const double slope =
      static_cast<double>(last.offset - first.offset) / static_cast<double>(last.time - first.time);
  const auto corrected = [&](uint64_t time) {
    return time + first.offset +
           std::llround(slope * static_cast<double>(static_cast<int64_t>(time - first.time)));
  };
  for (events::LocationLayout& location : layout.locations) {
    if (location.times.empty()) continue;
    const events::TimeSpan span{corrected(location.times.first), corrected(location.times.last)};
    // Readers round in their own ways, some with whole times in a double.
    const uint64_t slack =
        first.offset == 0 && last.offset == 0 ? 0 : 1 + (std::max(span.last, location.times.last) >> 51U);
    location.times = {span.first - std::min(slack, span.first), span.last + slack};
  }
  layout.realtime_offset -= first.offset;
}

}  // namespace gpuprof::decode
