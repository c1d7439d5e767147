// What one process's threads needed of each other, where events say so: at forks, barriers, locks, tasks and
// joins. The events come in the order of time, and locations are numbered from the process's first.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/flows/call_kinds.hpp"
#include "analysis/flows/meeting.hpp"
#include "events/event.hpp"

namespace gpuprof::flows {

class TeamEdges {
 public:
  TeamEdges(Graph& graph, Graph::Log& log, uint32_t first_location, size_t locations)
      : graph_(graph), log_(log), first_location_(first_location), threads_(locations) {}

  // One of events/threads.hpp. `since` is the time of the thread's last event. If it is a worker that begins
  // its part, this returns the time of the fork.
  std::optional<Ticks> add(uint32_t index, const events::Event& event, Ticks since);
  // Of the kinds from CallKind::task to CallKind::join.
  void enter(uint32_t index, CallKind kind, Ticks time);
  void leave(uint32_t index, CallKind kind, Ticks time);
  // Before the end of a thread that has gone from sleep to sleep.
  void note_polling(uint32_t index, Ticks period) { threads_[index].polling_period = period; }

  // Then nothing has to be told from its silences.
  bool is_in_team(uint32_t index) const {
    return threads_[index].is_worker || !threads_[index].teams.empty();
  }
  bool has_creator(uint32_t index) const { return threads_[index].has_creator; }

 private:
  // Of tasks and locks, and of threads that nobody joins. Beyond it they are forgotten.
  static constexpr size_t kMaxRemembered = 1U << 20U;

  struct Frame {
    CallKind kind;
    // Since when the thread has had nothing to do in it.
    Ticks idle_from;
    // A task, and the one that created it.
    uint64_t task = 0;
    uint64_t parent = 0;
    // A barrier, once any member has left it.
    std::optional<Meeting> release{};
  };
  struct Membership {
    uint32_t communicator;
    // The number of its frames outside the team.
    size_t depth;
    bool is_master;
  };
  struct Thread {
    std::vector<Membership> teams;
    std::vector<Frame> frames;
    std::optional<Ticks> forked;
    // That which it is about to enter.
    uint64_t next_task = 0;
    Ticks left_team = 0;
    Ticks polling_period = 0;
    Ticks born = 0;
    // Of its latest joins, which have followed each other closely.
    Ticks joins_since = 0;
    Ticks joins_until = 0;
    bool is_worker = false;
    bool has_creator = false;
  };
  struct Creation {
    Moment moment;
    uint64_t parent;
  };
  struct Team {
    std::optional<Moment> fork;
    // Each thread, with the number of its frames outside the team.
    std::vector<std::pair<uint32_t, size_t>> members;
    std::unordered_map<uint64_t, Creation> created;
    // By the task that made them.
    std::unordered_map<uint64_t, Moment> last_children;
    // When a task last ended, or may have become ready.
    std::optional<Moment> last_news;
  };
  struct Life {
    Moment moment;
    Ticks polling_period;
    Ticks length;
  };
  struct Lock {
    Moment moment;
    bool is_held;
  };

  void join(uint32_t index, const Life& ended, Ticks time);
  std::optional<Ticks> begin_team(uint32_t index, uint32_t communicator, Ticks since, Ticks time);
  void end_team(uint32_t index, Ticks time);
  void pass_lock(uint32_t index, const events::Lock& lock, Ticks time);
  void note_task(uint32_t index, const events::Task& task, Ticks time);
  void begin_task(uint32_t index, Team& team, Ticks time);
  void release_barrier(Team& team);
  void wait_for_children(uint32_t index, Team& team, Ticks from, Ticks time);
  Team* team_of(uint32_t index);
  uint64_t running_task(uint32_t index) const;
  Moment moment(uint32_t index, Ticks time) const { return {first_location_ + index, time}; }
  void depend(uint32_t index, Moment source, Ticks start, Ticks end, WaitKind kind) {
    log_.add({source, first_location_ + index, start, end, kind});
  }

  Graph& graph_;
  Graph::Log& log_;
  const uint32_t first_location_;
  std::vector<Thread> threads_;
  // By communicator.
  std::unordered_map<uint32_t, Team> teams_;
  std::optional<Moment> last_fork_;
  std::unordered_map<uint32_t, Lock> locks_;
  // By sequence: when a thread was created, and then when it ended.
  std::unordered_map<uint64_t, Life> lives_;
};

}  // namespace gpuprof::flows
