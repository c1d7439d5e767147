#pragma once

#include <map>
#include <optional>

#include "counters/catalogue/event.hpp"
#include "counters/catalogue/event_name.hpp"
#include "counters/catalogue/portable_events.hpp"
#include "cuda/metrics.hpp"

namespace gpuprof::counters {

// Empty if `name` is not one of the events that need no chip. Throws UnknownEvent for a wrong qualifier.
std::optional<Event> resolve_unprivileged(const EventName& name);

// The events of one chip, for one way of counting. It needs no GPU, and any thread may call it.
class Catalogue {
 public:
  // Made on first use, and kept. Throws UnknownEvent if CUPTI does not know the chip.
  static const Catalogue& of(const std::string& chip, cuda::Facility facility);

  // The short names that this chip has, and then each base metric once.
  std::vector<std::string> names() const;
  bool has(const std::string& metric) const;
  // Throws UnknownEvent.
  Event resolve(const EventName& name) const;

  const cuda::ChipMetrics& metrics() const { return metrics_; }
  const std::string& chip() const { return chip_; }

 private:
  Catalogue(const std::string& chip, cuda::Facility facility);

  struct Split {
    cuda::BaseMetric base;
    std::string suffix;
  };
  std::optional<Split> split_at_base(const std::string& metric) const;
  std::optional<std::vector<Term>> terms_on_this_chip(const ShortName& short_name) const;
  Event resolve_short_name(const ShortName& short_name, const EventName& name) const;
  Event resolve_metric(const Split& metric, const EventName& name) const;
  [[noreturn]] void refuse(const std::string& metric) const;

  std::string chip_;
  cuda::Facility facility_;
  cuda::ChipMetrics metrics_;
  std::map<std::string, cuda::MetricKind, std::less<>> kinds_;
};

// Resolves any event for a chip, whichever way it is counted.
Event resolve_on_chip(const EventName& name, const std::string& chip);

}  // namespace gpuprof::counters
