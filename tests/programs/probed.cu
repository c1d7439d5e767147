// Scenes with known answers for kernels that time themselves: probed SCENE. It runs on a GPU, and on the
// stand-in, which knows that a kernel's first two parameters give its time.

#include <gpuprof.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "workload/cuda_checks.cuh"

extern "C" cudaError_t __real_cudaDeviceReset();

__device__ void pass_time(unsigned nanoseconds) {
  const auto now = [] {
    unsigned long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const auto end = now() + nanoseconds; now() < end;) continue;
}

template <int kNumber>
__global__ void spin(unsigned nanoseconds, unsigned factor_of_first_block) {
  pass_time(blockIdx.x + blockIdx.y == 0 ? nanoseconds * factor_of_first_block : nanoseconds);
}

// It faults unless the rest count up from 0.
template <class... Rest>
__global__ void wide(unsigned nanoseconds, unsigned factor, Rest... rest) {
  unsigned expected = 0;
  if (((rest != expected++) || ...)) __trap();
  pass_time(nanoseconds * factor);
}

__device__ __noinline__ void leave_if(bool leaves) {
  if (leaves) asm volatile("exit;");
}

__global__ void without_probes(unsigned nanoseconds, unsigned leaves) {
  leave_if(leaves != 0);
  pass_time(nanoseconds);
}

// Some threads of a warp return before the barrier that the others wait at.
__global__ void mix(unsigned rounds, unsigned count, float* values) {
  __shared__ float shared[256];
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  float value = sinf(static_cast<float>(index));
  for (unsigned round = 0; round < rounds; ++round) {
    shared[threadIdx.x] = value;
    __syncthreads();
    value = value * 0.37F + shared[threadIdx.x / 2] / 3;
    __syncthreads();
  }
  values[index] = value;
}

namespace {

constexpr unsigned kMicrosecond = 1000;
constexpr unsigned kMillisecond = 1000 * kMicrosecond;

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void streams() {
  const cudaStream_t first = new_stream();
  const cudaStream_t second = new_stream();
  for (int i = 0; i < 3; ++i) {
    spin<1><<<dim3(2, 2), dim3(32, 2), 128, first>>>(2 * kMillisecond, 1);  // the first stream's
    spin<2><<<1, 1, 0, second>>>(500 * kMicrosecond, 1);
  }
  nvtxNameCudaStreamA(second, "second");
  CHECK(cudaStreamSynchronize(first));
  spin<3><<<1, 1>>>(kMillisecond, 1);
  void* memory = nullptr;
  char bytes[100];
  CHECK(cudaMalloc(&memory, sizeof bytes));
  CHECK(cudaMemcpy(bytes, memory, sizeof bytes, cudaMemcpyDeviceToHost));
  // Nothing waits for this one.
  spin<3><<<1, 1>>>(30 * kMillisecond, 1);
}

template <unsigned... kRest>
void launch_wide(std::integer_sequence<unsigned, kRest...> /*unused*/) {
  wide<<<7, 1>>>(kMicrosecond, 1, kRest...);
}

void routes() {
  unsigned time = 100 * kMicrosecond;
  unsigned factor = 1;
  void* arguments[] = {&time, &factor};
  CHECK(cudaLaunchKernel(spin<1>, 1, 1, arguments));
  CHECK(cudaLaunchCooperativeKernel(spin<1>, 2, 1, arguments));
  const cudaLaunchConfig_t configuration{3, 1, 0, nullptr, nullptr, 0};
  CHECK(cudaLaunchKernelEx(&configuration, spin<1>, time, factor));
  CHECK(cudaFuncSetAttribute(spin<1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60'000));
  spin<1><<<4, 1, 60'000>>>(time, factor);
  CHECK(cudaGetLastError());
  spin<1><<<5, 2000>>>(time, factor);
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(cudaDeviceReset());
  spin<1><<<6, 1>>>(time, factor);
  launch_wide(std::make_integer_sequence<unsigned, 40>());
  CHECK(cudaDeviceSynchronize());
}

// As when a library that was not linked with probes resets the GPU.
void unseen_reset() {
  for (const cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread}) {
    for (const bool binds_context : {false, true}) {
      for (int i = 0; i < 2; ++i) spin<1><<<1, 1, 0, stream>>>(kMillisecond, 1);
      CHECK(cudaDeviceSynchronize());
      // The stamps are collected meanwhile.
      usleep(500'000);
      CHECK(__real_cudaDeviceReset());
      if (binds_context) CHECK(cudaSetDevice(0));
      spin<2><<<1, 1, 0, stream>>>(2 * kMillisecond, 1);
    }
  }
  CHECK(cudaDeviceSynchronize());
}

template <class Launch>
cudaGraph_t captured(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void graphs() {
  const cudaStream_t both[] = {new_stream(), new_stream()};
  const auto two_kernels = [&](unsigned time) {
    return captured(both[0], [&] {
      spin<1><<<1, 1, 0, both[0]>>>(time, 1);
      // The stamps of earlier launches are collected meanwhile.
      usleep(50'000);
      spin<2><<<2, 1, 0, both[0]>>>(2 * time, 1);
    });
  };
  const cudaGraph_t graph = two_kernels(kMillisecond);
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 4; ++i) CHECK(cudaGraphLaunch(executable, both[i % 2]));
  cudaGraphExecUpdateResultInfo result{};
  CHECK(cudaGraphExecUpdate(executable, two_kernels(3 * kMillisecond), &result));
  CHECK(cudaGraphLaunch(executable, both[0]));

  cudaGraphNode_t root = nullptr;
  size_t roots = 1;
  CHECK(cudaGraphGetRootNodes(graph, &root, &roots));
  unsigned time = 5 * kMillisecond;
  unsigned factor = 1;
  void* arguments[] = {&time, &factor};
  const cudaKernelNodeParams changed{reinterpret_cast<void*>(spin<3>), 3, 1, 0, arguments, nullptr};
  CHECK(cudaGraphExecKernelNodeSetParams(executable, root, &changed));
  CHECK(cudaGraphLaunch(executable, both[0]));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaDeviceSynchronize());
}

// Graphs that come and go take more than there is for their slots. The last has stamps from a pause.
void stale() {
  const cudaStream_t stream = new_stream();
  const cudaGraph_t graph = captured(stream, [&] {
    spin<1><<<1, 1, 0, stream>>>(kMicrosecond, 1);
    for (int i = 0; i < 200; ++i) spin<2><<<8192, 1, 0, stream>>>(1, 1);
  });
  cudaGraphExec_t executable = nullptr;
  for (int i = 0; i < 100; ++i) {
    if (i > 0) CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  gpuprof_pause();
  CHECK(cudaGraphLaunch(executable, stream));
  gpuprof_resume();
  cudaGraphNode_t root = nullptr;
  size_t roots = 1;
  CHECK(cudaGraphGetRootNodes(graph, &root, &roots));
  CHECK(cudaGraphNodeSetEnabled(executable, root, 0));
  CHECK(cudaGraphLaunch(executable, stream));
}

// A launch in clusters, and one that may start early, on a stream and then in a graph.
void hopper() {
  const cudaStream_t stream = new_stream();
  const auto launch = [&] {
    cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension, {}, {.clusterDim = {2, 1, 1}}};
    const cudaLaunchConfig_t configuration{4, 32, 0, stream, &attribute, 1};
    CHECK(cudaLaunchKernelEx(&configuration, spin<1>, kMillisecond, 1U));
    attribute = {cudaLaunchAttributeProgrammaticStreamSerialization,
                 {},
                 {.programmaticStreamSerializationAllowed = 1}};
    CHECK(cudaLaunchKernelEx(&configuration, spin<2>, 2 * kMillisecond, 1U));
  };
  launch();
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, captured(stream, launch)));
  for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaDeviceSynchronize());
}

void threads() {
  std::vector<std::thread> all;
  for (unsigned number = 1; number <= 4; ++number) {
    all.emplace_back([number, stream = new_stream()] {
      for (int i = 0; i < 500; ++i) spin<1><<<number, 1, 0, stream>>>(20 * kMicrosecond, 1);
    });
  }
  for (std::thread& thread : all) thread.join();
}

// Each launch of the graph takes a megabyte, and none can end before the last is issued.
void overflow() {
  const cudaStream_t stream = new_stream();
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, captured(stream, [&] {
    for (int i = 0; i < 1000; ++i) spin<1><<<8192, 1, 0, stream>>>(1, 1);
  })));
  spin<2><<<1, 1, 0, stream>>>(1500 * kMillisecond, 1);
  for (int i = 0; i < 40; ++i) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaDeviceSynchronize());
  sleep(1);
  CHECK(cudaGraphLaunch(executable, stream));
}

void preloaded() {
  cudaFuncAttributes unused{};
  CHECK(cudaFuncGetAttributes(&unused, spin<2>));
  spin<1><<<1, 1, 0, new_stream()>>>(200 * kMillisecond, 1);
  spin<2><<<1, 1, 0, new_stream()>>>(kMicrosecond, 1);
}

void sizes() {
  const cudaStream_t stream = new_stream();
  const auto launch = [&] {
    for (const int blocks : {4, 5, 8, 9}) spin<1><<<blocks, 1, 0, stream>>>(kMicrosecond, 1);
  };
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, captured(stream, launch)));
  launch();
  CHECK(cudaGraphLaunch(executable, stream));
}

void unprobed() {
  for (int i = 0; i < 2; ++i) without_probes<<<1, 1>>>(kMicrosecond, 0);
  spin<1><<<1, 1>>>(kMicrosecond, 1);
}

void blocks() {
  for (int i = 0; i < 5; ++i) {
    spin<1><<<dim3(5, 2), 64>>>(kMillisecond, 10);
    spin<2><<<5, 64>>>(kMillisecond, 1);
  }
  CHECK(cudaDeviceSynchronize());
}

void killed() {
  for (int i = 0; i < 10; ++i) spin<1><<<1, 1>>>(kMicrosecond, 1);
  spin<2><<<1, 1>>>(3000 * kMillisecond, 1);
  usleep(1'500'000);
  std::raise(SIGKILL);
}

void end_abruptly() {
  for (int i = 0; i < 10; ++i) spin<1><<<1, 1>>>(kMicrosecond, 1);
  CHECK(cudaDeviceSynchronize());
  spin<2><<<1, 1>>>(1000 * kMillisecond, 1);
  _exit(0);
}

void kill_worker() {
  int ends[2];
  char byte = 0;
  CHECK(pipe(ends));
  const pid_t worker = fork();
  if (worker == 0) {
    for (int i = 0; i < 10; ++i) spin<1><<<1, 1>>>(kMicrosecond, 1);
    CHECK(cudaDeviceSynchronize());
    CHECK(write(ends[1], &byte, 1) != 1);
    sleep(10);
  }
  CHECK(read(ends[0], &byte, 1) != 1);
  CHECK(kill(worker, SIGKILL));
  wait(nullptr);
}

// Each byte of the output stands for a kernel that has been waited for.
void launch_and_tell() {
  for (int i = 0; i < 1'000'000; ++i) {
    spin<1><<<1, 1>>>(kMicrosecond, 1);
    CHECK(cudaDeviceSynchronize());
    CHECK(write(STDOUT_FILENO, ".", 1) != 1);
  }
}

void forked() {
  if (fork() == 0) {
    spin<1><<<1, 1>>>(kMicrosecond, 1);
    std::exit(0);
  }
  int status = 1;
  wait(&status);
  CHECK(status);
}

void results() {
  constexpr unsigned kCount = 100'003;
  std::vector<unsigned> bits(kCount);
  float* values = nullptr;
  CHECK(cudaMalloc(&values, kCount * sizeof(float)));
  for (int i = 0; i < 20; ++i) mix<<<kCount / 256 + 1, 256>>>(1000, kCount, values);
  CHECK(cudaMemcpy(bits.data(), values, kCount * sizeof(float), cudaMemcpyDeviceToHost));
  for (const unsigned word : bits) std::printf("%x\n", word);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes = {{"preloaded", preloaded},
                                                    {"sizes", sizes},
                                                    {"streams", streams},
                                                    {"routes", routes},
                                                    {"graphs", graphs},
                                                    {"threads", threads},
                                                    {"overflow", overflow},
                                                    {"unprobed", unprobed},
                                                    {"blocks", blocks},
                                                    {"killed", killed},
                                                    {"forked", forked},
                                                    {"results", results},
                                                    {"stale", stale},
                                                    {"hopper", hopper},
                                                    {"unseen_reset", unseen_reset},
                                                    {"end_abruptly", end_abruptly},
                                                    {"kill_worker", kill_worker},
                                                    {"launch_and_tell", launch_and_tell}};
  CHECK(argc != 2);
  scenes.at(argv[1])();
}
