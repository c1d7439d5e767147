#include "counters/catalogue/search.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "common/text.hpp"
#include "counters/catalogue/passes.hpp"

namespace gpuprof::counters {
namespace {

std::optional<Event> try_resolve(const EventName& name, const std::string& chip) {
  try {
    return resolve_on_chip(name, chip);
  } catch (const UnknownEvent&) {
    return {};
  }
}

bool matches(std::string_view pattern, const std::string& name, const std::string& description) {
  return std::ranges::all_of(split(pattern, ' '), [&](std::string_view word) {
    const std::string glob = "*" + std::string(word) + "*";
    return fnmatch(glob.c_str(), name.c_str(), FNM_CASEFOLD) == 0 ||
           fnmatch(glob.c_str(), description.c_str(), FNM_CASEFOLD) == 0;
  });
}

Match match_of(std::string name, std::optional<Event> event, const std::string& chip) {
  const std::optional<size_t> passes = event ? passes_for(std::span(&*event, 1), chip) : std::nullopt;
  return {std::move(name), std::move(event), passes};
}

}  // namespace

std::vector<Match> search(const std::string& pattern, const std::string& chip, cuda::Facility facility) {
  const Catalogue& catalogue = Catalogue::of(chip, facility);
  const bool sampled = facility == cuda::Facility::sampling;
  const std::string wanted = pattern.starts_with(kPrefix) ? pattern.substr(kPrefix.size()) : pattern;

  std::vector<std::string> names;
  for (const UnprivilegedEvent& event :
       sampled ? std::span<const UnprivilegedEvent>() : unprivileged_events())
    names.emplace_back(event.name);
  for (std::string& name : catalogue.names()) names.push_back(std::move(name));
  std::vector<Match> found;
  for (const std::string& name : names) {
    std::optional<Event> event = try_resolve({.metric = name, .sampled = sampled}, chip);
    if (event && matches(wanted, name, event->description))
      found.push_back(match_of(name, std::move(event), chip));
  }
  for (const ShortName& absent : short_names()) {
    const std::string name(absent.name);
    if (!catalogue.has(name) && matches(wanted, name, std::string(absent.description)))
      found.push_back(match_of(name, {}, chip));
  }
  if (found.empty() && contains_any(wanted, {".", ":"})) {
    EventName name = parse_event_name(wanted);
    name.sampled |= sampled;
    found.push_back(match_of(wanted, resolve_on_chip(name, chip), chip));
  }
  return found;
}

}  // namespace gpuprof::counters
