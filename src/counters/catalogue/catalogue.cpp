#include "counters/catalogue/catalogue.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "common/text.hpp"
#include "counters/catalogue/probed_events.hpp"

namespace gpuprof::counters {
namespace {

using cuda::Facility;
using cuda::MetricKind;

std::string first_word(std::string_view suffix) {
  return suffix.empty() ? "" : std::string(split(suffix.substr(1), '.').front());
}

// Values are rounded to integers, which a share between 0 and 1 would not survive.
std::string default_stat(const cuda::BaseMetric& metric) {
  if (metric.kind == MetricKind::counter) return "sum";
  if (metric.kind == MetricKind::throughput) return "avg";
  return contains(metric.name, "hit_rate") || metric.name.ends_with("_uniform") ? "pct" : "ratio";
}

void refuse_stat_but_sum(const EventName& name, bool is_additive) {
  if (name.stat && (name.stat != "sum" || !is_additive))
    throw UnknownEvent(name.metric + " has no :stat=" + *name.stat);
}

Event with_qualifiers(Event event, const EventName& name) {
  event.device = name.device.value_or(0);
  event.as_double = name.as_double;
  return event;
}

}  // namespace

std::optional<Event> resolve_unprivileged(const EventName& name) {
  const auto found = std::ranges::find(unprivileged_events(), name.metric, &UnprivilegedEvent::name);
  if (found == unprivileged_events().end()) return {};
  const bool is_additive = found->quantity != Quantity::power && found->quantity != Quantity::temperature;
  refuse_stat_but_sum(name, is_additive);
  if (name.sampled) throw UnknownEvent(name.metric + " has no :mode=sampled");
  return with_qualifiers({.source = found->quantity >= Quantity::energy ? Source::sensor : Source::activity,
                          .quantity = found->quantity,
                          .description = std::string(found->description),
                          .unit = std::string(found->unit),
                          .is_additive = is_additive},
                         name);
}

Event resolve_on_chip(const EventName& name, const std::string& chip) {
  if (name.probed) return resolve_probed(name);
  if (std::optional<Event> event = resolve_unprivileged(name)) return *event;
  return Catalogue::of(chip, name.sampled ? Facility::sampling : Facility::ranges).resolve(name);
}

const Catalogue& Catalogue::of(const std::string& chip, Facility facility) {
  // Never destroyed, as a program may count in its own exit handlers.
  static auto* mutex = new std::mutex;
  static auto* catalogues = new std::map<std::pair<std::string, Facility>, std::unique_ptr<Catalogue>>;
  const std::lock_guard lock(*mutex);
  std::unique_ptr<Catalogue>& catalogue = (*catalogues)[{lower_case(chip), facility}];
  if (catalogue != nullptr) return *catalogue;
  const std::vector<std::string> chips = cuda::known_chips();
  const auto known = std::ranges::find(chips, lower_case(chip), lower_case);
  if (known == chips.end())
    throw UnknownEvent("CUPTI knows no chip " + chip + ", only " + joined(chips, ", "));
  catalogue.reset(new Catalogue(*known, facility));
  return *catalogue;
}

Catalogue::Catalogue(const std::string& chip, Facility facility)
    : chip_(chip), facility_(facility), metrics_(chip, facility) {
  for (const cuda::BaseMetric& metric : metrics_.base_metrics()) kinds_.emplace(metric.name, metric.kind);
}

std::vector<std::string> Catalogue::names() const {
  std::vector<std::string> names;
  for (const ShortName& short_name : short_names()) {
    if (terms_on_this_chip(short_name)) names.emplace_back(short_name.name);
  }
  for (const auto& [name, kind] : kinds_) names.push_back(name);
  return names;
}

bool Catalogue::has(const std::string& metric) const {
  const auto short_name = std::ranges::find(short_names(), metric, &ShortName::name);
  return short_name != short_names().end() ? terms_on_this_chip(*short_name).has_value()
                                           : split_at_base(metric).has_value();
}

// Some base names have dots of their own.
std::optional<Catalogue::Split> Catalogue::split_at_base(const std::string& metric) const {
  for (size_t end = metric.size(); end != std::string::npos && end > 0; end = metric.rfind('.', end - 1)) {
    const auto found = kinds_.find(std::string_view(metric).substr(0, end));
    if (found != kinds_.end()) return Split{{found->first, found->second}, metric.substr(end)};
  }
  return {};
}

std::optional<std::vector<Term>> Catalogue::terms_on_this_chip(const ShortName& short_name) const {
  for (const std::string_view formula : split(short_name.formulas, '|')) {
    std::vector<Term> terms = terms_of(formula);
    if (std::ranges::all_of(terms, [&](const Term& term) { return split_at_base(term.metric).has_value(); }))
      return terms;
  }
  return {};
}

Event Catalogue::resolve(const EventName& name) const {
  Event event;
  if (const auto found = std::ranges::find(short_names(), name.metric, &ShortName::name);
      found != short_names().end()) {
    event = resolve_short_name(*found, name);
  } else if (const std::optional<Split> metric = split_at_base(name.metric)) {
    event = resolve_metric(*metric, name);
  } else {
    refuse(name.metric);
  }
  event.source = facility_ == Facility::ranges ? Source::ranges : Source::sampling;
  return with_qualifiers(std::move(event), name);
}

Event Catalogue::resolve_short_name(const ShortName& short_name, const EventName& name) const {
  std::optional<std::vector<Term>> terms = terms_on_this_chip(short_name);
  if (!terms)
    throw UnknownEvent(name.metric +
                       (facility_ == Facility::sampling ? " cannot be sampled on " : " is absent on ") +
                       chip_);
  const bool is_additive = terms->front().metric.ends_with(".sum");
  refuse_stat_but_sum(name, is_additive);
  return {.terms = std::move(*terms),
          .description = std::string(short_name.description),
          .unit = std::string(short_name.unit),
          .is_additive = is_additive};
}

Event Catalogue::resolve_metric(const Split& metric, const EventName& name) const {
  const std::vector<std::string> suffixes = metrics_.suffixes_of(metric.base);
  std::vector<std::string> stats = {default_stat(metric.base)};
  for (const std::string& suffix : suffixes) {
    if (std::ranges::count(stats, first_word(suffix)) == 0) stats.push_back(first_word(suffix));
  }
  // PAPI's spelling takes the statistic out of the name, and leaves the rest of the suffix.
  std::string suffix = metric.suffix;
  if (std::ranges::count(stats, first_word(suffix)) == 0) {
    suffix = "." + name.stat.value_or(stats.front()) + suffix;
  } else if (name.stat) {
    throw UnknownEvent(name.metric + " has its statistic in its name, and so takes no :stat");
  }
  if (metric.base.kind == MetricKind::throughput && !contains(suffix.substr(1), "."))
    suffix += ".pct_of_peak_sustained_elapsed";
  if (std::ranges::count(suffixes, suffix) == 0) {
    const std::vector<std::string_view> choices(suffixes.begin(), suffixes.end());
    throw UnknownEvent(metric.base.name + " has no " + suffix + "; did you mean " +
                       std::string(nearest(suffix, choices)) + "?");
  }
  const std::string full_name = metric.base.name + suffix;
  return {.terms = {{1, full_name}},
          .description = metrics_.text_of(metric.base.name).description,
          .unit = metrics_.text_of(full_name).unit,
          .is_additive = suffix == ".sum" || suffix == ".avg",
          .stats = std::move(stats)};
}

void Catalogue::refuse(const std::string& metric) const {
  const std::vector<std::string> known = names();
  std::vector<std::string_view> choices(known.begin(), known.end());
  for (const UnprivilegedEvent& event : unprivileged_events()) choices.push_back(event.name);
  throw UnknownEvent(chip_ + (facility_ == Facility::sampling ? " samples no " : " has no ") + metric +
                     "; did you mean " + std::string(nearest(split(metric, '.').front(), choices)) + "?");
}

}  // namespace gpuprof::counters
