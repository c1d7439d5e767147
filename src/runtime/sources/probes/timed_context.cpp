#include "runtime/sources/probes/timed_context.hpp"

#include "cuda/error.hpp"

namespace gpuprof::runtime {
namespace {

constexpr const char* kRingIsFull = "launches that were not timed because the ring of stamps was full";
constexpr const char* kNeedsRoom = "launches that fit the GPU only without probes";
constexpr const char* kHasNoTwins = "launches of graphs that could not be given probes";
// They take 12 of the ring's 32 MiB.
constexpr uint64_t kMaxBlocks = 1U << 19U;

Slot slot_for(const ProbedKernels::Kernel& kernel, events::Extent grid, events::Extent block,
              size_t shared_bytes) {
  return {
      kernel.name.id,       grid, block, kernel.twin.static_shared_bytes, static_cast<uint32_t>(shared_bytes),
      kernel.twin.registers};
}

cuda::TwinNode node_for(const ProbedKernels::Kernel& kernel, const Slot& slot, const GraphHome& home) {
  cuda::TwinNode node{&kernel.twin, slot.argument()};
  node.probe.slot = home.address_of(slot);
  return node;
}

// Null for a graph that has no kernels.
const char* why_without_slots(const GraphSlots* slots) {
  if (slots == nullptr) return kHasNoTwins;
  return slots->kernels > 0 ? "launches of graphs whose kernels have no probes" : nullptr;
}

// Launches a graph whose stamps are to be dropped.
void pass(GraphHome& home, void* stream, uint32_t stream_id, WrappedCall& call) {
  home.before_launch(stream, stream_id, false);
  if (call.make() == 0) home.after_launch(stream, {});
}

}  // namespace

TimedContext::TimedContext(channel::Sender& spool, ProbedKernels& kernels,
                           const events::GpuContext& description, const std::atomic<uint32_t>& next_call,
                           spool::ClockSample epoch)
    : spool_(spool),
      kernels_(kernels),
      next_call_(next_call),
      id_(description.id),
      collector_(spool, description, epoch) {}

const char* TimedContext::launch_kernel(PendingLaunch& launch, const ProbedKernels::Kernel& kernel,
                                        const cuda::LaunchConfiguration& configuration,
                                        void* const* arguments) {
  if (!kernel.twin.can_replace(configuration.grid, configuration.block, configuration.shared_bytes))
    return kNeedsRoom;
  launch.kernel = slot_for(kernel, configuration.grid, configuration.block, configuration.shared_bytes);
  launch.may_start_early = configuration.attribute_count > 0 && configuration.may_start_early();
  ThreadQueue& queue = collector_.lane_of_this_thread();
  const std::optional<Ring::Span> span = queue.reserve(launch.kernel.bytes());
  if (!span) return kRingIsFull;
  launch.span = *span;
  events::ProbeArgument probe = launch.kernel.argument();
  probe.slot = collector_.address_of(*span);
  if (kernel.twin.stamps_blocks && kernel.name.selects_next_launch()) reserve_blocks(queue, launch, probe);
  queue.prepare_for_launch();
  if (cuda::launch_twin(kernel.twin, configuration, arguments, probe)) [[likely]] {
    // A store each time would take the cache line from other threads.
    if (!knows_stream(launch.stream)) known_streams_[launch.stream % known_streams_.size()] = launch.stream;
    add(queue, launch);
    return nullptr;
  }
  collector_.release(launch.span);
  collector_.release(launch.blocks);
  return kNeedsRoom;
}

void TimedContext::add(ThreadQueue& queue, PendingLaunch& launch) {
  launch.first_later_call = next_call_;
  queue.add(std::move(launch));
}

void TimedContext::reserve_blocks(ThreadQueue& queue, PendingLaunch& launch, events::ProbeArgument& probe) {
  const uint64_t blocks = launch.kernel.grid.volume();
  if (blocks == 0) return;
  const auto span = blocks <= kMaxBlocks ? queue.reserve(blocks * sizeof(events::BlockStamp)) : std::nullopt;
  if (!span) {
    return spool_.add(spool::Loss{
        blocks <= kMaxBlocks ? "launches whose blocks were not recorded because the ring of stamps was full"
                             : "launches whose blocks were not recorded because there are over 524288",
        1});
  }
  launch.blocks = *span;
  probe.blocks = collector_.address_of(*span);
  probe.late = {};
}

bool TimedContext::start_graph(Graph& graph, const PendingLaunch& launch, void* stream, WrappedCall& call) {
  try {
    graph.home.before_launch(stream, launch.stream, true);
    if (call.make() == 0) return true;
  } catch (const cuda::Error&) {
    collector_.release(launch.span);
    throw;
  }
  collector_.release(launch.span);
  return false;
}

const char* TimedContext::launch_graph(PendingLaunch& launch, void* executable, void* stream,
                                       WrappedCall& call) {
  const std::shared_ptr<Graph> graph = find_graph(executable);
  if (!graph) return kHasNoTwins;
  const std::lock_guard lock(graph->mutex);
  ThreadQueue& queue = collector_.lane_of_this_thread();
  const bool has_slots = graph->slots && !graph->slots->slots.empty();
  const std::optional<Ring::Span> span = has_slots ? queue.reserve(graph->slots->bytes) : std::nullopt;
  if (!span) {
    pass(graph->home, stream, launch.stream, call);
    return has_slots ? kRingIsFull : why_without_slots(graph->slots.get());
  }
  launch.span = *span;
  launch.graph = graph->slots;
  if (!start_graph(*graph, launch, stream, call)) return nullptr;
  call.note_timed();
  try {
    graph->home.after_launch(stream, span);
  } catch (const cuda::Error&) {
    // Some of the stamps may still come, so the span stays taken.
    add(queue, launch);
    throw;
  }
  add(queue, launch);
  return nullptr;
}

void TimedContext::let_graph_pass(void* executable, void* stream, uint32_t stream_id, WrappedCall& call) {
  const std::shared_ptr<Graph> graph = find_graph(executable);
  if (!graph) return;
  const std::lock_guard lock(graph->mutex);
  pass(graph->home, stream, stream_id, call);
}

// A node that gets none leaves no stamps, and that is counted at each launch.
cuda::TwinNode TimedContext::twin_for(const cuda::KernelNode& node, GraphSlots& slots, GraphHome& home) {
  ++slots.kernels;
  try {
    const ProbedKernels::Kernel* kernel = kernels_.of_function(id_, node.kernel);
    if (kernel != nullptr && kernel->twin.can_replace(node.grid, node.block, node.shared_bytes) &&
        home.append(slots, slot_for(*kernel, node.grid, node.block, node.shared_bytes)))
      return node_for(*kernel, slots.slots.back(), home);
  } catch (const cuda::Error& error) {
    spool_.add(spool::Note{
        std::string("kernels of graphs whose probes could not be looked up (") + error.what() + ")", 1});
  }
  return {};
}

void TimedContext::time_graph(void* executable, void* graph) {
  const std::shared_ptr<Graph> timed = find_or_add_graph(executable);
  const std::lock_guard lock(timed->mutex);
  timed->slots = nullptr;
  timed->changed_nodes.clear();
  auto slots = std::make_shared<GraphSlots>();
  const auto choose = [&](const cuda::KernelNode& node) { return twin_for(node, *slots, timed->home); };
  uint64_t bytes = 0;
  const auto survey = [&](const cuda::KernelNode& node) {
    timed->home.expect(bytes += Slot{0, node.grid, node.block}.bytes());
  };
  if (cuda::put_twins(executable, graph, survey, choose)) timed->slots = std::move(slots);
}

void TimedContext::time_node(void* executable, void* node, const cuda::KernelNode& parameters,
                             const ProbedKernels::Kernel& kernel) {
  const std::shared_ptr<Graph> graph = find_graph(executable);
  if (!graph) return;
  const std::lock_guard lock(graph->mutex);
  if (!graph->slots || !kernel.twin.can_replace(parameters.grid, parameters.block, parameters.shared_bytes))
    return;
  if (graph->slots.use_count() > 1) graph->slots = std::make_shared<GraphSlots>(*graph->slots);
  std::vector<Slot>& slots = graph->slots->slots;
  Slot slot = slot_for(kernel, parameters.grid, parameters.block, parameters.shared_bytes);
  auto& [index, room] = graph->changed_nodes[node];
  if (slot.bytes() > room) {
    if (!graph->home.append(*graph->slots, slot)) return;
    index = slots.size() - 1;
    room = slot.bytes();
  }
  slot.offset = slots[index].offset;
  slots[index] = slot;
  // If it fails, the node leaves no stamps, and that is counted at each launch.
  cuda::put_twin(executable, node, parameters, node_for(kernel, slot, graph->home));
}

std::shared_ptr<TimedContext::Graph> TimedContext::find_graph(void* executable) {
  const std::lock_guard lock(graphs_mutex_);
  const auto found = graphs_.find(executable);
  return found != graphs_.end() ? found->second : nullptr;
}

std::shared_ptr<TimedContext::Graph> TimedContext::find_or_add_graph(void* executable) {
  if (std::shared_ptr<Graph> known = find_graph(executable)) return known;
  auto graph = std::make_shared<Graph>(graph_memory_, collector_.channel());
  const std::lock_guard lock(graphs_mutex_);
  return graphs_[executable] = std::move(graph);
}

void TimedContext::forget_graph(void* executable) {
  const std::lock_guard lock(graphs_mutex_);
  if (const auto graph = graphs_.extract(executable)) graph.mapped()->home.give_up();
}

}  // namespace gpuprof::runtime
