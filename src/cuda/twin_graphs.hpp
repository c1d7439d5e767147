// Puts twins into executable graphs. The program's own graph is never changed. Every function may throw
// Error.
#pragma once

#include <functional>

#include "cuda/twins.hpp"

namespace gpuprof::cuda {

// As cudaKernelNodeParams is laid out.
struct KernelNode {
  const void* kernel = nullptr;
  events::Extent grid;
  events::Extent block;
  unsigned shared_bytes = 0;
  void* const* arguments = nullptr;
};

struct TwinNode {
  // Null for a kernel that is to stay.
  const Twin* twin = nullptr;
  events::ProbeArgument probe{};
};

// Updates `executable` from a copy of `graph` in which each kernel is what `choose` gives. A node's `kernel`
// is its function, or null if that belongs to another context. False, with `executable` as it was, if CUDA
// cannot copy or update such a graph. `survey` sees every node before `choose` sees the first.
bool put_twins(void* executable, void* graph, const std::function<void(const KernelNode&)>& survey,
               const std::function<TwinNode(const KernelNode&)>& choose);
// The same for one node.
bool put_twin(void* executable, void* node, const KernelNode& kernel, const TwinNode& twin);

struct GraphSurvey {
  // Without those of child graphs.
  std::vector<void*> kernel_nodes;
  bool has_child_graphs = false;
  bool has_conditional_nodes = false;
};

GraphSurvey survey_graph(void* graph);
// Its arguments last as long as the node is not changed.
KernelNode kernel_of_node(void* node);
// Null if CUDA cannot copy such a graph.
void* copy_graph(void* graph);
void destroy_graph(void* graph);

// The last launch of an executable graph, with what gpuprof put behind it in its stream.
class LastLaunch {
 public:
  LastLaunch();
  LastLaunch(const LastLaunch&) = delete;
  LastLaunch& operator=(const LastLaunch&) = delete;

  // Before the next: CUDA puts it behind the last one, but not behind what followed that.
  void follow(void* stream, uint32_t stream_id);
  void mark_end(void* stream);
  // Not left to a destructor, as the context may have ended by then.
  bool destroy_if_ended();
  void destroy();

 private:
  void* end_ = nullptr;
  std::optional<uint32_t> stream_id_;
};

}  // namespace gpuprof::cuda
