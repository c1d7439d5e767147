#include <algorithm>
#include <cmath>

#include "counters/catalogue/machine.hpp"
#include "counters/tracks/tracks.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

// Drains come four times a second, but one can take half a second.
uint32_t capacity_for(std::chrono::nanoseconds period) {
  return static_cast<uint32_t>(std::clamp<int64_t>(std::chrono::seconds(1) / period, 64, 8192));
}

uint64_t host_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

template <class Step>
void CounterTracks::guarded(Step step) {
  try {
    return step();
  } catch (const cuda::Error& error) {
    sink_.explain("the counters are not sampled: " + error.with_remedy());
  } catch (const std::exception& error) {
    sink_.explain(std::string("the counters are not sampled: ") + error.what());
  }
  sampler_.reset();
  turn_.reset();
}

CounterTracks::CounterTracks(uint32_t device, const RequestedMetrics& requested, WatchSink& sink)
    : device_(device),
      period_(requested.period),
      sink_(sink),
      first_time_(host_now()),
      first_ticks_(sink.ticks()) {
  guarded([&] {
    catalogue_ = &catalogue_of_device(device, cuda::Facility::sampling);
    Plan plan = plan_tracks(requested.sampled_events, *catalogue_);
    for (const std::string& refusal : plan.refusals) sink.explain(refusal);
    if (plan.turns.empty()) return;
    turn_ = std::move(plan.turns.front());
    // A count is given as a rate, which does not depend on the period.
    for (const auto& [name, event] : turn_->columns)
      ids_.push_back(sink.id_of(
          {0, name, event.description, event.unit + (event.is_additive ? "/s" : ""), false, plan.gathering}));
  });
}

void CounterTracks::resume() {
  const std::lock_guard lock(mutex_);
  if (turn_ && sampler_ == nullptr)
    guarded([&] {
      sampler_ =
          std::make_unique<cuda::PmSampler>(device_, turn_->configuration, period_, capacity_for(period_));
    });
}

void CounterTracks::drain() {
  const std::lock_guard lock(mutex_);
  guarded([&] { drain_locked(); });
}

void CounterTracks::suspend() {
  const std::lock_guard lock(mutex_);
  guarded([&] { drain_locked(); });
  sampler_.reset();
  last_values_.clear();
}

void CounterTracks::drain_locked() {
  if (sampler_ == nullptr) return;
  const double ticks_per_second =
      1e9 * static_cast<double>(sink_.ticks() - first_ticks_) / static_cast<double>(host_now() - first_time_);
  const bool is_recording = sink_.is_recording();
  const bool is_whole = sampler_->drain([&](const cuda::Image& counts, size_t index) {
    const cuda::PmSampler::Span span = sampler_->span_of(index);
    if (!is_recording || span.end <= span.start) return;
    if (span.end < first_ticks_ || span.start > sink_.ticks() + std::llround(ticks_per_second))
      throw std::runtime_error("this CUPTI does not give their times on the trace's clock");
    const std::vector<double> metrics =
        catalogue_->metrics().evaluate(counts, index, turn_->configuration.metrics);
    const double per_second = ticks_per_second / static_cast<double>(span.end - span.start);
    std::vector<double> values;
    for (const Column& column : turn_->columns) {
      const double value =
          column.value(turn_->configuration, metrics) * (column.event.is_additive ? per_second : 1);
      values.push_back(std::isfinite(value) ? value : 0);
    }
    // An idle GPU then takes no room.
    if (values == last_values_) return;
    last_values_ = values;
    sink_.add(events::TrackSample{std::max(span.start, first_ticks_), device_, {ids_, std::move(values)}});
  });
  if (!is_whole) sink_.note("times that samples of the counters were lost; a longer period avoids that", 1);
  if (!is_recording) last_values_.clear();
}

}  // namespace gpuprof::counters
