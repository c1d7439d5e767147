#include "counters/catalogue/event_name.hpp"

#include <array>
#include <set>

#include "common/text.hpp"
#include "counters/catalogue/event.hpp"

namespace gpuprof::counters {
namespace {

constexpr std::array<std::string_view, 4> kQualifiers = {"stat", "device", "as", "mode"};

bool is_second_of(std::string_view key, std::string_view value, const std::string& first,
                  const std::string& second) {
  if (value != first && value != second)
    throw UnknownEvent(":" + std::string(key) + " must be " + first + " or " + second);
  return value == second;
}

void apply_qualifier(EventName& name, std::string_view key, std::string_view value) {
  if (key == "stat") {
    if (value.empty() || contains(value, ".")) throw UnknownEvent(":stat must be one word, such as sum");
    name.stat = value;
  } else if (key == "device") {
    const std::optional<uint64_t> number = parse_unsigned(value);
    if (!number || *number > INT32_MAX) throw UnknownEvent(":device must be a GPU's number");
    name.device = *number;
  } else if (key == "as") {
    name.as_double = is_second_of(key, value, "integer", "double");
  } else if (key == "mode") {
    name.sampled = value == "sampled";
    name.probed = value == "probed";
    if (!name.sampled && !name.probed && value != "exact")
      throw UnknownEvent(":mode must be exact or sampled, or probed for kernels that count themselves");
  } else {
    throw UnknownEvent("there is no qualifier :" + std::string(key) +
                       "; did you mean :" + std::string(nearest(key, kQualifiers)) + "?");
  }
}

}  // namespace

EventName parse_event_name(std::string_view text) {
  if (text.size() > kMaxNameLength)
    throw UnknownEvent("an event's name may have " + std::to_string(kMaxNameLength) + " characters at most");
  text = trimmed(text);
  if (text.starts_with(kPrefix)) text.remove_prefix(kPrefix.size());
  const std::vector<std::string_view> parts = split(text, ':');
  EventName name{std::string(parts.front())};
  if (name.metric.empty()) throw UnknownEvent("the event has no name");
  std::set<std::string_view> seen;
  for (const std::string_view qualifier : std::span(parts).subspan(1)) {
    const size_t equals = qualifier.find('=');
    const std::string_view key = qualifier.substr(0, equals);
    if (!seen.insert(key).second) throw UnknownEvent(":" + std::string(key) + " is given twice");
    apply_qualifier(name, key, equals == std::string_view::npos ? "" : qualifier.substr(equals + 1));
  }
  return name;
}

}  // namespace gpuprof::counters
