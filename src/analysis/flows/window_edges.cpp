#include "analysis/flows/window_edges.hpp"

#include <algorithm>

#include "analysis/flows/meeting.hpp"

namespace gpuprof::flows {
namespace {

using events::WindowSync;

// In microseconds. A shorter call has not waited for its target to call MPI.
constexpr double kLeastStall = 50;

}  // namespace

void WindowEdges::Log::add(const events::Event& event, CallKind kind, const Call& call) {
  if (const auto* const access = std::get_if<events::TransferBegin>(&event.what)) {
    last_targets_[access->window] = access->remote_rank;
    open_accesses_[call.location] = {access->window, access->remote_rank};
  } else if (const auto* const sync = std::get_if<WindowSync>(&event.what)) {
    synchronise(*sync, kind, {call.location, call.start, event.time});
  }
}

void WindowEdges::Log::leave(const Call& call, Ticks time) {
  if (open_accesses_.empty()) return;
  if (const auto access = open_accesses_.extract(call.location))
    note_passive_call(access.mapped().window, access.mapped().target, {call.location, call.start, time});
}

void WindowEdges::Log::synchronise(const WindowSync& sync, CallKind kind, Visit visit) {
  using enum WindowSync::Step;
  const auto& [step, window, target] = sync;
  if (step == with_group) return synchronise_with_group(sync, kind, visit);
  if (step == create || step == free || step == fence) {
    const Channel channel = step == fence ? Channel::fence : Channel::handle;
    // On MPI_COMM_SELF all ranks' windows are one.
    if (edges_.process_of(window, 1))
      edges_.add({window, channel, 0, 0, count_of(window, channel, 0, 0)++, false, false, visit});
    return;
  }
  if (step == begin_collective) return;
  const bool is_for_all = target == WindowSync::kAllRanks;
  if (!is_for_all || last_targets_.contains(window))
    note_passive_call(window, is_for_all ? last_targets_.at(window) : target, visit);
  if (step == lock || step == lock_shared) epochs_[{window, target}] = {step == lock, visit};
  const auto epoch = step == unlock ? epochs_.extract({window, target}) : decltype(epochs_)::node_type();
  const std::optional<uint32_t> owner = epoch ? edges_.process_of(window, target) : std::nullopt;
  if (!owner) return;
  // MPI may take the lock in any call up to the last.
  const Epoch& held = epoch.mapped();
  for (const Visit& each : {held.lock, held.longest, visit}) {
    if (each.end != 0 && (each.start != visit.start || &each != &held.longest))
      edges_.add(
          {window, Channel::lock, *owner, 0, visit.end, each.start == visit.start, held.is_exclusive, each});
  }
}

void WindowEdges::Log::note_passive_call(uint32_t window, uint32_t target, Visit visit) {
  if (visit.end < visit.start + edges_.graph_.microseconds(kLeastStall)) return;
  if (const auto epoch = epochs_.find({window, target}); epoch != epochs_.end()) {
    Visit& longest = epoch->second.longest;
    if (visit.end - visit.start > longest.end - longest.start) longest = visit;
  }
  if (const std::optional<uint32_t> owner = edges_.process_of(window, target); owner && *owner != process_)
    edges_.add({window, Channel::progress, *owner, process_, visit.start, false, false, visit});
}

// MPI may wait for a post at the start of the access, or only at its end.
void WindowEdges::Log::synchronise_with_group(const WindowSync& sync, CallKind kind, Visit visit) {
  const auto group = edges_.definitions_.rank_groups.find(sync.target);
  if (group == edges_.definitions_.rank_groups.end()) return;
  for (const events::LocationId member : group->second) {
    const std::optional<uint32_t> other = edges_.process_of(member);
    if (!other || *other == process_) continue;
    const auto add = [&](Channel channel, bool gives, bool counts) {
      const auto [from, to] = gives ? std::pair(process_, *other) : std::pair(*other, process_);
      uint64_t& count = count_of(sync.window, channel, from, to);
      edges_.add({sync.window, channel, from, to, counts ? count++ : count, gives, false, visit});
    };
    if (kind == CallKind::window_post) add(Channel::post, true, true);
    if (kind == CallKind::window_start) add(Channel::post, false, false);
    if (kind == CallKind::window_complete)
      add(Channel::post, false, true), add(Channel::complete, true, true);
    if (kind == CallKind::window_wait) add(Channel::complete, false, true);
  }
}

void WindowEdges::add(const End& end) {
  const std::lock_guard lock(mutex_);
  ends_.add(end);
}

std::optional<uint32_t> WindowEdges::process_of(events::LocationId location) const {
  const auto found = processes_.find(location);
  return found != processes_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<uint32_t> WindowEdges::process_of(uint32_t window, uint32_t rank) const {
  const auto id = definitions_.communicator_of_window.find(window);
  if (id == definitions_.communicator_of_window.end() || !definitions_.communicators.contains(id->second))
    return {};
  const std::vector<events::LocationId>& ranks = definitions_.communicators.at(id->second).ranks;
  return rank < ranks.size() ? process_of(ranks[rank]) : std::nullopt;
}

void WindowEdges::finish(std::span<Returns> returns) {
  Graph::Log log(graph_);
  LastHolds last;
  std::vector<End> ends;
  for (ends_.finish(); ends_.front() != nullptr; ends.clear()) {
    const End first = *ends_.front();
    for (; ends_.front() != nullptr && ends_.front()->subject() == first.subject() &&
           ends_.front()->number == first.number;
         ends_.pop())
      ends.push_back(*ends_.front());
    if (first.channel <= Channel::handle) add_meeting(ends, log);
    if (first.channel == Channel::post || first.channel == Channel::complete) add_signal(ends, log);
    if (first.channel == Channel::progress) add_progress(first, returns[first.from], log);
    if (first.channel == Channel::lock) add_hold(ends, last, log);
  }
  log.flush();
}

// Epochs come in the order of their ends, each as its calls, of which the last is the unlock.
void WindowEdges::add_hold(std::span<const End> calls, LastHolds& last, Graph::Log& log) {
  const End& unlock = calls.back();
  const auto wait = [&](const End& call, const End& rival) {
    log.add({{rival.visit.location, rival.visit.end},
             call.visit.location,
             call.visit.start,
             call.visit.end,
             WaitKind::window_lock});
  };
  const auto meets = [](const End& rival) {
    return [&rival](const End& call) {
      return rival.subject() == call.subject() && (rival.is_exclusive || call.is_exclusive) &&
             rival.visit.start <= call.visit.end && call.visit.start < rival.visit.end;
    };
  };
  // A holder's unlock may return after that of the rank which it has let in.
  const auto overtaker = std::ranges::find_if(last.unblocked, [&](const End& call) {
    return meets(unlock)(call) && calls.front().visit.end < call.visit.start &&
           elapsed(call.visit.start, unlock.visit.start) > call.visit.end - unlock.visit.start;
  });
  const std::optional<End>& rival = unlock.is_exclusive ? last.release : last.exclusive_release;
  const auto blocked = rival ? std::ranges::find_if(calls, meets(*rival)) : calls.end();
  if (overtaker != last.unblocked.end())
    wait(*overtaker, unlock);
  else if (blocked != calls.end())
    wait(*blocked, *rival);
  last.unblocked.assign(calls.begin(), blocked == calls.end() ? calls.end() : calls.begin());
  last.release = unlock;
  if (unlock.is_exclusive) last.exclusive_release = unlock;
}

// A fence that completes nothing need not wait.
void WindowEdges::add_meeting(std::span<const End> members, Graph::Log& log) {
  if (members.size() < 2) return;
  const Meeting meeting(graph_, {members.back().visit.location, members.back().visit.start});
  for (const End& member : members) {
    const auto& [location, start, end] = member.visit;
    meeting.arrive(log, {location, start});
    meeting.leave(log, location, start, end,
                  member.channel == Channel::fence ? WaitKind::window_fence : WaitKind::all_to_all, true);
  }
}

void WindowEdges::add_signal(std::span<const End> ends, Graph::Log& log) {
  const auto source = std::ranges::find(ends, true, &End::gives);
  if (source == ends.end()) return;
  for (const End& end : ends) {
    if (!end.gives && source->visit.start <= end.visit.end)
      log.add({{source->visit.location, source->visit.start},
               end.visit.location,
               end.visit.start,
               end.visit.end,
               end.channel == Channel::post ? WaitKind::late_post : WaitKind::late_complete});
  }
}

// Without a network that does it alone, the target must be inside MPI. As for a message, the call is taken to
// have waited for that if it ends soon after the target has come back.
void WindowEdges::add_progress(const End& end, Returns& returns, Graph::Log& log) {
  constexpr uint64_t kSoon = 4;
  const auto& [location, start, stop] = end.visit;
  const size_t after = returns.first_reaching(stop + 1);
  const Ticks back = after > 0 ? returns[after - 1].end : 0;
  if (elapsed(start, back) > kSoon * (stop - back))
    log.add({{end.from, back}, location, start, stop, WaitKind::late_target});
}

}  // namespace gpuprof::flows
