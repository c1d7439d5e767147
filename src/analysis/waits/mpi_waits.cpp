#include "analysis/waits/mpi_waits.hpp"

#include <utility>

namespace gpuprof::analysis {
namespace {

using events::CollectiveKind;
using flows::MessageEnd;
using Side = MessageEnd::Side;

struct Wait {
  events::GroupId process;
  uint32_t location;
  events::Ticks call_start;
  events::Ticks length;
  profile::PathId path;
  events::GroupId culprit;
  bool is_collective;

  auto call() const { return std::tuple(process, location, call_start, path); }
  auto key() const { return std::tuple(call(), length, culprit); }
};
using Waits = ExternalSorter<Wait>;

void note_wait(const MessageEnd& waiter, const MessageEnd& culprit, Waits& waits) {
  const events::Ticks length =
      events::elapsed(waiter.call.start, std::min(culprit.posted.start, waiter.time));
  if (length == 0 || waiter.process == culprit.process) return;
  waits.add({waiter.process, static_cast<uint32_t>(waiter.call.label >> 32U), waiter.call.start, length,
             static_cast<profile::PathId>(waiter.call.label), culprit.process,
             waiter.side != Side::receives});
}

void explain(std::span<const MessageEnd> collective, bool has_gap, Waits& waits) {
  const MessageEnd& last =
      *std::ranges::max_element(collective, {}, [](const MessageEnd& end) { return end.posted.start; });
  const auto root = std::ranges::find(collective, Side::is_root, &MessageEnd::side);
  for (const MessageEnd& member : collective) {
    const MessageEnd* culprit = member.kind != CollectiveKind::one_to_all ? &last
                                : root != collective.end()                ? &*root
                                                                          : nullptr;
    // Ranks that missed different collectives in a gap are out of step, and then nothing can be said.
    if (culprit == nullptr || (has_gap && member.time < culprit->posted.start)) continue;
    if (member.kind != CollectiveKind::all_to_one || member.side == Side::is_root)
      note_wait(member, *culprit, waits);
  }
}

}  // namespace

void add_mpi_waits(flows::MessageMatcher& messages, const std::map<events::GroupId, Placement>& placements,
                   const std::filesystem::path& scratch, profile::Profile& profile) {
  Waits waits(scratch, size_t{16} << 20U);
  messages.match_messages([&](const MessageEnd* send, const MessageEnd* receive, bool /*is_certain*/) {
    if (send != nullptr && receive != nullptr) note_wait(*receive, *send, waits);
  });
  messages.match_collectives(
      [&](std::span<const MessageEnd> members) { explain(members, messages.definitions().has_gap, waits); });
  waits.finish();
  profile.has_mpi_waits = true;
  // The waits come a location at a time. These are the places of its paths.
  std::unordered_map<profile::PathId, size_t> places;
  const profile::LocationProfile* indexed = nullptr;
  while (waits.front() != nullptr) {
    // A call that finishes several requests waits once, for the latest.
    Wait wait = *waits.front();
    for (; waits.front() != nullptr && waits.front()->call() == wait.call(); waits.pop())
      wait = *waits.front();
    const Placement& placement = placements.at(wait.process);
    profile::LocationProfile& location = profile.locations[placement.first_location + wait.location];
    if (std::exchange(indexed, &location) != &location) {
      places = {};
      for (size_t i = 0; i < location.paths.size(); ++i) places.emplace(location.paths[i].path, i);
    }
    profile::Measures& measures = location.paths[places.at(placement.paths[wait.path])].measures;
    (wait.is_collective ? measures.collective_wait : measures.late_sender) += wait.length;
    profile.processes[profile.locations[placements.at(wait.culprit).first_location].process].caused_wait +=
        wait.length;
  }
}

}  // namespace gpuprof::analysis
