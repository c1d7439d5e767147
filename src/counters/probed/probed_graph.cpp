#include "counters/probed/probed_graph.hpp"

#include <utility>

namespace gpuprof::counters {
namespace {

constexpr const char* kGraphNotUpdated = "a graph could not be given probes";

}  // namespace

void ProbedGraph::take(void* graph, const FindContext& context, events::CountLevel level) {
  if (copy_ != nullptr) cuda::destroy_graph(std::exchange(copy_, nullptr));
  level_.reset();
  areas_.clear();
  misses_.clear();
  const cuda::GraphSurvey survey = cuda::survey_graph(graph);
  if (survey.has_conditional_nodes) return miss("a graph has conditional nodes, whose kernels get no probes");
  copy_ = cuda::copy_graph(graph);
  if (copy_ != nullptr) return;
  // CUDA copies none that allocates memory, but its nodes can be changed while the program still has them.
  level_ = level;
  if (survey.has_child_graphs)
    miss("a graph has both memory nodes and child graphs, whose kernels get no probes");
  for (void* node : survey.kernel_nodes) put_twin(context(), node, cuda::kernel_of_node(node));
}

void ProbedGraph::keep_twins(ProbedContext& context, events::CountLevel level) {
  if (copy_ == nullptr) return;
  prepare([&]() -> ProbedContext& { return context; }, level);
  cuda::destroy_graph(std::exchange(copy_, nullptr));
}

void ProbedGraph::note_change(ProbedContext& context, const cuda::DriverCall& call) {
  if (call.puts_child_graph()) miss("a child graph was replaced, and its kernels get no probes");
  if (const std::optional<cuda::KernelNode> kernel = call.new_kernel(); kernel && level_)
    put_twin(context, call.pointer(1), *kernel);
}

void ProbedGraph::put_twin(ProbedContext& context, void* node, const cuda::KernelNode& kernel) {
  const cuda::TwinNode twin = twin_for(context, kernel, *level_);
  if (twin.twin != nullptr && !cuda::put_twin(executable_, node, kernel, twin)) miss(kGraphNotUpdated);
}

cuda::TwinNode ProbedGraph::twin_for(ProbedContext& context, const cuda::KernelNode& node,
                                     events::CountLevel level) {
  try {
    if (node.kernel == nullptr)
      throw NotCounted("a graph has a kernel of another context, or with its arguments in one buffer");
    const CountingTwin& twin = context.twins().twin_of(context.twins().kernel_of(node.kernel), level);
    if (const std::string why = twin.obstacle(node.grid, node.block, node.shared_bytes); !why.empty())
      throw NotCounted(why);
    if (!areas_.contains(&twin)) areas_.emplace(&twin, context.new_area(twin));
    return {&twin.twin, areas_.at(&twin)->argument()};
  } catch (const NotCounted& error) {
    miss(error.what());
    return {};
  }
}

void ProbedGraph::prepare(const FindContext& context, std::optional<events::CountLevel> level) {
  if (copy_ == nullptr || (level ? level_ >= level : !level_)) return;
  // If the update fails, the old twins stay, and with them their areas.
  auto old_areas = areas_;
  auto old_misses = std::exchange(misses_, {});
  std::set<const cuda::Twin*> used;
  const auto choose = [&](const cuda::KernelNode& node) {
    const cuda::TwinNode twin = level ? twin_for(context(), node, *level) : cuda::TwinNode();
    used.insert(twin.twin);
    return twin;
  };
  if (cuda::put_twins(
          executable_, copy_, [](const cuda::KernelNode& /*node*/) {}, choose)) {
    std::erase_if(areas_, [&](const auto& entry) { return !used.contains(&entry.first->twin); });
    level_ = level;
    return;
  }
  areas_ = std::move(old_areas);
  misses_ = std::move(old_misses);
  if (level) miss(kGraphNotUpdated);
}

void ProbedGraph::give_up(const std::string& why) {
  miss(why);
  copy_ = nullptr;
}

void ProbedGraph::release() {
  if (copy_ != nullptr) cuda::destroy_graph(std::exchange(copy_, nullptr));
  if (last_launch_) last_launch_->destroy();
}

std::vector<std::shared_ptr<const Area>> ProbedGraph::areas() const {
  std::vector<std::shared_ptr<const Area>> all;
  for (const auto& [twin, area] : areas_) all.push_back(area);
  return all;
}

}  // namespace gpuprof::counters
