#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "events/gpu_work.hpp"

namespace gpuprof::cuda {

// Ties the work in the bodies of conditional nodes, of which CUPTI names only the graph, to its launch.
//
// The launches of one graph run in order. So work belongs to the first that had not ended when it began.
class GraphBodies {
 public:
  struct Body {
    events::GpuWork work;
    std::optional<std::string> kernel_name;
  };

  struct BodyLaunch {
    uint32_t correlation = 0;
    uint32_t stream = 0;
    uint64_t issued = 0;
    uint64_t end = 0;
  };

  // Returns the ticket by which the next two know it.
  uint16_t add_launch(uint32_t graph, const BodyLaunch& launch);
  void cancel_launch(uint16_t ticket);
  // These three return the work whose launch is known now. That of an unknown graph stays as it is.
  std::vector<Body> end_launch(uint16_t ticket, uint64_t end);
  std::vector<Body> add_work(uint32_t graph, Body body);
  // For when no more ends will come.
  std::vector<Body> give_up();

 private:
  struct Graph {
    std::deque<BodyLaunch> launches;
    // That many at the front have their ends, which rise.
    size_t ended = 0;
    std::deque<Body> waiting;
  };

  struct Ticket {
    uint32_t graph;
    uint32_t correlation;
  };

  static bool tie(const Graph& graph, events::GpuWork& work, bool must);
  static void release(Graph& graph, bool must, std::vector<Body>& tied);

  std::mutex mutex_;
  std::map<uint32_t, Graph> graphs_;
  std::map<uint16_t, Ticket> tickets_;
  uint16_t last_ticket_ = 0;
};

}  // namespace gpuprof::cuda
