// Pairs GPU work with its launch in a whole trace, by sorting on disk. LaunchWindow does the same for events
// that come in the order of time.
#pragma once

#include <functional>

#include "analysis/flows/launch_window.hpp"
#include "common/external_sorter.hpp"
#include "events/event.hpp"

namespace gpuprof::flows {

// The same for a launch and its work, and for no other in the trace. Viewers draw their arrows by it.
inline std::optional<uint64_t> flow_of_launch(events::GroupId process, const events::Attributes& attributes) {
  const std::optional<uint64_t> correlation = attributes.find(events::kCorrelation);
  return correlation ? std::optional((uint64_t{process} + 1) << 40U ^ *correlation) : std::nullopt;
}

class LaunchMatcher {
 public:
  // A correlation id names one launch. Score-P has only callsites, and there the n-th work of a call path is
  // that of its n-th launch, unless it starts earlier.
  struct End {
    events::GroupId process;
    bool by_callsite;
    bool is_work;
    uint64_t link;
    events::Ticks time;
    events::LocationId location;
    events::RegionId region;

    auto subject() const { return std::tuple(process, by_callsite, link); }
    auto key() const { return std::tuple(subject(), by_callsite ? time : 0, is_work, time); }
  };

  explicit LaunchMatcher(const std::filesystem::path& scratch) : ends_(scratch) {}

  // Takes an Enter. False if it names no launch.
  bool add(events::GroupId process, const events::Location& location, const events::Event& event) {
    const std::optional<uint64_t> correlation = event.attributes.find(events::kCorrelation);
    const std::optional<uint64_t> link = correlation ? correlation : event.attributes.find(events::kCallsite);
    if (link)
      ends_.add({process, !correlation, location.kind == events::LocationKind::stream, *link, event.time,
                 location.id, std::get<events::Enter>(event.what).region});
    return link.has_value();
  }

  // `launch` is null for work that has none.
  void match(const std::function<void(const End& work, const End* launch)>& receive) {
    std::deque<End> unused;
    for (ends_.finish(); ends_.front() != nullptr; ends_.pop()) {
      const End& end = *ends_.front();
      if (!unused.empty() && unused.front().subject() != end.subject()) unused.clear();
      if (end.is_work) receive(end, unused.empty() ? nullptr : &unused.front());
      if (!end.is_work) unused.push_back(end);
      if (end.is_work ? end.by_callsite && !unused.empty() : unused.size() > LaunchWindow::kCapacity)
        unused.pop_front();
    }
  }

 private:
  ExternalSorter<End> ends_;
};

}  // namespace gpuprof::flows
