// Pairs GPU work with its launch in a whole trace, by sorting on disk. LaunchWindow does the same for events
// that come in the order of time.
#pragma once

#include <functional>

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

  // `launch` is null for work that has none. Of a callsite's, it is the first that is still unused or
  // earlier.
  void match(const std::function<void(const End& work, const End* launch)>& receive) {
    End launch{};
    uint64_t unused_launches = 0;
    for (ends_.finish(); ends_.front() != nullptr; ends_.pop()) {
      const End& end = *ends_.front();
      if (launch.subject() != end.subject()) unused_launches = 0;
      if (!end.is_work && unused_launches++ == 0) launch = end;
      if (!end.is_work) continue;
      receive(end, unused_launches > 0 ? &launch : nullptr);
      unused_launches -= end.by_callsite && unused_launches > 0 ? 1 : 0;
    }
  }

 private:
  ExternalSorter<End> ends_;
};

}  // namespace gpuprof::flows
