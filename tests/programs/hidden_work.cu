// GPU work that is easily lost: hidden_work SCENARIO. It needs a real GPU.

#include <csignal>
#include <map>
#include <string>

#include "workload/graph_nodes.cuh"

__device__ int total;
__device__ int launches;
__device__ int rounds;

__global__ void plain() { atomicAdd(&total, 100); }
__global__ void child() { atomicAdd(&total, 1); }

__global__ void parent() {
  child<<<1, 1>>>();
  child<<<1, 1>>>();
}

__global__ void begin_loop() {
  ++launches;
  rounds = 0;
}

// The n-th launch has n rounds, and every second takes the branch.
__global__ void loop_round(cudaGraphConditionalHandle goes_on, cudaGraphConditionalHandle branches) {
  cudaGraphSetConditional(goes_on, ++rounds < launches);
  cudaGraphSetConditional(branches, rounds % 2 == 0);
}

namespace {

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void nested() {
  for (int i = 0; i < 5; ++i) plain<<<1, 1>>>();
  for (int i = 0; i < 3; ++i) parent<<<1, 1>>>();
  int sum = 0;
  CHECK(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  CHECK(sum != 506);
}

template <class... Arguments>
cudaGraphNode_t add_kernel(cudaGraph_t graph, void (*kernel)(Arguments...), Arguments... arguments) {
  void* addresses[] = {&arguments..., nullptr};
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(kernel), 1, 1, 0, addresses};
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  return node;
}

// Returns its body.
cudaGraph_t add_condition(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphConditionalNodeType type,
                          cudaGraphConditionalHandle handle) {
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  parameters.conditional.handle = handle;
  parameters.conditional.type = type;
  parameters.conditional.size = 1;
  add_node(graph, after, parameters);
  return parameters.conditional.phGraph_out[0];
}

void conditions() {
  cudaGraph_t graph = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  cudaGraphConditionalHandle goes_on = 0;
  CHECK(cudaGraphConditionalHandleCreate(&goes_on, graph, 1, cudaGraphCondAssignDefault));
  const cudaGraph_t loop =
      add_condition(graph, add_kernel(graph, begin_loop), cudaGraphCondTypeWhile, goes_on);
  cudaGraphConditionalHandle branches = 0;
  CHECK(cudaGraphConditionalHandleCreate(&branches, loop, 0, 0));
  add_kernel(
      add_condition(loop, add_kernel(loop, loop_round, goes_on, branches), cudaGraphCondTypeIf, branches),
      plain);
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  const cudaStream_t streams[] = {new_stream(), cudaStreamPerThread, nullptr};
  for (int i = 0; i < 20; ++i) CHECK(cudaGraphLaunch(executable, streams[i / 2 % 3]));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaDeviceSynchronize());
}

// Waits for 50 kernels in this way, and dies at once.
void die_after(const std::string& wait) {
  const cudaStream_t stream = new_stream();
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreate(&event));
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, 1));
  for (int i = 0; i < 50; ++i) plain<<<1, 1, 0, stream>>>();
  CHECK(cudaEventRecord(event, stream));
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady) {
    status = wait == "stream"         ? cudaStreamSynchronize(stream)
             : wait == "event"        ? cudaEventSynchronize(event)
             : wait == "stream_query" ? cudaStreamQuery(stream)
             : wait == "event_query"  ? cudaEventQuery(event)
                                      : cudaFree(memory);
  }
  CHECK(status);
  raise(SIGTERM);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc != 2);
  const std::map<std::string, void (*)()> scenarios = {{"nested", nested}, {"conditions", conditions}};
  const auto scenario = scenarios.find(argv[1]);
  scenario != scenarios.end() ? scenario->second() : die_after(argv[1]);
}
