#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "counters/catalogue/event.hpp"

namespace gpuprof::counters {

// Numbers the events of this machine, for callers that name them by a code. Any thread may call it.
class EventRegistry {
 public:
  struct Entry {
    std::string name;
    // Resolved on first use, which keeps a listing quick.
    std::optional<Event> event{};
    std::string stats{};
  };

  // The listed events come first. Returns their number.
  uint32_t list();
  // These two throw UnknownEvent.
  uint32_t id_of(const std::string& name);
  const Entry& at(uint32_t id);

 private:
  static void resolve(Entry& entry);

  std::mutex mutex_;
  std::optional<std::vector<Entry>> listed_;
  std::deque<Entry> named_;
  std::unordered_map<std::string, uint32_t> ids_;
};

}  // namespace gpuprof::counters
