#include "cuda/graphs.hpp"

#include <set>
#include <unordered_map>
#include <utility>

#include "cuda/activity.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

// A marker sets this many words to the mark and its ticket.
constexpr size_t kMarkerWords = 3;
constexpr uint32_t kMark = 0xa7c5'0000;
constexpr uint32_t kTicketBits = 0xffff;

struct GraphApi {
  Library library;
  GPUPROF_FUNCTION(cuGraphGetNodes);
  GPUPROF_FUNCTION(cuGraphNodeGetType);
  GPUPROF_FUNCTION(cuGraphChildGraphNodeGetGraph);
  GPUPROF_FUNCTION(cuThreadExchangeStreamCaptureMode);
  GPUPROF_FUNCTION(cuMemHostAlloc);
  GPUPROF_FUNCTION(cuMemsetD32Async);
};

struct GraphIdApi {
  Library library;
  GPUPROF_FUNCTION(cuptiGetGraphExecId);
};

const GraphApi& graph_api() {
  static const auto* api = new GraphApi{driver().library};
  return *api;
}

struct Executable {
  // Outside conditional nodes.
  uint32_t work_nodes = 0;
  uint32_t kernel_nodes = 0;
  bool has_conditions = false;
  void* marker_memory = nullptr;
  std::set<void*> disabled_nodes{};
};

struct Executables {
  std::mutex mutex;
  std::unordered_map<void*, Executable> by_handle;
  // By the id of the context, with which it is freed.
  std::unordered_map<uint32_t, void*> marker_memory;
};

Executables& executables() {
  static auto* shared = new Executables;
  return *shared;
}

// Of the launch that this thread is in.
struct OpenLaunch {
  uint32_t work_nodes = 0;
  void* marker_memory = nullptr;
  std::optional<uint16_t> ticket{};
};
thread_local OpenLaunch open_launch;

void add_nodes(CUgraph graph, Executable& executable) {
  size_t count = 0;
  GPUPROF_CALL(graph_api(), cuGraphGetNodes, graph, nullptr, &count);
  if (count == 0) return;
  std::vector<CUgraphNode> nodes(count);
  GPUPROF_CALL(graph_api(), cuGraphGetNodes, graph, nodes.data(), &count);
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    GPUPROF_CALL(graph_api(), cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
        type == CU_GRAPH_NODE_TYPE_MEMSET) {
      ++executable.work_nodes;
      executable.kernel_nodes += type == CU_GRAPH_NODE_TYPE_KERNEL ? 1 : 0;
    } else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      executable.has_conditions = true;
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      GPUPROF_CALL(graph_api(), cuGraphChildGraphNodeGetGraph, node, &child);
      add_nodes(child, executable);
    }
  }
}

// In any but the relaxed mode, an allocation would spoil a capture that is open.
void* allocate_marker_memory() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  GPUPROF_CALL(graph_api(), cuThreadExchangeStreamCaptureMode, &mode);
  void* memory = nullptr;
  const CUresult result = graph_api().cuMemHostAlloc(&memory, kMarkerWords * sizeof(uint32_t),
                                                     CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  GPUPROF_CALL(graph_api(), cuThreadExchangeStreamCaptureMode, &mode);
  check(result, "cuMemHostAlloc");
  return memory;
}

void add_executable(const ApiCall& call) {
  const ToolCall ours;
  Executable executable;
  add_nodes(static_cast<CUgraph>(call.handle(1)), executable);
  Executables& shared = executables();
  const std::lock_guard lock(shared.mutex);
  Executable& added = shared.by_handle[*static_cast<void**>(call.handle(0))] = std::move(executable);
  if (!added.has_conditions || call.context == nullptr) return;
  void*& memory = shared.marker_memory[id_of(call.context)];
  if (memory == nullptr) memory = allocate_marker_memory();
  added.marker_memory = memory;
}

}  // namespace

void note_graph_change(const ApiCall& call) {
  if (!call.succeeded || call.arguments == nullptr) return;
  if (call.function.effect == Effect::instantiates_graph) return add_executable(call);
  Executables& shared = executables();
  const std::lock_guard lock(shared.mutex);
  const auto found = shared.by_handle.find(call.handle(0));
  if (found == shared.by_handle.end()) return;
  if (call.function.effect == Effect::destroys_graph) {
    shared.by_handle.erase(found);
  } else if (static_cast<const cuGraphNodeSetEnabled_params*>(call.arguments)->isEnabled != 0) {
    found->second.disabled_nodes.erase(call.handle(1));
  } else {
    found->second.disabled_nodes.insert(call.handle(1));
  }
}

uint32_t begin_graph_launch(const ApiCall& call, uint64_t ticks) {
  open_launch = {};
  uint32_t kernels = 0;
  {
    Executables& shared = executables();
    const std::lock_guard lock(shared.mutex);
    const auto found = shared.by_handle.find(call.handle(0));
    if (found == shared.by_handle.end()) return 0;
    const Executable& graph = found->second;
    const auto enabled = [&](uint32_t nodes) {
      return nodes - std::min<uint32_t>(nodes, graph.disabled_nodes.size());
    };
    kernels = enabled(graph.kernel_nodes);
    open_launch = {enabled(graph.work_nodes), graph.marker_memory};
  }
  // Serial records name the launch themselves.
  if (open_launch.marker_memory == nullptr || call.context == nullptr ||
      kernel_timing() != KernelTiming::concurrent_records)
    return kernels;
  static const auto* const kIds = new GraphIdApi{cupti().library};
  uint32_t graph = 0;
  GPUPROF_CALL(*kIds, cuptiGetGraphExecId, static_cast<CUgraphExec>(call.handle(0)), &graph);
  const uint32_t stream =
      remembered_id_of_stream(call.context, call.handle(1), call.function.uses_per_thread_stream);
  open_launch.ticket = graph_bodies().add_launch(graph, {call.correlation, stream, ticks});
  return kernels;
}

uint32_t end_graph_launch(const ApiCall& call) {
  const OpenLaunch launch = std::exchange(open_launch, {});
  const bool runs = call.succeeded && !call.was_captured;
  if (!launch.ticket) return runs ? launch.work_nodes : 0;
  if (!runs) {
    graph_bodies().cancel_launch(*launch.ticket);
    return 0;
  }
  const ToolCall ours;
  auto* stream = static_cast<CUstream>(call.handle(1));
  if (stream == nullptr && call.function.uses_per_thread_stream) stream = CU_STREAM_PER_THREAD;
  const CUresult result = graph_api().cuMemsetD32Async(reinterpret_cast<CUdeviceptr>(launch.marker_memory),
                                                       kMark | *launch.ticket, kMarkerWords, stream);
  if (result != CUDA_SUCCESS) graph_bodies().cancel_launch(*launch.ticket);
  check(result, "cuMemsetD32Async");
  return launch.work_nodes;
}

GraphBodies& graph_bodies() {
  static auto* shared = new GraphBodies;
  return *shared;
}

std::optional<uint16_t> ticket_of_end_marker(uint32_t value, uint64_t bytes) {
  if (bytes != kMarkerWords * sizeof value || (value & ~kTicketBits) != kMark) return {};
  return static_cast<uint16_t>(value);
}

}  // namespace gpuprof::cuda
