#include "workload/cuda_checks.cuh"
#include "workload/graph_nodes.cuh"
#include "workload/workload.h"

__device__ float values[WORK_BLOCKS * WORK_THREADS];

__global__ void fma_kernel() {
  float& value = values[blockIdx.x * WORK_THREADS + threadIdx.x];
  float result = value;
#pragma unroll
  for (int step = 0; step < 100; ++step) result = fmaf(result, 0.999F, 0.5F);
  value = result;
}

__device__ unsigned rounds;

__global__ void loop_body(cudaGraphConditionalHandle goes_on) {
  cudaGraphSetConditional(goes_on, ++rounds % WORK_GRAPH_KERNELS != 0);
}

__global__ void long_kernel(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

namespace {

char host_buffer[WORK_COPY_BYTES];
void* allocations[16];
int allocated;
cudaStream_t capture_stream;
cudaGraphExec_t graph;

// The runtime fails every call once another thread has called exit().
cudaError_t unless_exiting(cudaError_t status) {
  return status == cudaErrorCudartUnloading ? cudaSuccess : status;
}

void* device_buffer() {
  void* address = nullptr;
  CHECK(cudaGetSymbolAddress(&address, values));
  return address;
}

}  // namespace

void work_initialise() { CHECK(cudaFree(nullptr)); }

void work_launch() {
  fma_kernel<<<WORK_BLOCKS, WORK_THREADS>>>();
  CHECK(unless_exiting(cudaPeekAtLastError()));
}

void work_wait() { CHECK(unless_exiting(cudaDeviceSynchronize())); }
void work_copy_in() {
  CHECK(cudaMemcpy(device_buffer(), host_buffer, WORK_COPY_BYTES, cudaMemcpyHostToDevice));
}
void work_copy_out() {
  CHECK(cudaMemcpy(host_buffer, device_buffer(), WORK_COPY_BYTES, cudaMemcpyDeviceToHost));
}
void work_memset() { CHECK(cudaMemset(device_buffer(), 0, WORK_COPY_BYTES)); }

void work_allocate() { CHECK(cudaMalloc(&allocations[allocated++], WORK_COPY_BYTES)); }
void work_free() { CHECK(cudaFree(allocations[--allocated])); }

void work_begin_capture() {
  CHECK(cudaStreamCreateWithFlags(&capture_stream, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCapture(capture_stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < WORK_GRAPH_KERNELS; ++i) fma_kernel<<<WORK_BLOCKS, WORK_THREADS, 0, capture_stream>>>();
}

void work_end_capture() {
  cudaGraph_t captured = nullptr;
  CHECK(cudaStreamEndCapture(capture_stream, &captured));
  CHECK(cudaGraphInstantiate(&graph, captured, 0));
}

void work_launch_graph() { CHECK(cudaGraphLaunch(graph, capture_stream)); }

void work_make_loop() {
  CHECK(cudaStreamCreateWithFlags(&capture_stream, cudaStreamNonBlocking));
  cudaGraph_t outer = nullptr;
  CHECK(cudaGraphCreate(&outer, 0));
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, outer, 1, cudaGraphCondAssignDefault));
  add_node(outer, nullptr, loop);
  CHECK(cudaStreamBeginCaptureToGraph(capture_stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  loop_body<<<1, 1, 0, capture_stream>>>(loop.conditional.handle);
  CHECK(cudaStreamEndCapture(capture_stream, nullptr));
  CHECK(cudaGraphInstantiate(&graph, outer, 0));
}

void work_issue_nothing() {
  fma_kernel<<<0, WORK_THREADS>>>();
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(cudaMemcpy(device_buffer(), host_buffer, 0, cudaMemcpyHostToDevice));
  const auto address = reinterpret_cast<CUdeviceptr>(device_buffer());
  CHECK(DRIVER(cuMemcpyHtoD)(address, host_buffer, 0));
  CHECK(DRIVER(cuMemsetD8Async)(address, 0, 0, nullptr));
  CHECK(DRIVER(cuMemsetD2D8)(address, 64, 0, 4, 0));
  cudaGraph_t empty = nullptr;
  CHECK(cudaGraphCreate(&empty, 0));
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddEmptyNode(&node, empty, nullptr, 0));
  CHECK(cudaGraphInstantiate(&graph, empty, 0));
  CHECK(cudaGraphLaunch(graph, nullptr));
}

void work_launch_aside() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  long_kernel<<<1, 1, 0, stream>>>(10'000'000'000);
  CHECK(cudaPeekAtLastError());
}

void work_launch_in_new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  fma_kernel<<<WORK_BLOCKS, WORK_THREADS, 0, stream>>>();
  CHECK(cudaStreamDestroy(stream));
}

void work_load_by_asking(int question) {
  if (question != 0) return void(device_buffer());
  cudaFuncAttributes attributes{};
  CHECK(cudaFuncGetAttributes(&attributes, fma_kernel));
}

void work_reset_device() { CHECK(cudaDeviceReset()); }
void work_create_context() { create_context(); }
void work_destroy_context() { CHECK(DRIVER(cuCtxDestroy)(static_cast<CUcontext>(work_current_context()))); }
void work_use_device(int device) { CHECK(cudaSetDevice(device)); }

void* work_current_context() {
  CUcontext context = nullptr;
  return DRIVER(cuCtxGetCurrent)(&context) == CUDA_SUCCESS ? context : nullptr;
}

int work_cuda_is_initialised() {
  int count = 0;
  return static_cast<int>(DRIVER(cuDeviceGetCount)(&count) != CUDA_ERROR_NOT_INITIALIZED);
}
