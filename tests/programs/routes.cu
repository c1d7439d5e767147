// CUDA programs that need a real GPU: routes SCENARIO. A kernel's number of blocks tells which launch it was.

#include <nvtx3/nvToolsExtCudaRt.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "workload/cuda_checks.cuh"

__global__ void routed() {}

template <int kNumber>
__global__ void numbered(int* out) {
  if (out != nullptr) *out = kNumber;
}

__device__ void spin_for(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

__global__ void spin(long long cycles) { spin_for(cycles); }

// From Hopper on, it lets the next kernel of its stream start at once.
__global__ void spin_and_share(long long cycles) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  spin_for(cycles);
}

namespace {

constexpr long long kMilliseconds = 2'000'000;

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void multiply_with_cublas() {
  void* library = dlopen("libcublas.so", RTLD_LAZY);
  CHECK(library == nullptr);
  void* handle = nullptr;
  float* vector = nullptr;
  const float factor = 2;
  CHECK(cudaMalloc(&vector, 1024 * sizeof(float)));
  CHECK(reinterpret_cast<int (*)(void**)>(dlsym(library, "cublasCreate_v2"))(&handle));
  CHECK(reinterpret_cast<int (*)(void*, int, const float*, float*, int)>(dlsym(library, "cublasSscal_v2"))(
      handle, 1024, &factor, vector, 1));
}

void launches() {
  routed<<<1, 32>>>();  // chevrons
  const cudaLaunchConfig_t configuration{.gridDim = 2, .blockDim = 32};
  CHECK(cudaLaunchKernelEx(&configuration, routed));                                    // extended
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(routed), 3, 32, nullptr));  // cooperative
  cudaFunction_t function = nullptr;
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(routed)));
  CHECK(DRIVER(cuLaunchKernel)(function, 4, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));  // driver
  numbered<7><<<5, 32>>>(nullptr);                                                           // template
  multiply_with_cublas();
}

void copies() {
  char* gpu = nullptr;
  char* pinned = nullptr;
  static char pageable[4096];
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc bytes = cudaCreateChannelDesc<char>();
  CHECK(cudaMalloc(&gpu, 8192));
  CHECK(cudaMallocHost(&pinned, 8192));
  CHECK(cudaMallocArray(&array, &bytes, 64, 64));
  const cudaStream_t stream = new_stream();
  CHECK(cudaMemcpyAsync(gpu, pinned, 1001, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpyAsync(pageable, gpu, 1002, cudaMemcpyDefault, stream));
  CHECK(cudaMemcpyAsync(gpu + 4096, gpu, 1003, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaMemcpy2DAsync(gpu, 8, pinned, 4, 4, 251, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpy2DToArrayAsync(array, 0, 0, pinned, 16, 16, 63, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpyPeerAsync(gpu + 4096, 0, gpu, 0, 1009, stream));
  CHECK(cudaMemsetAsync(gpu, 1, 1010, stream));

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(gpu, pinned, 1011, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemsetAsync(gpu, 1, 1012, stream));
  routed<<<1, 32, 0, stream>>>();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, stream));
}

void copies_between_contexts() {
  CUdeviceptr memory[2] = {};
  CUcontext contexts[2] = {};
  for (int i = 0; i < 2; ++i) {
    contexts[i] = create_context();
    CHECK(DRIVER(cuMemAlloc)(&memory[i], 4096));
  }
  CHECK(DRIVER(cuMemcpyDtoD)(memory[1], memory[0], 1001));
  CHECK(DRIVER(cuMemcpyPeer)(memory[0], contexts[0], memory[1], contexts[1], 1002));
  CHECK(cudaDeviceSynchronize());
}

void waits() {
  const cudaStream_t first = new_stream();
  const cudaStream_t second = new_stream();
  nvtxNameCudaStreamA(first, "first stream");
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreate(&event));
  spin<<<1, 1, 0, first>>>(kMilliseconds);
  CHECK(cudaEventRecord(event, first));
  spin<<<2, 1, 0, first>>>(kMilliseconds);
  CHECK(cudaStreamWaitEvent(second, event));
  spin<<<3, 1, 0, second>>>(kMilliseconds);
  CHECK(cudaEventSynchronize(event));
  CHECK(cudaStreamSynchronize(first));
  CHECK(cudaStreamDestroy(first));
  spin<<<4, 1>>>(kMilliseconds);
  CHECK(cudaStreamSynchronize(nullptr));
  spin<<<5, 1, 0, new_stream()>>>(kMilliseconds);
  CHECK(cudaDeviceSynchronize());
  // The driver gives these the same handle again.
  for (unsigned blocks = 6; blocks < 10; ++blocks) {
    const cudaStream_t brief = new_stream();
    spin<<<blocks, 1, 0, brief>>>(kMilliseconds);
    CHECK(cudaStreamSynchronize(brief));
    CHECK(cudaStreamDestroy(brief));
  }
}

void overlap() {
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{
      .gridDim = 1, .blockDim = 32, .stream = new_stream(), .attrs = &attribute, .numAttrs = 1};
  for (int i = 0; i < 3; ++i) CHECK(cudaLaunchKernelEx(&configuration, spin_and_share, 10 * kMilliseconds));
}

void long_kernel() { spin<<<1, 1>>>(500 * kMilliseconds); }

void hang() {
  routed<<<1, 32>>>();
  CHECK(cudaDeviceSynchronize());
  usleep(600'000);
  spin<<<1, 1>>>(20'000 * kMilliseconds);  // hung
  usleep(1'000'000);
  raise(SIGKILL);
}

// The GPU is never idle, so CUPTI always holds an unfinished record.
void killed_while_busy() {
  cudaEvent_t events[2];
  for (cudaEvent_t& event : events) CHECK(cudaEventCreate(&event));
  constexpr int kKernels = 2500;
  for (int i = 0; i <= kKernels; ++i) {
    spin<<<1, 1>>>(kMilliseconds);
    CHECK(cudaEventRecord(events[i % 2]));
    if (i > 0) CHECK(cudaEventSynchronize(events[(i + 1) % 2]));
  }
  raise(SIGKILL);
}

void polls() {
  cudaStream_t stream = new_stream();
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreate(&event));
  spin<<<1, 1, 0, stream>>>(50 * kMilliseconds);
  CHECK(cudaEventRecord(event, stream));
  spin<<<1, 1, 0, stream>>>(50 * kMilliseconds);
  long of_event = 1;
  long of_stream = 1;
  for (int device = 0; cudaEventQuery(event) == cudaErrorNotReady; ++of_event) CHECK(cudaGetDevice(&device));
  while (cudaStreamQuery(stream) == cudaErrorNotReady) ++of_stream;
  std::printf("%ld %ld\n", of_event, of_stream);
}

// It keeps asking for the streams that have ended, as a loop over several GPUs does.
void polls_of_several() {
  const std::array streams = {new_stream(), new_stream(), new_stream()};
  for (size_t i = 0; i < streams.size(); ++i) spin<<<1, 1, 0, streams[i]>>>((i + 1) * 50 * kMilliseconds);
  long queries = 0;
  for (size_t ended = 0; ended < streams.size();) {
    ended = 0;
    for (cudaStream_t stream : streams) {
      CHECK(cudaSetDevice(0));
      ended += cudaStreamQuery(stream) == cudaSuccess ? 1 : 0;
      ++queries;
    }
  }
  std::printf("%ld\n", queries);
}

[[gnu::noinline]] void count_gpus() {
  int count = 0;
  CHECK(cudaGetDeviceCount(&count));
}

[[gnu::noinline]] void use_gpu() {
  cudaFuncAttributes attributes{};
  CHECK(cudaFuncGetAttributes(&attributes, routed));
  numbered<1><<<1, 32>>>(nullptr);
  CHECK(cudaDeviceSynchronize());
}

void start_up() {
  count_gpus();
  use_gpu();
}

void start_up_on_threads() {
  std::thread other(use_gpu);
  use_gpu();
  other.join();
}

[[gnu::noinline]] void thrower() { throw std::runtime_error("thrown"); }

[[gnu::noinline]] void launch_after_catch() {
  try {
    thrower();
  } catch (const std::runtime_error&) {
    routed<<<1, 32>>>();
  }
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc != 2);
  const std::map<std::string, void (*)()> scenarios = {{"launches", launches},
                                                       {"copies", copies},
                                                       {"waits", waits},
                                                       {"polls", polls},
                                                       {"polls_of_several", polls_of_several},
                                                       {"overlap", overlap},
                                                       {"long_kernel", long_kernel},
                                                       {"hang", hang},
                                                       {"busy", killed_while_busy},
                                                       {"start_up", start_up},
                                                       {"start_up_on_threads", start_up_on_threads},
                                                       {"catch", launch_after_catch},
                                                       {"contexts", copies_between_contexts}};
  scenarios.at(argv[1])();
}
