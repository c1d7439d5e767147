// What threads needed of each other. No event says so, and it is told from who fell silent as another woke.
#pragma once

#include <deque>
#include <map>

#include "analysis/flows/graph.hpp"
#include "analysis/flows/running_threads.hpp"

namespace gpuprof::flows {

// A time without events on a thread, outside MPI and CUDA. So are the times before and after its life.
struct Silence {
  // Threads of one team may wake each other: those of a rank, or of all processes that are no ranks.
  static constexpr uint32_t kNoRank = UINT32_MAX;

  uint32_t team = 0;
  uint32_t location = 0;
  // That of its process.
  uint32_t main_thread = 0;
  // The thread is in no function that is recorded.
  bool is_idle = false;
  // It has had functions of its own, so being in none means that it has no work.
  bool is_instrumented = false;
  Ticks start = 0;
  Ticks end = UINT64_MAX;
  // If it follows a parallel region, when that began. Unless it is idle, it holds the region's barrier.
  Ticks forked = UINT64_MAX;
  // It may have begun this much earlier.
  Ticks doubt = 0;
  // Of a series of sleeps.
  Ticks period = 0;
  // A timer or something outside the run has ended it, and so no other thread.
  bool is_timed = false;
  // Samples show that it did not run, and another thread may be why.
  bool is_blocked = false;
  // Only another thread can have ended it.
  bool is_spinning = false;
  // What ended it is recorded, so it only tells that the thread woke no other meanwhile.
  bool is_explained = false;
  bool is_before_birth = false;

  RunningThreads::Thread thread() const { return {location, main_thread}; }
};

class ThreadEdges {
 public:
  // In microseconds.
  static constexpr double kLeastSilence = 100;

  explicit ThreadEdges(Graph& graph) : graph_(graph), turns_(graph.scratch(), size_t{2} << 20U) {}

  // Any thread may call these five.
  void add(const Silence& silence);
  // A series of sleeps, each of which was added too.
  void add_polls(const Silence& series);
  // Only of a thread whose blocks can be seen. No other is taken to be running.
  void add_birth(Silence before, bool is_ticking);
  void add_process(uint32_t main_thread, Ticks begin);
  void add_join(uint32_t main_thread, Ticks start, Ticks end);
  void finish();

 private:
  struct Turn {
    // A thread stops when it is known to be silent, and falls silent as soon as it may be.
    enum Step : uint8_t { wakes, ends_polls, falls_silent, stops };

    Silence silence;
    Step step;

    auto key() const {
      const Ticks time = step <= ends_polls
                             ? silence.end
                             : events::elapsed(step == stops ? 0 : silence.doubt, silence.start);
      return std::tuple(silence.team, time, step, silence.location);
    }
  };

  void chain_processes();
  void fall_silent(const Silence& silence);
  void wake(Silence silence);
  Moment before_join(Moment waker, const Silence& woken) const;
  bool hands_over(const Silence& sleeper, const Silence& woken) const;
  bool take_over(const Silence& woken);
  void follow_running(const Silence& woken);
  bool is_main_thread_blocked(const Silence& throughout) const;
  void end_polls(const Silence& series);
  bool is_ticking(uint32_t location) const {
    return is_ticking_.contains(location) && is_ticking_.at(location);
  }

  Graph& graph_;
  Graph::Log log_{graph_};
  std::mutex mutex_;
  ExternalSorter<Turn> turns_;
  // Those that are no ranks.
  std::vector<Moment> processes_;
  // When main threads began to join another, by their locations and when that ended.
  std::map<std::pair<uint32_t, Ticks>, Ticks> joins_;
  // Of each thread whose birth was added, whether it goes from sleep to sleep.
  std::map<uint32_t, bool> is_ticking_;
  RunningThreads running_{graph_};
  // The team's latest, the last first.
  std::deque<Silence> sleepers_;
  // By location, the silences that main threads are in.
  std::map<uint32_t, Silence> of_main_threads_;
};

}  // namespace gpuprof::flows
