#include "cuda/twin_graphs.hpp"

#include <cstring>
#include <memory>

#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

using ChooseTwin = std::function<TwinNode(const KernelNode&)>;

CUDA_KERNEL_NODE_PARAMS parameters_of(const KernelNode& kernel, const TwinNode& twin,
                                      TwinArguments& arguments) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  parameters.func = static_cast<CUfunction>(twin.twin->function);
  std::tie(parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) =
      std::tie(kernel.grid.x, kernel.grid.y, kernel.grid.z);
  std::tie(parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ) =
      std::tie(kernel.block.x, kernel.block.y, kernel.block.z);
  parameters.sharedMemBytes = kernel.shared_bytes;
  parameters.kernelParams = arguments.addresses();
  return parameters;
}

bool has_other_active_gpu() {
  int devices = 0;
  int active = 0;
  GPUPROF_CALL(driver(), cuDeviceGetCount, &devices);
  for (CUdevice device = 0; device < devices; ++device) {
    unsigned flags = 0;
    int is_active = 0;
    GPUPROF_CALL(probe_api(), cuDevicePrimaryCtxGetState, device, &flags, &is_active);
    active += is_active;
  }
  return active > 1;
}

// A twin in another context would stamp memory that is not there.
KernelNode describe_node(const CUDA_KERNEL_NODE_PARAMS& node) {
  const bool is_ours = node.ctx != nullptr ? reinterpret_cast<Context>(node.ctx) == current_context()
                                           : !has_other_active_gpu();
  const void* function = node.func != nullptr ? node.func : function_of_kernel(node.kern);
  return {is_ours && node.extra == nullptr ? function : nullptr,
          {node.gridDimX, node.gridDimY, node.gridDimZ},
          {node.blockDimX, node.blockDimY, node.blockDimZ},
          node.sharedMemBytes,
          node.kernelParams};
}

void replace_kernel(CUgraphNode node, const ChooseTwin& choose) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  GPUPROF_CALL(probe_api(), cuGraphKernelNodeGetParams, node, &parameters);
  const KernelNode kernel = describe_node(parameters);
  const TwinNode twin = choose(kernel);
  if (twin.twin == nullptr) return;
  // The arguments lie in the node, which frees them as it takes new ones.
  std::vector<std::string> values;
  std::vector<void*> addresses;
  values.reserve(twin.twin->parameter_sizes.size());
  for (const size_t size : twin.twin->parameter_sizes)
    addresses.push_back(
        values.emplace_back(static_cast<const char*>(kernel.arguments[values.size()]), size).data());
  TwinArguments arguments(*twin.twin, addresses.data(), twin.probe);
  parameters = parameters_of(kernel, twin, arguments);
  GPUPROF_CALL(probe_api(), cuGraphKernelNodeSetParams, node, &parameters);
}

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  size_t count = 0;
  GPUPROF_CALL(probe_api(), cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) GPUPROF_CALL(probe_api(), cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

void replace_kernels(CUgraph graph, const ChooseTwin& choose) {
  for (CUgraphNode node : nodes_of(graph)) {
    CUgraphNodeType type{};
    GPUPROF_CALL(probe_api(), cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) replace_kernel(node, choose);
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    CUgraph child = nullptr;
    GPUPROF_CALL(probe_api(), cuGraphChildGraphNodeGetGraph, node, &child);
    replace_kernels(child, choose);
  }
}

}  // namespace

bool put_twins(void* executable, void* graph, const std::function<void(const KernelNode&)>& survey,
               const ChooseTwin& choose) {
  const BesideCaptures beside_captures;
  cuuint64_t flags = 0;
  GPUPROF_CALL(probe_api(), cuGraphExecGetFlags, static_cast<CUgraphExec>(executable), &flags);
  CUgraph copy = nullptr;
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 ||
      probe_api().cuGraphClone(&copy, static_cast<CUgraph>(graph)) != CUDA_SUCCESS)
    return false;
  std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> owner(copy, probe_api().cuGraphDestroy);
  replace_kernels(copy, [&](const KernelNode& kernel) {
    survey(kernel);
    return TwinNode();
  });
  replace_kernels(copy, choose);
  CUgraphExecUpdateResultInfo why{};
  const bool is_updated =
      probe_api().cuGraphExecUpdate(static_cast<CUgraphExec>(executable), copy, &why) == CUDA_SUCCESS;
  GPUPROF_CALL(probe_api(), cuGraphDestroy, owner.release());
  return is_updated;
}

bool put_twin(void* executable, void* node, const KernelNode& kernel, const TwinNode& twin) {
  if (kernel.arguments == nullptr && !twin.twin->parameter_sizes.empty()) return false;
  TwinArguments arguments(*twin.twin, kernel.arguments, twin.probe);
  const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(kernel, twin, arguments);
  return probe_api().cuGraphExecKernelNodeSetParams(static_cast<CUgraphExec>(executable),
                                                    static_cast<CUgraphNode>(node),
                                                    &parameters) == CUDA_SUCCESS;
}

GraphSurvey survey_graph(void* graph) {
  GraphSurvey survey;
  for (CUgraphNode node : nodes_of(static_cast<CUgraph>(graph))) {
    CUgraphNodeType type{};
    GPUPROF_CALL(probe_api(), cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) survey.kernel_nodes.push_back(node);
    survey.has_child_graphs |= type == CU_GRAPH_NODE_TYPE_GRAPH;
    survey.has_conditional_nodes |= type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
  }
  return survey;
}

KernelNode kernel_of_node(void* node) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  GPUPROF_CALL(probe_api(), cuGraphKernelNodeGetParams, static_cast<CUgraphNode>(node), &parameters);
  return describe_node(parameters);
}

void* copy_graph(void* graph) {
  const BesideCaptures beside_captures;
  CUgraph copy = nullptr;
  return probe_api().cuGraphClone(&copy, static_cast<CUgraph>(graph)) == CUDA_SUCCESS ? copy : nullptr;
}

void destroy_graph(void* graph) { GPUPROF_CALL(probe_api(), cuGraphDestroy, static_cast<CUgraph>(graph)); }

LastLaunch::LastLaunch() {
  CUevent event = nullptr;
  GPUPROF_CALL(probe_api(), cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  end_ = event;
}

void LastLaunch::follow(void* stream, uint32_t stream_id) {
  if (stream_id_.value_or(stream_id) != stream_id)
    GPUPROF_CALL(probe_api(), cuStreamWaitEvent, static_cast<CUstream>(stream), static_cast<CUevent>(end_),
                 0);
  stream_id_ = stream_id;
}

void LastLaunch::mark_end(void* stream) {
  GPUPROF_CALL(probe_api(), cuEventRecord, static_cast<CUevent>(end_), static_cast<CUstream>(stream));
}

bool LastLaunch::destroy_if_ended() {
  const BesideCaptures beside_captures;
  const CUresult state = probe_api().cuEventQuery(static_cast<CUevent>(end_));
  if (state == CUDA_ERROR_NOT_READY) return false;
  check(state, "cuEventQuery");
  destroy();
  return true;
}

void LastLaunch::destroy() { GPUPROF_CALL(probe_api(), cuEventDestroy, static_cast<CUevent>(end_)); }

}  // namespace gpuprof::cuda
