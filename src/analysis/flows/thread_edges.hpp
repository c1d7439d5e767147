// What threads needed of each other. No event says so, and it is told from who fell silent as another woke.
#pragma once

#include "analysis/flows/graph.hpp"

namespace gpuprof::flows {

// A time without events on a thread, outside MPI and CUDA. So is the time after its end.
struct Silence {
  // Threads of one team may wake each other: those of a rank, or of all processes that are no ranks.
  uint32_t team = 0;
  uint32_t location = 0;
  // That of its process.
  uint32_t main_thread = 0;
  // The thread is in no region.
  bool is_idle = false;
  // It has had functions of its own, so being in none means that it has no work.
  bool is_instrumented = false;
  Ticks start = 0;
  Ticks end = UINT64_MAX;
};

class ThreadEdges {
 public:
  // In microseconds.
  static constexpr double kLeastSilence = 100;

  explicit ThreadEdges(Graph& graph) : graph_(graph), turns_(graph.scratch(), size_t{2} << 20U) {}

  // Any thread may call these two.
  void add(const Silence& silence);
  void add_process(uint32_t main_thread, Ticks begin);
  void finish();

 private:
  struct Turn {
    Silence silence;
    bool wakes;

    auto key() const { return std::tuple(silence.team, wakes ? silence.end : silence.start, wakes, silence.location); }
  };

  bool hands_over(const Silence& sleeper, const Silence& woken) const;
  void chain_processes(Graph::Log& log);

  Graph& graph_;
  std::mutex mutex_;
  ExternalSorter<Turn> turns_;
  // Those that are no ranks.
  std::vector<Moment> processes_;
};

}  // namespace gpuprof::flows
