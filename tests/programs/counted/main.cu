// Usage: counted EVENT,...|- SCENE...
// Counts each scene by probes, and prints its name, a checksum of the data, PAPI's status and the values.

#include <cuda.h>
#include <papi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "kernels.cuh"

#define CHECK(call)                                                                   \
  do {                                                                                \
    if (const int status_ = static_cast<int>(call); status_ != 0) {                   \
      std::fprintf(stderr, "line %d: %s failed with %d\n", __LINE__, #call, status_); \
      std::exit(1);                                                                   \
    }                                                                                 \
  } while (false)

void launch_stranger(float* data);

namespace {

constexpr int kFloats = 1 << 20;
constexpr int kLength = 1000;
float* data;
cudaStream_t streams[2];
cudaGraphExec_t early_graph;
int set = PAPI_NULL;
std::vector<long long> values;

void run_axpy(cudaStream_t stream = nullptr, float* on = data) { axpy<<<4, 256, 0, stream>>>(on, kLength); }

cudaGraph_t capture(const std::function<void()>& work) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(streams[0], &graph));
  return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

void change_node() {
  const cudaGraph_t graph = capture([] { run_axpy(streams[0]); });
  const cudaGraphExec_t executable = instantiate(graph);
  cudaGraphNode_t node;
  size_t count = 1;
  CHECK(cudaGraphGetNodes(graph, &node, &count));
  int length = 10;
  void* arguments[] = {&data, &length};
  const cudaKernelNodeParams parameters{
      reinterpret_cast<void*>(axpy), dim3(1), dim3(32), 0, arguments, nullptr};
  CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
  CHECK(cudaGraphLaunch(executable, streams[0]));
  CHECK(cudaGraphExecDestroy(executable));
}

void update_graph() {
  const cudaGraphExec_t executable = instantiate(capture([] { run_axpy(streams[0]); }));
  CHECK(cudaGraphLaunch(executable, streams[0]));
  cudaGraphExecUpdateResultInfo why;
  CHECK(cudaGraphExecUpdate(executable, capture([] { axpy<<<1, 32, 0, streams[0]>>>(data, 10); }), &why));
  CHECK(cudaGraphLaunch(executable, streams[0]));
}

void allocate_in_graph() {
  CHECK(cudaGraphLaunch(instantiate(capture([] {
                          void* memory;
                          CHECK(cudaMallocAsync(&memory, 64, streams[0]));
                          run_axpy(streams[0]);
                          CHECK(cudaFreeAsync(memory, streams[0]));
                        })),
                        streams[0]));
}

// Every read meanwhile must see whole launches.
void launch_from_threads() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([i] {
      for (int launch = 0; launch < 500; ++launch) run_axpy(cudaStreamPerThread, data + 4096 * i);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (int read = 0; read < 100 && set != PAPI_NULL; ++read) {
    CHECK(PAPI_read(set, values.data()));
    CHECK(values[0] % (2 * kLength));
  }
  for (std::thread& thread : threads) thread.join();
}

void cooperate() {
  int blocks = 0;
  int multiprocessors = 0;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, together, 256, 0));
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  void* argument = &data;
  CHECK(cudaLaunchCooperativeKernel(together, blocks * multiprocessors, 256, &argument));
}

void accumulate() {
  run_axpy();
  CHECK(PAPI_reset(set));
  std::vector<long long> sums(values.size());
  for (int round = 1; round <= 3; ++round) {
    run_axpy();
    CHECK(PAPI_accum(set, sums.data()));
    CHECK(sums[0] != 2 * kLength * round);
  }
  run_axpy();
}

void launch_by_driver() {
  void* launch = nullptr;
  cudaFunction_t function = nullptr;
  CHECK(cudaGetDriverEntryPointByVersion("cuLaunchKernel", &launch, 12000, cudaEnableDefault));
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(axpy)));
  struct {
    float* data;
    int length;
  } arguments{data, kLength};
  size_t bytes = sizeof(float*) + sizeof(int);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  CHECK(reinterpret_cast<decltype(&cuLaunchKernel)>(launch)(function, 4, 1, 1, 256, 1, 1, 0, nullptr, nullptr,
                                                            extra));
}

void read_in_capture() {
  run_axpy(streams[0]);
  capture([] { CHECK(set != PAPI_NULL && PAPI_read(set, values.data()) != PAPI_ECNFLCT); });
}

void set_up() {
  CHECK(cudaMalloc(&data, kFloats * sizeof(float)));
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const cudaGraph_t graph = capture([] {
    run_axpy(streams[0]);
    run_axpy(streams[0]);
  });
  early_graph = instantiate(graph);
  CHECK(cudaGraphDestroy(graph));
}

const std::map<std::string, std::function<void()>> kScenes = {
    {"nothing", [] {}},
    {"axpy", [] { run_axpy(); }},
    {"large", [] { axpy<<<kFloats / 2 / 1024, 1024>>>(data, kFloats / 2); }},
    {"uneven", [] { uneven<<<1, 70>>>(data); }},
    {"leave_early", [] { leave_early<<<1, 128>>>(data); }},
    {"thin_out", [] { thin_out<<<1, 64>>>(data); }},
    {"long_loop", [] { long_loop<<<1, 32>>>(data, (1U << 27U) + 1); }},
    {"copy_ahead", [] { copy_ahead<<<1, 32>>>(data); }},
    {"by_driver", launch_by_driver},
    {"read_in_capture", read_in_capture},
    {"guarded", [] { guarded<<<1, 32>>>(data); }},
    {"by_table", [] { by_table<<<1, 30>>>(data); }},
    {"many_branches", [] { many_branches<<<2, 64>>>(data, 3); }},
    {"call", [] { call<<<1, 64>>>(data); }},
#ifdef __CUDACC_RDC__
    {"call_far", [] { call_far<<<1, 64>>>(data); }},
    {"call_unprobed", [] { call_unprobed<<<1, 64>>>(data); }},
#endif
    {"either_space", [] { either_space<<<1, 32>>>(data, 10); }},
    {"product", [] { product<<<1, 32>>>(data); }},
    {"strided", [] { strided<<<1, 32>>>(data); }},
    {"make_nan", [] { make_nan<<<1, 32>>>(data); }},
    {"dynamic_shared",
     [] {
       for (const int bytes : {90000, 100000}) {
         CHECK(cudaFuncSetAttribute(dynamic_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
         dynamic_shared<<<1, 32, bytes>>>(data);
       }
     }},
    {"meet",
     [] {
       for (int own = 0; own < 2; ++own) meet<<<1, 1, 0, streams[own]>>>(data, own);
     }},
    {"graph",
     [] {
       for (int launch = 0; launch < 3; ++launch) CHECK(cudaGraphLaunch(early_graph, streams[launch % 2]));
     }},
    {"changed_node", change_node},
    {"updated_graph", update_graph},
    {"allocating_graph", allocate_in_graph},
    {"threads", launch_from_threads},
    {"cooperative", cooperate},
    {"accumulate", accumulate},
    {"reset_device",
     [] {
       run_axpy();
       CHECK(cudaDeviceReset());
       set_up();
       CHECK(cudaMemset(data, 0, kFloats * sizeof(float)));
       run_axpy();
     }},
    {"stranger", [] { launch_stranger(data); }},
    {"region", [] {
       CHECK(PAPI_hl_region_begin("axpy"));
       run_axpy();
       CHECK(PAPI_hl_region_end("axpy"));
     }}};

void add_events(const std::string& list) {
  CHECK(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
  CHECK(PAPI_create_eventset(&set));
  std::istringstream names(list);
  for (std::string name; std::getline(names, name, ','); values.push_back(0))
    CHECK(PAPI_add_named_event(set, ("cuda:::" + name + ":mode=probed").c_str()));
}

void play(const char* scene) {
  std::vector<float> host(kFloats);
  for (int i = 0; i < kFloats; ++i) host[i] = static_cast<float>(i % 13) / 16;
  CHECK(cudaMemcpy(data, host.data(), kFloats * sizeof(float), cudaMemcpyHostToDevice));
  // A launch between the intervals must add nothing.
  if (set != PAPI_NULL) CHECK(cudaGraphLaunch(early_graph, streams[0]));
  if (set != PAPI_NULL)
    CHECK(cudaMemcpyAsync(data, host.data(), 8 * kLength, cudaMemcpyHostToDevice, streams[0]));
  CHECK(cudaDeviceSynchronize());
  if (set != PAPI_NULL) CHECK(PAPI_start(set));
  kScenes.at(scene)();
  CHECK(cudaGetLastError());
  const int status = set != PAPI_NULL ? PAPI_stop(set, values.data()) : PAPI_OK;
  if (status != PAPI_OK) CHECK(PAPI_reset(set) != PAPI_OK || PAPI_stop(set, values.data()) != PAPI_OK);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(host.data(), data, kFloats * sizeof(float), cudaMemcpyDeviceToHost));
  const std::string_view bytes(reinterpret_cast<char*>(host.data()), kFloats * sizeof(float));
  std::printf("%s %zu %d", scene, std::hash<std::string_view>()(bytes), status);
  for (const long long value : values) std::printf(" %lld", value);
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  set_up();
  if (std::strcmp(argv[1], "-") != 0) add_events(argv[1]);
  for (int i = 2; i < argc; ++i) play(argv[i]);
}
