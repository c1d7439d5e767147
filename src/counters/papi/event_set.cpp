#include "counters/papi/event_set.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/message.hpp"
#include "counters/catalogue/machine.hpp"
#include "counters/catalogue/passes.hpp"
#include "counters/manager.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

void configure(Meter& meter, const std::vector<Event>& events, bool allow_replay) {
  const Source source = events.front().source;
  if (std::ranges::count(events, source, &Event::source) != std::ssize(events)) {
    throw DoesNotFit("a GPU cannot count exactly and by sampling at once");
  }
  meter.is_sampled = source == Source::sampling;
  meter.catalogue = &catalogue_of_device(
      meter.device, meter.is_sampled ? cuda::Facility::sampling : cuda::Facility::ranges);
  std::optional<cuda::Configuration> configuration = meter.catalogue->metrics().configure(metrics_of(events));
  if (!configuration) throw DoesNotFit("CUPTI cannot count these events together");
  if (configuration->passes > 1 && (meter.is_sampled || !allow_replay)) {
    throw DoesNotFit("these events need " + std::to_string(configuration->passes) + " passes");
  }
  meter.configuration = std::move(*configuration);
}

double hardware_value(const Event& event, const Meter& meter, const Reading& reading) {
  const std::vector<std::string>& metrics = meter.configuration.metrics;
  double value = 0;
  for (const Term& term : event.terms)
    value += term.weight * reading.metrics.at(std::ranges::find(metrics, term.metric) - metrics.begin());
  if (std::isnan(value) && event.is_additive)
    throw cuda::Error(cuda::Fault::other, "CUPTI gave no value for " + event.terms.front().metric);
  return value;
}

void start_meter(Meter& meter) {
  if (!meter.counts_ranges()) return Manager::instance().start(meter);
  ProbedCounters::instance().begin_exact_counts(meter.device);
  try {
    Manager::instance().start(meter);
  } catch (...) {
    ProbedCounters::instance().end_exact_counts(meter.device);
    throw;
  }
}

}  // namespace

int64_t encode_value(long double value, bool as_double) {
  if (as_double) return std::bit_cast<int64_t>(static_cast<double>(value));
  constexpr double kLimit = 0x1p63;
  if (std::isnan(value)) return 0;
  return value >= kLimit ? INT64_MAX : value <= -kLimit ? INT64_MIN : std::llround(value);
}

EventSet::EventSet(std::vector<Event> events, bool allow_replay) : events_(std::move(events)) {
  std::map<uint32_t, std::vector<Event>> hardware_events;
  for (size_t i = 0; i < events_.size(); ++i) {
    const Event& event = events_[i];
    if (event.source == Source::sensor) {
      sensors_.emplace(i, event);
      continue;
    }
    if (event.source == Source::probes) {
      ProbedMeter& probed = probed_meters_.try_emplace(event.device, ProbedMeter{event.device}).first->second;
      formulas_.emplace(i, probed.formulas.emplace_back(event));
      continue;
    }
    Meter& meter = meters_[event.device];
    meter.device = event.device;
    meter.counts_activity |= event.source == Source::activity;
    if (event.uses_hardware()) hardware_events[event.device].push_back(event);
  }
  for (const auto& [device, some] : hardware_events) {
    if (probed_meters_.contains(device)) throw DoesNotFit("the hardware would count the probes too");
    configure(meters_.at(device), some, allow_replay);
  }
  if (!meters_.empty()) Manager::instance().prepare();
}

EventSet::~EventSet() {
  try {
    stop();
  } catch (const std::exception& error) {
    tell_user(std::string("cannot stop counting: ") + error.what());
    // The owner still points at the meters, so they must outlive this set.
    new std::map<uint32_t, Meter>(std::move(meters_));
  }
}

void EventSet::start() {
  try {
    for (auto& [device, meter] : meters_) {
      start_meter(meter);
      running_.push_back(&meter);
    }
    for (auto& [device, meter] : probed_meters_) {
      ProbedCounters::instance().start(meter);
      running_probed_.push_back(&meter);
    }
    for (auto& [index, sensor] : sensors_) sensor.reset();
  } catch (...) {
    stop();
    throw;
  }
}

void EventSet::read(std::span<int64_t> values) {
  std::map<uint32_t, Reading> readings;
  for (Meter* meter : running_) readings[meter->device] = Manager::instance().read(*meter);
  std::map<uint32_t, Tally> tallies;
  for (ProbedMeter* meter : running_probed_) tallies[meter->device] = ProbedCounters::instance().read(*meter);
  for (size_t i = 0; i < events_.size(); ++i) {
    const Event& event = events_[i];
    if (event.source == Source::probes) {
      values[i] =
          encode_value(formulas_.at(i).value(tallies.at(event.device)).value_or(NAN), event.as_double);
      continue;
    }
    if (event.uses_hardware()) {
      values[i] = encode_value(hardware_value(event, meters_.at(event.device), readings.at(event.device)),
                               event.as_double);
      continue;
    }
    const uint64_t count = event.source == Source::sensor
                               ? sensors_.at(i).read()
                               : readings.at(event.device).activity.at(static_cast<size_t>(event.quantity));
    values[i] =
        event.as_double ? encode_value(static_cast<double>(count), true) : static_cast<int64_t>(count);
  }
}

void EventSet::reset() {
  for (Meter* meter : running_) Manager::instance().reset(*meter);
  for (ProbedMeter* meter : running_probed_) ProbedCounters::instance().reset(*meter);
  for (auto& [index, sensor] : sensors_) sensor.reset();
}

void EventSet::stop() {
  for (; !running_probed_.empty(); running_probed_.pop_back())
    ProbedCounters::instance().stop(*running_probed_.back());
  for (; !running_.empty(); running_.pop_back()) {
    Manager::instance().stop(*running_.back());
    if (running_.back()->counts_ranges())
      ProbedCounters::instance().end_exact_counts(running_.back()->device);
  }
}

}  // namespace gpuprof::counters
