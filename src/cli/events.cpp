#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "cli/command.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "counters/catalogue/machine.hpp"
#include "counters/catalogue/passes.hpp"
#include "counters/catalogue/probed_events.hpp"
#include "counters/catalogue/search.hpp"
#include "cuda/error.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::cli {
namespace {

constexpr const char* kChipWithoutGpu = "GH100";

std::string chosen_chip(const Arguments& arguments) {
  if (arguments.has("--chip"))
    return counters::Catalogue::of(arguments.get("--chip"), cuda::Facility::ranges).chip();
  try {
    return counters::catalogue_of_device(0, cuda::Facility::ranges).chip();
  } catch (const cuda::Error& error) {
    if (error.fault() == cuda::Fault::no_cupti) throw;
    tell_user(fmt::format("{}; showing the events of {}, and --chip chooses another", error.what(),
                          kChipWithoutGpu));
    return kChipWithoutGpu;
  }
}

int print_matches(const std::string& pattern, const std::string& chip, bool sampled) {
  const auto matches =
      counters::search(pattern, chip, sampled ? cuda::Facility::sampling : cuda::Facility::ranges);
  if (matches.empty()) throw std::runtime_error(fmt::format("no event of {} matches \"{}\"", chip, pattern));
  report::Grid table({"Passes", "Event of " + chip});
  for (const auto& [name, event, passes] : matches) {
    const std::string full_name = std::string(counters::kPrefix) + name + (sampled ? ":mode=sampled" : "");
    table.add({!event ? "absent" : passes ? std::to_string(*passes) : "-", full_name});
    if (!event) continue;
    table.add({"", fmt::format("    {}{}{}", event->description,
                               event->unit.empty() ? "" : " [" + event->unit + "]",
                               event->stats.empty() ? "" : "; :stat=" + joined(event->stats, "|"))});
  }
  table.write(std::cout);
  return 0;
}

int print_probed(const std::string& pattern) {
  report::Grid table({"Needs", "Event"});
  size_t found = 0;
  for (const std::string& name : counters::probed_event_names()) {
    const counters::Event event = counters::resolve_probed({name});
    if (!contains(lower_case(name + " " + event.description), lower_case(pattern))) continue;
    ++found;
    table.add({event.level == events::CountLevel::full ? "addresses" : "counts",
               std::string(counters::kPrefix) + name + ":mode=probed"});
    table.add({"", fmt::format("    {} [{}]", event.description, event.unit)});
  }
  if (found == 0) throw std::runtime_error(fmt::format("no probed event matches \"{}\"", pattern));
  table.write(std::cout);
  return 0;
}

int print_sets(const std::string& requested, const std::string& chip) {
  std::vector<std::string> names;
  std::vector<counters::Event> events;
  for (const std::string_view word : list_items(requested)) {
    names.push_back(std::string(word.starts_with(counters::kPrefix) ? "" : counters::kPrefix) +
                    std::string(word));
    events.push_back(counters::resolve_on_chip(counters::parse_event_name(word), chip));
  }
  if (events.empty()) throw UsageError("the request list is empty");
  const counters::Split split = counters::split_into_sets(events, chip);
  const auto list = [&](const std::vector<size_t>& set) {
    std::vector<std::string> members(set.size());
    std::ranges::transform(set, members.begin(), [&](size_t index) { return names[index]; });
    return joined(members, ",");
  };
  const auto& [sets, is_fewest] = split.packing;
  std::cout << fmt::format("{} of one pass on {}{}\n", counted(sets.size(), "set"), chip,
                           is_fewest ? "" : " (the search was cut off, so fewer may do)");
  for (size_t i = 0; i < sets.size(); ++i) std::cout << fmt::format("set {}: {}\n", i + 1, list(sets[i]));
  if (!split.need_replay.empty())
    std::cout << "only with GPUPROF_REPLAY=1: " << list(split.need_replay) << '\n';
  return 0;
}

int run_events(const Arguments& arguments) {
  const std::string pattern = joined(arguments.all("PATTERN"), " ");
  if (arguments.has("--probed")) return print_probed(pattern);
  try {
    const std::string chip = chosen_chip(arguments);
    if (arguments.has("--split") || contains(pattern, ",")) return print_sets(pattern, chip);
    return print_matches(pattern, chip, arguments.has("--sampled"));
  } catch (const cuda::Error& error) {
    throw std::runtime_error(error.with_remedy());
  }
}

}  // namespace

Command events_command() {
  return {"events",
          "Search the cuda::: events, or split a request list into sets that fit. Needs no GPU",
          {{.names = "PATTERN",
            .value = "TEXT",
            .help = "Words to find in names and descriptions; with commas, a request list of events",
            .takes_many = true},
           {"--chip", "NAME", "Such as GA100 or GH100; by default that of the first GPU"},
           {"--sampled", "", "Search the events that take :mode=sampled"},
           {"--probed", "",
            "Search the events that take :mode=probed, and show the --gpucc-probe that each needs"},
           {"--split", "", "Take the words as a request list even without commas"}},
          run_events};
}

}  // namespace gpuprof::cli
