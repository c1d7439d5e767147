#include "analysis/filter_suggestion.hpp"

#include "common/select_file.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

using events::RegionKind;
using profile::PathId;
using profile::Profile;

// By region.
std::vector<bool> callers_of_apis(const Profile& profile) {
  std::vector<bool> paths(profile.paths.size());
  std::vector<bool> regions(profile.regions.size());
  for (PathId id = profile.paths.size() - 1; id != profile::kRoot; --id) {
    const profile::Path& path = profile.paths[id];
    const events::Region& region = profile.region_of(id);
    if (paths[id] || path.on_gpu ||
        (region.kind == RegionKind::api_call && region.paradigm != events::Paradigm::io))
      paths[path.parent] = regions[path.region] = true;
  }
  return regions;
}

bool is_short_and_frequent(const Profile& profile, const RegionTotal& total) {
  const profile::Measures& measures = total.measures;
  return profile.regions[total.region].is_throttled ||
         (measures.calls >= FilterSuggestion::kMinCalls &&
          profile.seconds(measures.inclusive) <
              FilterSuggestion::kMaxSecondsPerCall * static_cast<double>(measures.calls));
}

SelectFile excluding(const Profile& profile, std::span<const RegionTotal> functions) {
  std::string text = "BEGIN_EXCLUDE_LIST\n";
  for (const RegionTotal& function : functions) text += select_entry(profile.regions[function.region]) + '\n';
  return {text + "END_EXCLUDE_LIST\n", "the suggested filter"};
}

// The # in a lambda's name is a wildcard, and static functions may share a name.
void spare(const Profile& profile, std::vector<std::string_view> kept, std::vector<RegionTotal>& functions) {
  const SelectFile all = excluding(profile, functions);
  std::erase_if(kept, [&](std::string_view name) { return all.selects_function(name); });
  std::erase_if(functions, [&](const RegionTotal& function) {
    const SelectFile one = excluding(profile, {&function, 1});
    return one.selects_function(profile.regions[function.region].name) ||
           std::ranges::any_of(kept, [&](std::string_view name) { return !one.selects_function(name); });
  });
}

}  // namespace

std::string select_entry(const events::Region& function) { return '"' + function.name + '"'; }

FilterSuggestion suggest_filter(const Profile& profile) {
  const std::vector<bool> calls_api = callers_of_apis(profile);
  FilterSuggestion suggestion;
  std::vector<std::string_view> kept;
  for (const RegionTotal& total : Flattener(profile).flatten(profile.locations)) {
    const events::Region& region = profile.regions[total.region];
    if (total.on_gpu || region.kind != RegionKind::function || is_sampled(region)) continue;
    const bool fits_a_line = !trimmed(region.name).empty() && printable(region.name) == region.name;
    if (fits_a_line && !calls_api[total.region] && is_short_and_frequent(profile, total)) {
      suggestion.functions.push_back(total);
    } else {
      kept.push_back(region.name);
    }
  }
  spare(profile, kept, suggestion.functions);
  std::ranges::stable_sort(suggestion.functions, std::greater(),
                           [](const RegionTotal& total) { return total.measures.calls; });
  // With counters, a reading goes before each Enter and Leave.
  for (const RegionTotal& function : suggestion.functions)
    suggestion.saved_events += function.measures.calls * (function.measures.counts.empty() ? 2 : 4);
  for (const profile::LocationProfile& location : profile.locations) suggestion.all_events += location.events;
  suggestion.saved_events = std::min(suggestion.saved_events, suggestion.all_events);
  return suggestion;
}

}  // namespace gpuprof::analysis
