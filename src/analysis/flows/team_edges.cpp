#include "analysis/flows/team_edges.hpp"

#include <algorithm>
#include <utility>

#include "common/overloaded.hpp"

namespace gpuprof::flows {
namespace {

// In microseconds. A thread that ends so soon after its join began has surely been woken for that.
constexpr double kLongestWaking = 1000;
// A thread that finishes its own work seldom does so this close to the start of its join.
constexpr double kLongestCoincidence = 5000;
constexpr Ticks kLivesPerCoincidence = 200;

uint64_t id_of_task(uint32_t creator, uint32_t generation) { return uint64_t{creator} << 32U | generation; }

}  // namespace

std::optional<Ticks> TeamEdges::add(uint32_t index, const events::Event& event, Ticks since) {
  Thread& thread = threads_[index];
  const Ticks time = event.time;
  std::optional<Ticks> forked;
  const auto remember = [&](uint64_t sequence) {
    if (lives_.size() == kMaxRemembered) lives_.clear();
    if (sequence != 0)
      lives_[sequence] = {moment(index, time), thread.polling_period, events::elapsed(thread.born, time)};
  };
  std::visit(Overloaded{[&](const events::Fork& /*fork*/) {
                          thread.forked = time, last_fork_ = moment(index, time);
                        },
                        [&](const events::Team& team) {
                          team.begins ? void(forked = begin_team(index, team.communicator, since, time))
                                      : end_team(index, time);
                        },
                        [&](const events::Lock& lock) { pass_lock(index, lock, time); },
                        [&](const events::Task& task) { note_task(index, task, time); },
                        [&](const events::ThreadLife& life) {
                          if (!life.begins) return remember(life.sequence);
                          thread.born = time;
                          const auto created = lives_.extract(life.sequence);
                          thread.has_creator = !created.empty();
                          if (created)
                            depend(index, created.mapped().moment, graph_.begin, time, WaitKind::wake_up);
                        },
                        [&](const events::ThreadTie& tie) {
                          if (tie.is_creation) return remember(tie.sequence);
                          const auto ended = lives_.extract(tie.sequence);
                          if (ended && !thread.frames.empty()) join(index, ended.mapped(), time);
                        },
                        [](const auto& /*other*/) {}},
             event.what);
  return forked;
}

void TeamEdges::join(uint32_t index, const Life& ended, Ticks time) {
  Thread& thread = threads_[index];
  const Moment& end = ended.moment;
  const Ticks start = thread.frames.back().idle_from;
  if (start > std::exchange(thread.joins_until, time) + graph_.microseconds(kLongestWaking) ||
      thread.joins_since < end.time - ended.length)
    thread.joins_since = start;
  const bool has_slept = ended.polling_period != 0 && end.time <= start + 2 * ended.polling_period;
  // The workers of a pool, such as OpenBLAS's, spin between their jobs, and all end as the joins begin.
  const Ticks near = std::min(ended.length / kLivesPerCoincidence, graph_.microseconds(kLongestCoincidence));
  const bool has_spun =
      std::max(end.time, thread.joins_since) - std::min(end.time, thread.joins_since) < near;
  if (!has_slept && !has_spun) return depend(index, end, start, time, WaitKind::thread_join);
  // One that polls has been told to stop, and was not needed until then.
  log_.add_wait({moment(index, end.time), first_location_ + index, start, time, WaitKind::thread_join});
  log_.add_edge(
      {std::min(end.time, time), start, end.location, first_location_ + index, Edge::kUnlessPolling});
  graph_.locations[end.location].seems_to_poll = true;
  graph_.joins_of_pollers += end.time > start + graph_.microseconds(kLongestWaking) ? 1 : 0;
}

std::optional<Ticks> TeamEdges::begin_team(uint32_t index, uint32_t communicator, Ticks since, Ticks time) {
  Thread& thread = threads_[index];
  Team& team = teams_[communicator];
  const std::optional<Ticks> own_fork = std::exchange(thread.forked, std::nullopt);
  thread.teams.push_back({communicator, thread.frames.size(), own_fork.has_value()});
  team.members.emplace_back(index, thread.frames.size());
  if (own_fork) return team.fork = moment(index, *own_fork), std::nullopt;
  thread.is_worker = true;
  // Score-P's master may begin after its workers.
  const std::optional<Moment> fork = team.fork ? team.fork : last_fork_;
  if (!fork) return {};
  depend(index, *fork, thread.left_team != 0 ? thread.left_team : since, time, WaitKind::wake_up);
  return std::min(fork->time, time);
}

void TeamEdges::end_team(uint32_t index, Ticks time) {
  Thread& thread = threads_[index];
  Team* const team = team_of(index);
  if (team == nullptr) return;
  const Membership own = thread.teams.back();
  thread.teams.pop_back();
  thread.frames.resize(std::min(thread.frames.size(), own.depth), {CallKind::none, 0});
  thread.left_team = time;
  // Most leave in the order in which they came.
  const auto member = std::ranges::find(team->members, std::pair(index, own.depth));
  if (member != team->members.end()) team->members.erase(member);
  if (!own.is_master) return;
  team->fork = team->last_news = std::nullopt;
  if (!team->created.empty()) team->created.clear();
  if (!team->last_children.empty()) team->last_children.clear();
}

TeamEdges::Team* TeamEdges::team_of(uint32_t index) {
  const std::vector<Membership>& teams = threads_[index].teams;
  return teams.empty() ? nullptr : &teams_[teams.back().communicator];
}

// The generation of an implicit task is 0.
uint64_t TeamEdges::running_task(uint32_t index) const {
  const std::vector<Frame>& frames = threads_[index].frames;
  const auto task = std::find_if(frames.rbegin(), frames.rend(),
                                 [](const Frame& each) { return each.kind == CallKind::task; });
  return task != frames.rend() ? task->task : id_of_task(index, 0);
}

void TeamEdges::pass_lock(uint32_t index, const events::Lock& lock, Ticks time) {
  if (locks_.size() == kMaxRemembered) locks_.clear();
  const auto [entry, is_new] = locks_.try_emplace(lock.id, Lock{moment(index, time), lock.is_acquired});
  Lock& last = entry->second;
  if (is_new) return;
  // OMPT reports a release once it has happened, and so maybe after the next acquisition.
  if (!lock.is_acquired && last.moment.location != first_location_ + index) return;
  const std::vector<Frame>& frames = threads_[index].frames;
  if (lock.is_acquired && !frames.empty() && frames.back().kind == CallKind::lock)
    depend(index, {last.moment.location, last.is_held ? time : last.moment.time}, frames.back().idle_from,
           time, WaitKind::lock);
  last = {moment(index, time), lock.is_acquired};
}

void TeamEdges::note_task(uint32_t index, const events::Task& task, Ticks time) {
  const uint64_t id = id_of_task(task.creator, task.generation);
  if (task.step == events::Task::Step::resumed) threads_[index].next_task = id;
  Team* const team = task.step == events::Task::Step::created ? team_of(index) : nullptr;
  if (team == nullptr) return;
  if (team->created.size() == kMaxRemembered) team->created.clear();
  team->created[id] = {moment(index, time), running_task(index)};
}

// A thread that sat idle although its task had been made was waiting for what that depends on. The trace does
// not say which task that is, and it is taken to be the last to end.
void TeamEdges::begin_task(uint32_t index, Team& team, Ticks time) {
  Thread& thread = threads_[index];
  const auto created = team.created.extract(thread.next_task);
  if (!thread.frames.empty() && (thread.frames.back().kind == CallKind::team_barrier ||
                                 thread.frames.back().kind == CallKind::task_wait)) {
    const Ticks from = thread.frames.back().idle_from;
    if (created) depend(index, created.mapped().moment, from, time, WaitKind::task);
    if (team.last_news && team.last_news->time > from)
      depend(index, *team.last_news, from, time, WaitKind::task);
  }
  thread.frames.push_back({CallKind::task, time, thread.next_task, created ? created.mapped().parent : 0});
}

void TeamEdges::enter(uint32_t index, CallKind kind, Ticks time) {
  Team* const team = team_of(index);
  if (kind == CallKind::task && team != nullptr) return begin_task(index, *team, time);
  threads_[index].frames.push_back({kind, time});
  // A loop of tasks makes them unseen.
  if (kind == CallKind::task_wait && team != nullptr) team->last_news = moment(index, time);
}

// No member leaves before all have come and run out of tasks.
void TeamEdges::release_barrier(Team& team) {
  const auto for_each_waiting = [&](auto use) {
    for (const auto& [index, depth] : team.members) {
      std::vector<Frame>& frames = threads_[index].frames;
      if (frames.size() > depth && frames.back().kind == CallKind::team_barrier && !frames.back().release)
        use(frames.back(), moment(index, frames.back().idle_from));
    }
  };
  Moment last;
  for_each_waiting(
      [&](const Frame& /*frame*/, Moment arrival) { last = arrival.time >= last.time ? arrival : last; });
  const Meeting meeting(graph_, last);
  for_each_waiting([&](Frame& frame, Moment arrival) {
    meeting.arrive(log_, arrival);
    frame.release = meeting;
  });
}

void TeamEdges::wait_for_children(uint32_t index, Team& team, Ticks from, Ticks time) {
  if (const auto child = team.last_children.extract(running_task(index)))
    depend(index, child.mapped(), from, time, WaitKind::task);
  // A group waits for their children too.
  if (team.last_news && team.last_news->time > from)
    depend(index, *team.last_news, from, time, WaitKind::task);
}

void TeamEdges::leave(uint32_t index, CallKind kind, Ticks time) {
  std::vector<Frame>& frames = threads_[index].frames;
  if (frames.empty() || frames.back().kind != kind) return;
  Team* const team = team_of(index);
  if (kind == CallKind::team_barrier && team != nullptr && !frames.back().release) release_barrier(*team);
  const Frame frame = frames.back();
  frames.pop_back();
  if (frame.release)
    frame.release->leave(log_, first_location_ + index, frame.idle_from, time, WaitKind::thread_barrier,
                         true);
  if (team == nullptr) return;
  if (kind == CallKind::task_wait) wait_for_children(index, *team, frame.idle_from, time);
  if (kind != CallKind::task) return;
  if (team->last_children.size() == kMaxRemembered) team->last_children.clear();
  team->last_children.erase(frame.task);
  team->last_news = moment(index, time);
  if (team->members.size() > 1) team->last_children[frame.parent] = *team->last_news;
  if (!frames.empty()) frames.back().idle_from = time;
}

}  // namespace gpuprof::flows
