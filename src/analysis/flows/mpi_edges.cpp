#include "analysis/flows/mpi_edges.hpp"

#include "analysis/flows/meeting.hpp"

namespace gpuprof::flows {
namespace {

using events::CollectiveKind;

// In microseconds. A send that MPI buffers takes less.
constexpr double kBufferedSend = 20;
// Up to these sizes, no MPI needs the receiver to end a send, or the sender to end a receive.
constexpr uint64_t kMaxInlineBytes = 256;
constexpr uint64_t kMaxEagerBytes = 4096;

class MpiEdges {
 public:
  MpiEdges(const events::Definitions& definitions, std::span<Returns> returns, Graph& graph)
      : definitions_(definitions), returns_(returns), graph_(graph) {
    for (uint32_t index = 0; index < graph.locations.size(); ++index)
      locations_[graph.locations[index].id] = index;
  }

  void add_message(const MessageEnd& send, const MessageEnd& receive) {
    if (send.process == receive.process) return;
    log_.add(need(receive, arrival_of(send), WaitKind::late_sender));
    if (send.done == 0) return;
    if (send.done < receive.posted.start) {
      graph_.buffered_bytes = std::max(graph_.buffered_bytes, send.bytes);
      return;
    }
    const Dependency late = need(send, arrival_of(receive), WaitKind::late_receiver);
    const bool has_waited = late.source.time > late.start + graph_.microseconds(kBufferedSend);
    log_.add(late, has_waited ? UINT64_MAX : send.bytes);
    if (send.bytes > kMaxInlineBytes) add_stall(send, receive, WaitKind::late_receiver);
    if (send.bytes > kMaxEagerBytes) add_stall(receive, send, WaitKind::late_sender);
  }

  void add_collective(std::span<const MessageEnd> members) {
    const auto root = std::ranges::find(members, MessageEnd::Side::is_root, &MessageEnd::side);
    const CollectiveKind kind = members.front().kind;
    if (kind == CollectiveKind::prefix) return add_scan(members);
    if (kind == CollectiveKind::one_to_all || kind == CollectiveKind::all_to_one) {
      for (const MessageEnd& member : root != members.end() ? members : members.first(0)) {
        if (kind == CollectiveKind::one_to_all) {
          add_if_in_step(need(member, arrival_of(*root), WaitKind::late_root));
        } else {
          add_if_in_step(need(*root, arrival_of(member), WaitKind::early_root));
        }
      }
      return;
    }
    const MessageEnd& last =
        *std::ranges::max_element(members, {}, [](const MessageEnd& end) { return end.posted.start; });
    meeting_ = Meeting(graph_, arrival_of(last));
    for (const MessageEnd& member : members)
      attend(arrival_of(member),
             need(member, meeting_.last,
                  kind == CollectiveKind::barrier ? WaitKind::barrier : WaitKind::all_to_all),
             definitions_.has_gap || kind == CollectiveKind::handle);
  }

  void add_meeting(std::span<const Attendance> members, WaitKind kind) {
    if (members.size() < 2) return;
    meeting_ = Meeting(graph_, std::ranges::max_element(members, {}, [](const Attendance& each) {
                                 return each.arrival.time;
                               })->arrival);
    for (const auto& [arrival, end] : members)
      attend(arrival, {meeting_.last, arrival.location, arrival.time, end, kind}, true);
  }

  void flush() { log_.flush(); }

 private:
  Moment arrival_of(const MessageEnd& end) const {
    const bool is_same_thread = graph_.locations[end.call.location].id == end.posted.location;
    return {is_same_thread ? end.call.location : locations_.at(end.posted.location), end.posted.start};
  }

  static Dependency need(const MessageEnd& waiter, Moment source, WaitKind kind) {
    const Call& call = waiter.call;
    const bool was_asked_for = source.time > call.asked_from && source.time <= call.asked_until;
    return {source, call.location, was_asked_for ? call.asked_from : call.start, waiter.done, kind};
  }

  // Most MPIs move a message only while the other side is inside one of their calls, whichever that is.
  void add_stall(const MessageEnd& waiter, const MessageEnd& other, WaitKind kind) {
    const Ticks both_posted = std::max(waiter.call.start, other.posted.start);
    if (waiter.done < both_posted + graph_.microseconds(kBufferedSend)) return;
    Returns& returns = returns_[other.call.location];
    const size_t after = returns.first_reaching(std::min(waiter.done, other.done) + 1);
    const Ticks back = after > 0 ? returns[after - 1].end : 0;
    // If less time came before that than after it, the message was more likely moving all along.
    if (elapsed(both_posted, back) > waiter.done - back)
      log_.add(need(waiter, {other.call.location, back}, kind));
  }

  // Ranks that missed different collectives in a gap are out of step, and then nothing can be said.
  void add_if_in_step(const Dependency& dependency) {
    if (!definitions_.has_gap || dependency.source.time <= dependency.end) log_.add(dependency);
  }

  // Each member needs those of lower rank.
  void add_scan(std::span<const MessageEnd> members) {
    std::unordered_map<events::GroupId, const MessageEnd*> by_process;
    for (const MessageEnd& member : members)
      by_process[graph_.locations[member.call.location].process] = &member;
    std::optional<Moment> latest;
    std::optional<Moment> previous;
    for (const events::LocationId id : definitions_.communicators.at(members.front().communicator).ranks) {
      const auto location = locations_.find(id);
      const auto found = location != locations_.end()
                             ? by_process.find(graph_.locations[location->second].process)
                             : by_process.end();
      if (found == by_process.end()) continue;
      if (latest) add_if_in_step(need(*found->second, *latest, WaitKind::early_scan));
      if (latest && previous->location != latest->location)
        add_if_in_step(need(*found->second, *previous, WaitKind::early_scan));
      previous = arrival_of(*found->second);
      if (!latest || previous->time > latest->time) latest = previous;
    }
  }

  void attend(Moment arrival, const Dependency& need, bool may_leave_early) {
    meeting_.arrive(log_, arrival);
    meeting_.leave(log_, need.location, need.start, need.end, need.kind, may_leave_early);
  }

  const events::Definitions& definitions_;
  const std::span<Returns> returns_;
  Graph& graph_;
  Graph::Log log_{graph_};
  std::unordered_map<events::LocationId, uint32_t> locations_;
  Meeting meeting_;
};

}  // namespace

void add_mpi_edges(MessageMatcher& messages, MpiVisits& visits, Graph& graph) {
  MpiEdges edges(messages.definitions(), visits.returns, graph);
  messages.match_messages([&](const MessageEnd* send, const MessageEnd* receive, bool /*is_certain*/) {
    if (send != nullptr && receive != nullptr) edges.add_message(*send, *receive);
  });
  messages.match_collectives([&](std::span<const MessageEnd> members) {
    if (members.size() > 1) edges.add_collective(members);
  });
  edges.add_meeting(visits.init, WaitKind::init);
  edges.add_meeting(visits.finalize, WaitKind::finalize);
  edges.flush();
}

}  // namespace gpuprof::flows
