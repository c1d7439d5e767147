#include "common/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string_view>

#include "common/kernel_selection.hpp"
#include "common/rank_set.hpp"
#include "common/select_file.hpp"
#include "common/tau_variables.hpp"
#include "common/text.hpp"

namespace gpuprof {
namespace {

// The index of `value` among `choices`.
size_t choose(std::string_view value, const std::vector<std::string_view>& choices) {
  const std::string word = lower_case(value);
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    throw std::invalid_argument("did you mean " + std::string(nearest(word, choices)) + "?");
  }
  return found - choices.begin();
}

bool parse_boolean(std::string_view value) {
  return choose(value, {"0", "1", "no", "yes", "off", "on", "false", "true", "n", "y"}) % 2 == 1;
}

uint64_t parse_size(std::string_view value) {
  double amount = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), amount);
  std::string unit = lower_case(trimmed(value.substr(end - value.data())));
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string_view("?kmgt").find(unit[0], 1);
  const bool known_unit = power != std::string_view::npos && unit.size() <= (binary ? 2 : 1);
  for (size_t i = 0; known_unit && i < power; ++i) amount *= binary ? 1024 : 1000;
  if (error != std::errc() || !known_unit || !(amount >= 1 && amount < 1e19)) {
    throw std::invalid_argument("give a size such as 500MB or 4GiB");
  }
  return static_cast<uint64_t>(amount);
}

uint32_t parse_rate(std::string_view value) {
  constexpr uint64_t kMaxRate = 20'000;
  const std::string word = lower_case(value);
  if (word == "off" || word == "no" || word == "false") return 0;
  if (word == "on" || word == "yes" || word == "true") return kDefaultStackRate;
  const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  const std::string_view unit = trimmed(std::string_view(word).substr(digits));
  const uint64_t factor = unit.empty() || unit == "hz" ? 1 : unit == "khz" ? 1000 : 0;
  const std::optional<uint64_t> number = parse_unsigned(word.substr(0, digits));
  if (!number || factor == 0 || *number > kMaxRate / factor)
    throw std::invalid_argument("give off, on, or up to 20000 samples a second, such as 500 or 2kHz");
  return *number * factor;
}

template <class Value>
Value required(std::optional<Value> value, const char* remedy) {
  if (!value) throw std::invalid_argument(remedy);
  return *value;
}

constexpr std::array kVariables = {
    Variable{"GPUPROF_OUTPUT", "DIR", "The run's folder; by default a new gpuprof-PROGRAM-TIME here",
             [](Settings& s, std::string_view value) { s.output = value; }},
    Variable{"GPUPROF_MODE", "MODE",
             "trace (the default), profile for sums that do not grow with the run, or off",
             [](Settings& s, std::string_view value) {
               s.mode = static_cast<Mode>(choose(value, {"trace", "profile", "off"}));
             }},
    Variable{"GPUPROF_METRICS", "EVENTS",
             "CPU events to count on every region, and cuda::: events, roofline, memory, occupancy, limits, "
             "model, stalls, all, unpatched, lines, pcsampling or probed for every kernel",
             [](Settings& s, std::string_view value) {
               s.metrics.clear();
               for (const std::string_view name : list_items(value)) s.metrics.emplace_back(name);
             }},
    Variable{"GPUPROF_KERNELS", "KERNELS",
             "Count, or record the blocks of, only these launches, as in relax*:10,reduce:5-8",
             [](Settings& s, std::string_view value) { s.kernels = KernelSelection(value).text(); }},
    Variable{
        "GPUPROF_KERNEL_TIMER", "TIMER",
        "What times the kernels of a program built with --gpucc-probe: auto (the default), probes or cupti",
        [](Settings& s, std::string_view value) {
          s.kernel_timer = static_cast<KernelTimer>(choose(value, {"auto", "probes", "cupti"}));
        }},
    Variable{"GPUPROF_SAMPLE", "TRACKS",
             "Tracks over time: sm, dram, l2, tensor, power, energy, temperature, clocks, throttle, all, "
             "cuda::: events, and a period such as 200us",
             [](Settings& s, std::string_view value) {
               for (const std::string_view name : list_items(value)) s.sample.emplace_back(name);
             }},
    Variable{
        "GPUPROF_STACKS", "RATE",
        "Sample the host's call stacks this often in a second, or off; by default 1000 under gpuprof run, "
        "and off in a program that gpucc built",
        [](Settings& s, std::string_view value) { s.stack_rate = parse_rate(value); }},
    Variable{"GPUPROF_WINDOW", "SPAN",
             "Record only between two times, as in 10s:20s, or inside the region of this name",
             [](Settings& s, std::string_view value) { s.window = parse_window(value); }},
    Variable{"GPUPROF_RANKS", "LIST", "Record only these ranks of an MPI job, as in 0,4-7,8-63:8",
             [](Settings& s, std::string_view value) {
               RankSet::parse(value);
               s.ranks = value;
             }},
    Variable{"GPUPROF_FILTER", "FILE", "A TAU select file that says which functions to record",
             [](Settings& s, std::string_view value) {
               SelectFile::read(value);
               s.filter = std::filesystem::absolute(value);
             }},
    Variable{"GPUPROF_WITHOUT", "SOURCES",
             "Do not record these: files, openmp, openacc, kokkos, nccl, pthreads",
             [](Settings& s, std::string_view value) {
               s.without.clear();
               for (const std::string_view name : list_items(value)) s.without.push_back(lower_case(name));
             }},
    Variable{"GPUPROF_THROTTLE", "BOOL",
             "Stop recording short functions that are called often; on by default",
             [](Settings& s, std::string_view value) { s.throttles = parse_boolean(value); }},
    Variable{"GPUPROF_THROTTLE_CALLS", "COUNT",
             "Throttle after this many calls on a thread; by default 100000",
             [](Settings& s, std::string_view value) {
               s.throttle.calls = required(parse_unsigned(value), "give a whole number");
             }},
    Variable{"GPUPROF_THROTTLE_TIME", "TIME",
             "Throttle if the mean call is shorter than this; by default 10us",
             [](Settings& s, std::string_view value) {
               const double seconds = required(parse_seconds(value), "give a time such as 10us");
               s.throttle.nanoseconds_per_call = __builtin_llround(seconds * 1e9);
             }},
    Variable{"GPUPROF_MAX_SIZE", "SIZE",
             "End a process's trace when its spool has this size, and go on with a profile; by default 4GB",
             [](Settings& s, std::string_view value) { s.max_size = parse_size(value); }},
    Variable{"GPUPROF_SPOOL_DIR", "DIR", "Keep the spools here until the merge, such as on a faster disk",
             [](Settings& s, std::string_view value) { s.spool_dir = value; }},
    Variable{"GPUPROF_MERGE", "WHEN", "exit (the default), or later to leave the merge to gpuprof merge",
             [](Settings& s, std::string_view value) {
               s.merge_at_exit = choose(value, {"exit", "later"}) == 0;
             }},
    Variable{"GPUPROF_QUIET", "BOOL", "Print only warnings and errors at the end of a run",
             [](Settings& s, std::string_view value) { s.is_quiet = parse_boolean(value); }},
    Variable{"GPUPROF_REPLAY", "BOOL", "Count events of several passes by replaying kernels",
             [](Settings& s, std::string_view value) { s.replay = parse_boolean(value); }},
    Variable{"GPUPROF_CUPTI", "FILE", "The CUPTI library to load",
             [](Settings& s, std::string_view value) { s.cupti = value; }},
    Variable{"GPUPROF_RUN_FOLDER", "DIR", "",
             [](Settings& s, std::string_view value) { s.run_folder = value; }},
};

void apply(Settings& settings, std::string_view name, std::string_view value) {
  const auto* variable = std::ranges::find(kVariables, name, &Variable::name);
  if (variable == kVariables.end()) {
    std::array<std::string_view, kVariables.size()> names;
    std::ranges::transform(kVariables, names.begin(), &Variable::name);
    throw std::invalid_argument("there is no such variable; did you mean " +
                                std::string(nearest(name, names)) + "?");
  }
  if (!value.empty()) variable->apply(settings, value);
}

}  // namespace

std::optional<double> parse_seconds(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}, {"m", 60}, {"min", 60}, {"h", 3600}};
  constexpr double kMaxSeconds = 1e9;
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string unit = lower_case(trimmed(text.substr(end - text.data())));
  for (const auto& [name, seconds] : kUnits) {
    if (error == std::errc() && unit == name && amount >= 0 && amount * seconds < kMaxSeconds)
      return amount * seconds;
  }
  return {};
}

Window parse_window(std::string_view value) {
  constexpr std::string_view kRegion = "region:";
  if (value.starts_with(kRegion) && value != kRegion)
    return {std::string(trimmed(value.substr(kRegion.size()))), 0, {}};
  if (value.find_first_of("0123456789.:-") != 0) return {std::string(value), 0, {}};
  for (const std::string_view separator : {":", "..", "-"}) {
    const size_t middle = value.find(separator);
    if (middle == std::string_view::npos) continue;
    const std::string_view to_text = trimmed(value.substr(middle + separator.size()));
    const std::optional<double> from = middle == 0 ? 0 : parse_seconds(trimmed(value.substr(0, middle)));
    const std::optional<double> to = parse_seconds(to_text);
    if (from && (to_text.empty() || to > from)) return {"", *from, to};
  }
  throw std::invalid_argument("give FROM:TO, such as 10s:12.5s, with FROM before TO; or region:NAME");
}

std::span<const Variable> variables() { return kVariables; }

Settings parse_settings(const char* const* environment) {
  Environment given;
  std::vector<std::pair<std::string_view, std::string_view>> ours;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    given[entry.substr(0, equals)] = entry.substr(equals + 1);
    if (entry.starts_with("GPUPROF_")) ours.emplace_back(entry.substr(0, equals), entry.substr(equals + 1));
  }
  Settings settings;
  const auto try_to_apply = [&](std::string_view name, std::string_view value, std::string_view as_given) {
    try {
      apply(settings, name, trimmed(value));
    } catch (const std::invalid_argument& error) {
      settings.complaints.push_back("ignoring " + std::string(as_given) + "=" +
                                    std::string(given.at(as_given)) + ": " + error.what());
    }
  };
  for (const TauSetting& tau : translate_tau_variables(given)) {
    if (!given.contains(tau.our_name) || trimmed(given.at(tau.our_name)).empty())
      try_to_apply(tau.our_name, tau.value, tau.tau_name);
  }
  for (const auto& [name, value] : ours) try_to_apply(name, value, name);
  return settings;
}

Settings settings_from_environment() { return parse_settings(environ); }

}  // namespace gpuprof
