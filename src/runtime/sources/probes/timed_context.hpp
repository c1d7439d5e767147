#pragma once

#include "runtime/sources/probes/call.hpp"
#include "runtime/sources/probes/graph_stamps.hpp"
#include "runtime/sources/probes/kernels.hpp"

namespace gpuprof::runtime {

// Launches twins in the places of one context's kernels. It must be current in all of these, and they may
// throw cuda::Error. Those that launch return why the launch is not timed, or null.
class TimedContext {
 public:
  TimedContext(channel::Sender& spool, ProbedKernels& kernels, const events::GpuContext& description,
               const std::atomic<uint32_t>& next_call, spool::ClockSample epoch);

  uint32_t id() const { return id_; }
  cuda::Context handle() const { return handle_; }
  Collector& collector() { return collector_; }
  // True only for a stream that a twin was launched in, though not for each of those.
  bool knows_stream(uint32_t id) const {
    return known_streams_[id % known_streams_.size()].load(std::memory_order_relaxed) == id;
  }

  // `launch` has its stream and correlation.
  const char* launch_kernel(PendingLaunch& launch, const ProbedKernels::Kernel& kernel,
                            const cuda::LaunchConfiguration& configuration, void* const* arguments);
  [[gnu::noinline]] const char* launch_graph(PendingLaunch& launch, void* executable, void* stream,
                                             WrappedCall& call);

  void note_wait(stamps::Wait wait) { collector_.lane_of_this_thread().add(wait); }

  // For a launch of a graph that is not to be timed.
  [[gnu::noinline]] void let_graph_pass(void* executable, void* stream, uint32_t stream_id,
                                        WrappedCall& call);

  // After the program has made or changed an executable graph, and so has put its own kernels there.
  void time_graph(void* executable, void* graph);
  void time_node(void* executable, void* node, const cuda::KernelNode& parameters,
                 const ProbedKernels::Kernel& kernel);
  void forget_graph(void* executable);

 private:
  struct Graph {
    Graph(GraphMemory& memory, const cuda::SideChannel& channel) : home(memory, channel) {}

    std::mutex mutex;
    GraphHome home;
    // Null if it has no twins. Launches that are pending keep the slots that they had.
    std::shared_ptr<GraphSlots> slots;
    // For each node that was changed by itself: the index of its slot, and the bytes that it may take.
    std::map<void*, std::pair<size_t, uint32_t>> changed_nodes;
  };

  std::shared_ptr<Graph> find_graph(void* executable);
  std::shared_ptr<Graph> find_or_add_graph(void* executable);
  cuda::TwinNode twin_for(const cuda::KernelNode& node, GraphSlots& slots, GraphHome& home);
  [[gnu::cold, gnu::noinline]] void reserve_blocks(ThreadQueue& queue, PendingLaunch& launch,
                                                   events::ProbeArgument& probe);
  void add(ThreadQueue& queue, PendingLaunch& launch);
  // Makes the call. False if it fails. The span is released unless it is true.
  bool start_graph(Graph& graph, const PendingLaunch& launch, void* stream, WrappedCall& call);

  channel::Sender& spool_;
  ProbedKernels& kernels_;
  const std::atomic<uint32_t>& next_call_;
  const uint32_t id_;
  const cuda::Context handle_ = cuda::current_context();
  // No stream has the id 0.
  std::array<std::atomic<uint32_t>, 256> known_streams_{};
  Collector collector_;

  GraphMemory graph_memory_;
  std::mutex graphs_mutex_;
  std::map<void*, std::shared_ptr<Graph>> graphs_;
};

}  // namespace gpuprof::runtime
