#include "runtime/sources/openmp/teams.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/core/per_thread.hpp"
#include "runtime/hooks/tail_calls.hpp"
#include "runtime/sources/stacks/call_path.hpp"

namespace gpuprof::runtime::openmp {
namespace {

using spool::RecordKind;
using spool::TeamRecord;

constexpr Construct kParallel{"parallel", events::RegionRole::parallel};

// Null if the thread is not recorded.
channel::Ring* own_ring() {
  auto* const buffer =
      static_cast<ThreadBuffer*>(gpuprof_hook_state != nullptr ? gpuprof_hook_state : register_this_thread());
  return buffer != nullptr ? &buffer->ring : nullptr;
}

void become_worker(ThreadState& thread, const Team& team, uint32_t number) {
  thread.members.clear();
  thread.waits.clear();
  channel::Ring* const ring = own_ring();
  if (ring != nullptr) record_end_of_team(*ring);
  if (team.call == 0) return;
  // Only a change makes the master fetch the line again.
  std::atomic<uint64_t>* const join = ring != nullptr ? &ring->team_joined : nullptr;
  if (team.joins[number] != join) team.joins[number] = join;
}

}  // namespace

ThreadState& this_thread() { return per_thread<ThreadState>(); }

Team& fork_team(CodeSite site, uint32_t most) {
  ThreadState& thread = this_thread();
  if (thread.forks == thread.teams.size()) thread.teams.emplace_back();
  Team& team = thread.teams[thread.forks++];
  const channel::Ring* const ring = hooks_are_on() && most <= TeamRecord::kMaxThreads ? own_ring() : nullptr;
  team.address = site.address;
  team.call = ring != nullptr ? call_at(kParallel, site) : 0;
  if (team.call == 0) return team;
  team.last_barrier = call_at(kImplicitBarrier, site);
  team.key = TeamRecord::key_of(ring->thread.index, thread.members.size());
  if (team.room_for_joins.size() < most) team.room_for_joins.resize(most);
  team.joins = team.room_for_joins.data();
  team.requested = most;
  team.forked = ticks();
  return team;
}

void begin_member(const Team& team, uint32_t number, uint32_t size) {
  ThreadState& thread = this_thread();
  if (number != 0) become_worker(thread, team, number);
  // A region that is nested in a loop of another mostly has one thread, and forks nothing.
  const bool is_recorded = team.call != 0 && (size > 1 || !thread.lone_regions.count());
  thread.members.push_back({team.address, team.key, is_recorded, false, team.last_barrier, number, size});
  if (!is_recorded) return;
  if (number == 0) record_call_path(team.forked);
  append_even_if_paused(RecordKind::team_begin, TeamRecord::member(team.call, number, size),
                        TeamRecord::detail(team.key, number == 0 ? team.requested : 0),
                        number == 0 ? team.forked : 0);
}

void reach_last_barrier() {
  Member* const member = this_thread().member();
  if (member == nullptr || std::exchange(member->is_at_end, true)) return;
  leave_construct(std::exchange(member->workshare, 0));
  if (member->size > 1) append_even_if_paused(RecordKind::last_barrier, member->last_barrier);
}

void join_team() {
  ThreadState& thread = this_thread();
  if (thread.forks == 0) return;
  const Team& team = thread.teams[--thread.forks];
  if (thread.members.empty() || thread.members.back().number != 0) return;
  if (const Member& member = thread.members.back(); member.is_recorded) {
    const uint64_t now = ticks();
    for (std::atomic<uint64_t>* const join : std::span(team.joins, member.size).subspan(1)) {
      if (join != nullptr) join->store(now, std::memory_order_relaxed);
    }
    append_even_if_paused(RecordKind::team_end, TeamRecord::kOfMaster, 0, now);
  }
  thread.members.pop_back();
}

CodeSite site_of_call(uintptr_t return_address, bool is_in_runtime) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it was one.
  const bool is_lost =
      is_in_runtime || return_address == 0 || is_own_code(reinterpret_cast<void*>(return_address));
  if (!is_lost || tail_call_behind(return_address) != 0) return {return_address};
  const std::vector<Member>& members = this_thread().members;
  return members.empty() ? CodeSite() : CodeSite{members.back().address, !is_in_runtime};
}

void begin_workshare(const Construct& construct, CodeSite site) {
  Member* const member = this_thread().member();
  if (member == nullptr) return;
  leave_construct(std::exchange(member->workshare, 0));
  if (hooks_are_on()) enter_construct(member->workshare = call_at(construct, site));
}

void end_workshare() {
  if (Member* const member = this_thread().member()) leave_construct(std::exchange(member->workshare, 0));
}

void begin_wait(const Construct& construct, CodeSite site) {
  ThreadState& thread = this_thread();
  const Member* const member = thread.member();
  const bool is_for_tasks = construct.role == events::RegionRole::task_wait;
  if (!is_for_tasks) end_workshare();
  const bool is_recorded = member != nullptr && member->size > 1 && hooks_are_on() &&
                           !(is_for_tasks && member->task.generation != 0 && thread.task_creations.is_on());
  thread.waits.push_back(is_recorded ? call_at(construct, site) : 0);
  if (is_recorded) enter_construct(thread.waits.back());
}

void end_wait() {
  std::vector<uint32_t>& waits = this_thread().waits;
  if (waits.empty()) return;
  leave_construct(waits.back());
  waits.pop_back();
}

}  // namespace gpuprof::runtime::openmp
