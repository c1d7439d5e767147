#include "counters/papi/event_registry.hpp"

#include "common/text.hpp"
#include "counters/catalogue/machine.hpp"

namespace gpuprof::counters {
namespace {

// Far above the listed events, so that naming an event does not have to list them.
constexpr uint32_t kFirstNamedId = 1U << 20U;

}  // namespace

uint32_t EventRegistry::list() {
  const std::lock_guard lock(mutex_);
  if (!listed_) {
    std::vector<Entry> entries;
    for (std::string& name : event_names()) entries.push_back({std::move(name)});
    listed_ = std::move(entries);
  }
  return listed_->size();
}

uint32_t EventRegistry::id_of(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  Entry entry{name};
  resolve(entry);
  named_.push_back(std::move(entry));
  return ids_[name] = kFirstNamedId + named_.size() - 1;
}

const EventRegistry::Entry& EventRegistry::at(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (id >= kFirstNamedId && id - kFirstNamedId < named_.size()) return named_[id - kFirstNamedId];
  if (!listed_ || id >= listed_->size()) throw UnknownEvent("no event has the code " + std::to_string(id));
  Entry& entry = (*listed_)[id];
  if (!entry.event) resolve(entry);
  return entry;
}

void EventRegistry::resolve(Entry& entry) {
  const EventName name = parse_event_name(entry.name);
  entry.event = resolve_event(name);
  entry.stats = joined(entry.event->stats, ", ");
}

}  // namespace gpuprof::counters
