#pragma once

#include <chrono>

#include "common/kernel_selection.hpp"
#include "counters/catalogue/requested_metrics.hpp"
#include "counters/probed/probed_gpu.hpp"
#include "counters/watch_sink.hpp"

namespace gpuprof::counters {

// Gives the runtime the probed metrics of each launch that it picks, and their sums by source line. Any
// thread may call it, and it must never be destroyed.
class ProbedWatch {
 public:
  ProbedWatch(std::vector<RequestedEvent> requested, KernelSelection selection, WatchSink& sink)
      : requested_(std::move(requested)), selection_(std::move(selection)), sink_(sink) {}

  // The twin that this launch is to have, if it is picked. A graph's name is "graph".
  std::optional<events::CountLevel> choose(const std::string& kernel);
  // The least that serves the metrics.
  events::CountLevel level();
  // An empty batch is one that was lost.
  void add(const Batch& batch, uint32_t correlation, bool is_graph);
  void miss(const std::string& why);
  // About once a second, and at the end.
  void deliver_lines(bool is_last);
  WatchSink& sink() const { return sink_; }

 private:
  struct Column {
    std::string name;
    Event event;
    Formula formula;
    bool is_from_group;
    bool is_only_for_lines = false;
    std::optional<uint32_t> id{};
  };

  struct Kernel {
    KernelSelection::Picked picked;
    uint64_t launches = 0;
  };

  void resolve_columns();

  const std::vector<RequestedEvent> requested_;
  const KernelSelection selection_;
  WatchSink& sink_;
  std::mutex mutex_;
  // Put off until the first launch, by when the program's own probes are known.
  bool is_resolved_ = false;
  std::vector<Column> columns_;
  std::optional<events::CountLevel> level_;
  std::map<std::string, Kernel> kernels_;
  bool has_picked_ = false;
  std::map<std::tuple<const CountingTwin*, const std::string*, uint32_t>, Tally> lines_;
  std::chrono::steady_clock::time_point lines_delivered_;
};

}  // namespace gpuprof::counters
