// Stands in for the CUDA runtime and the driver under tests/programs/probed.cu. It is written from their
// manuals, and not from a recording: it tests gpuprof's side, and proves nothing about a GPU.
//
// Its GPU has four multiprocessors that each run one block at a time, and a timer that runs 50 ppm fast.
// STAND_IN_FAIL names a function that fails. With STAND_IN_GREEDY a twin has 40 registers, and room for one
// block on a multiprocessor where its kernel has room for two. With STAND_IN_NO_WAITING a load that would
// wait for running kernels is fatal. So is a lookup that fails, as compute-sanitizer would report it.
// STAND_IN_START_UP is the milliseconds that the first call takes.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "probes/abi/stamps.hpp"

using gpuprof::events::BlockStamp;
using gpuprof::events::ProbeArgument;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's
// names.
struct CUfunc_st {
  std::string name;
  std::vector<size_t> sizes{};
  unsigned max_shared_bytes = 48 << 10;
};

struct CUgraphNode_st {
  CUDA_KERNEL_NODE_PARAMS launch;
  std::vector<std::string> values{};
  std::vector<void*> addresses{};
  size_t index = 0;
  bool is_enabled = true;
};

struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  CUgraph_st graph;
  uint64_t busy_until = 0;
};

struct CUstream_st {
  unsigned long long id;
  uint64_t busy_until = 0;
  CUgraph capture = nullptr;
};

struct CUevent_st {
  uint64_t time = 0;
};

namespace {

constexpr int kMultiprocessors = 4;
// From a launch to its start, and from an end to the news of it.
constexpr uint64_t kLatency = 50'000;

struct Gpu {
  std::recursive_mutex mutex;
  std::string_view ptx;
  std::map<std::string, CUfunc_st> functions;
  std::map<const void*, std::string> stubs;
  std::list<CUstream_st> streams{{7}};
  std::multimap<uint64_t, std::function<void()>> future;
  unsigned long long context_id = 1;
  int open_captures = 0;
};

Gpu& gpu() {
  static Gpu* const kGpu = new Gpu;
  return *kGpu;
}

const auto kContext = reinterpret_cast<CUcontext>(0x1000);
thread_local int context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaLaunchConfig_t pushed_configuration;

uint64_t now() {
  const uint64_t host = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  return 1'700'000'000'000'000'000 + host + host / 20'000;
}

// Lets what is due happen, and then runs `body` under the lock.
template <class Body>
CUresult serve(const char* name, Body body) {
  static const char* const kFailing = std::getenv("STAND_IN_FAIL");
  if (kFailing != nullptr && std::string_view(name).starts_with(kFailing)) return CUDA_ERROR_UNKNOWN;
  const std::lock_guard lock(gpu().mutex);
  auto& future = gpu().future;
  for (const uint64_t time = now(); !future.empty() && future.begin()->first <= time;)
    future.extract(future.begin()).mapped()();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CUDA_SUCCESS;
  } else {
    return body();
  }
}

void start_up() {
  static std::once_flag started;
  std::call_once(started, [] {
    if (const char* milliseconds = std::getenv("STAND_IN_START_UP")) usleep(1000 * std::atoi(milliseconds));
  });
}

#define DRIVER(signature, ...)                    \
  CUresult signature {                            \
    return serve(__func__, [&] { __VA_ARGS__; }); \
  }
#define RUNTIME(signature, ...)                                                         \
  extern "C" cudaError_t signature {                                                    \
    start_up();                                                                         \
    context_depth = std::max(context_depth, 1);                                         \
    const auto error = static_cast<cudaError_t>(serve(__func__, [&] { __VA_ARGS__; })); \
    return error != cudaSuccess ? last_error = error : error;                           \
  }

void require(bool holds) {
  if (!holds) std::abort();
}

void refuse_during_capture() {
  require(gpu().open_captures == 0 || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUstream_st& stream_of(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD
             ? gpu().streams.front()
             : *handle;
}

CUstream new_stream() { return &gpu().streams.emplace_back(CUstream_st{gpu().streams.back().id + 1}); }

uint64_t when_free(CUstream stream) { return std::max(stream_of(stream).busy_until, now()); }

// The caller holds the lock once.
void wait_until(uint64_t time) {
  gpu().mutex.unlock();
  while (now() <= time + kLatency) usleep(50);
  gpu().mutex.lock();
}

void wait_for_all() { wait_until(std::ranges::max(gpu().streams, {}, &CUstream_st::busy_until).busy_until); }

// Reads the parameters from the program's own PTX.
CUfunction function_named(const std::string& name) {
  if (const auto known = gpu().functions.find(name); known != gpu().functions.end()) return &known->second;
  const size_t start = gpu().ptx.find(".entry " + name + "(");
  if (start == std::string_view::npos && !name.starts_with("gpuprof_")) return nullptr;
  CUfunc_st& function = gpu().functions[name] = {name};
  if (start == std::string_view::npos) return &function;
  const std::string list(gpu().ptx.substr(start, gpu().ptx.find(')', start) - start));
  for (size_t at = 0; (at = list.find(".param ", at + 1)) != std::string::npos;) {
    const std::string parameter = list.substr(at, list.find(',', at) - at);
    const size_t bracket = parameter.find('[');
    function.sizes.push_back(bracket != std::string::npos ? std::stoul(parameter.substr(bracket + 1))
                             : parameter.find("64 ") != std::string::npos ? 8
                                                                          : 4);
  }
  return &function;
}

std::vector<CUfunction> all_functions() {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<CUfunction> functions;
  for (std::string_view rest = gpu().ptx; rest.find(kEntry) != std::string_view::npos;) {
    rest.remove_prefix(rest.find(kEntry) + kEntry.size());
    functions.push_back(function_named(std::string(rest.substr(0, rest.find('(')))));
  }
  return functions;
}

bool is_greedy(CUfunction function) {
  return std::getenv("STAND_IN_GREEDY") != nullptr && function->name.find("__gpuprof") != std::string::npos;
}

CUfunction function_of(const void* stub) { return function_named(gpu().stubs.at(stub)); }

void set_node(CUgraphNode_st& node, const CUDA_KERNEL_NODE_PARAMS& launch) {
  node.launch = launch;
  node.values.clear();
  for (const size_t size : launch.func->sizes)
    node.values.emplace_back(static_cast<const char*>(launch.kernelParams[node.values.size()]), size);
}

template <class T>
T argument(const CUgraphNode_st& node, size_t index) {
  T value{};
  require(node.values.at(index).size() == sizeof value);
  std::memcpy(static_cast<void*>(&value), node.values[index].data(), sizeof value);
  return value;
}

void stamp_at(uint64_t time, const ProbeArgument& probe, size_t offset) {
  gpu().future.emplace(time, [=] {
    uint64_t& stamp = *reinterpret_cast<uint64_t*>(probe.slot + offset);
    stamp = std::max(stamp, time);
  });
}

// Returns when it ends.
uint64_t run(const CUgraphNode_st& node, uint64_t start) {
  const bool is_twin = node.launch.func->name.find("__gpuprof") != std::string::npos;
  const auto probe = is_twin ? argument<ProbeArgument>(node, node.values.size() - 1) : ProbeArgument();
  const uint64_t time = argument<unsigned>(node, 0);
  std::vector<uint64_t> free_at(kMultiprocessors, start);
  for (unsigned block = 0; block < std::min(node.launch.gridDimX * node.launch.gridDimY, 16U); ++block) {
    const auto first_free = std::ranges::min_element(free_at);
    const BlockStamp stamp{*first_free, *first_free + time * (block == 0 ? argument<unsigned>(node, 1) : 1),
                           static_cast<uint32_t>(first_free - free_at.begin())};
    *first_free = stamp.end;
    if (probe.blocks != 0)
      gpu().future.emplace(stamp.end, [=] { reinterpret_cast<BlockStamp*>(probe.blocks)[block] = stamp; });
  }
  const auto [first_end, last_end] = std::ranges::minmax(free_at);
  if (!is_twin) return last_end;
  stamp_at(start, probe, 0);
  // A slot has an end long before its kernel does.
  stamp_at(first_end, probe, gpuprof::events::kFirstCellOffset);
  stamp_at(last_end, probe,
           gpuprof::events::kFirstCellOffset + probe.cell_mask * gpuprof::events::kCellStride);
  return last_end;
}

CUresult move_stamps(CUstream stream, void** arguments) {
  auto* const from = *static_cast<char**>(arguments[0]);
  auto* const to = *static_cast<char**>(arguments[1]);
  const uint64_t bytes = *static_cast<uint64_t*>(arguments[2]);
  return serve("gpuprof_move", [&] {
    gpu().future.emplace(stream_of(stream).busy_until = when_free(stream) + 1, [=] {
      if (to != nullptr) std::memcpy(to, from, bytes);
      std::memset(from, 0, bytes);
    });
  });
}

// On a GPU that other processes use too, a kernel waits for this one's turn.
CUresult write_clock(uint64_t* reading) {
  if (std::getenv("STAND_IN_SHARED") == nullptr) return *reading = now(), CUDA_SUCCESS;
  std::thread([reading] {
    usleep(3000);
    std::atomic_ref(*reading).store(now());
  }).detach();
  return CUDA_SUCCESS;
}

CUresult launch(CUfunction function, const cudaLaunchConfig_t& shape, void** arguments) {
  const auto& [grid, block, shared_bytes, stream, attributes, count] = shape;
  if (function->name == "gpuprof_clock") return write_clock(*static_cast<uint64_t**>(arguments[0]));
  if (function->name == "gpuprof_move") return move_stamps(stream, arguments);
  if (block.x > 1024 || shared_bytes > function->max_shared_bytes) return CUDA_ERROR_INVALID_VALUE;
  CUgraphNode_st node{};
  set_node(node, {function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                  static_cast<unsigned>(shared_bytes), arguments, nullptr, nullptr, nullptr});
  if (CUgraph graph = stream_of(stream).capture) {
    node.index = graph->nodes.size();
    graph->nodes.push_back(node);
  } else {
    stream_of(stream).busy_until = run(node, when_free(stream) + kLatency);
  }
  return CUDA_SUCCESS;
}

void launch_graph(CUgraphExec executable, CUstream stream) {
  uint64_t time = std::max(when_free(stream), executable->busy_until) + kLatency;
  for (const CUgraphNode_st& node : executable->graph.nodes)
    time = node.is_enabled ? run(node, time + 500) : time;
  stream_of(stream).busy_until = executable->busy_until = time;
}

void describe(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
  node->addresses.clear();
  for (std::string& value : node->values) node->addresses.push_back(value.data());
  (*launch = node->launch).kernelParams = node->addresses.data();
}

void set_node_of(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& launch) {
  set_node(*std::ranges::find(executable->graph.nodes, node->index, &CUgraphNode_st::index), launch);
}

void* allocate(size_t bytes) {
  refuse_during_capture();
  return std::memset(std::malloc(bytes), 0x5a, bytes);
}

}  // namespace

// clang-format off
DRIVER(cuInit(unsigned), )
DRIVER(cuGetErrorName(CUresult, const char** name), *name = "CUDA_ERROR_UNKNOWN")
DRIVER(cuDriverGetVersion(int* version), *version = CUDA_VERSION)
DRIVER(cuDeviceGet(CUdevice* device, int ordinal), *device = ordinal)
DRIVER(cuDeviceGetCount(int* count), *count = 1)
DRIVER(cuDeviceGetName(char* name, int, CUdevice), std::strcpy(name, "Stand-in"))
DRIVER(cuDeviceGetUuid(CUuuid* uuid, CUdevice), *uuid = {})
DRIVER(cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice), *value = kMultiprocessors)
DRIVER(cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice), *context = kContext)
DRIVER(cuDevicePrimaryCtxRelease(CUdevice), )
DRIVER(cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* is_active), *is_active = 1)
DRIVER(cuCtxGetCurrent(CUcontext* context), *context = context_depth > 0 ? kContext : nullptr)
DRIVER(cuCtxGetApiVersion(CUcontext, unsigned*), )
DRIVER(cuCtxGetDevice(CUdevice* device), *device = 0)
DRIVER(cuCtxGetId(CUcontext, unsigned long long* id), *id = gpu().context_id)
DRIVER(cuCtxPushCurrent(CUcontext), ++context_depth)
DRIVER(cuCtxPopCurrent(CUcontext*), --context_depth)
DRIVER(cuCtxSynchronize(), wait_for_all())
DRIVER(cuEventCreate(CUevent* event, unsigned), *event = new CUevent_st)
DRIVER(cuEventDestroy(CUevent event), delete event)
DRIVER(cuEventQuery(CUevent event), refuse_during_capture(); return event->time <= now() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY)
DRIVER(cuEventRecord(CUevent event, CUstream stream), event->time = when_free(stream))
DRIVER(cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function),
       *value = which != CU_FUNC_ATTRIBUTE_NUM_REGS ? 0 : is_greedy(function) ? 40 : 16)
DRIVER(cuFuncGetModule(CUmodule*, CUfunction), )
DRIVER(cuFuncGetName(const char** name, CUfunction function), *name = function->name.c_str())
DRIVER(cuFuncGetParamInfo(CUfunction function, size_t index, size_t*, size_t* size), *size = function->sizes.at(index))
DRIVER(cuFuncLoad(CUfunction), require(std::getenv("STAND_IN_NO_WAITING") == nullptr || gpu().future.empty()))
DRIVER(cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int bytes), function->max_shared_bytes = bytes)
DRIVER(cuFuncSetCacheConfig(CUfunction, CUfunc_cache), )
DRIVER(cuGraphChildGraphNodeGetGraph(CUgraphNode, CUgraph*), return CUDA_ERROR_INVALID_VALUE)
DRIVER(cuGraphClone(CUgraph* copy, CUgraph graph), *copy = new CUgraph_st(*graph))
DRIVER(cuGraphDestroy(CUgraph graph), delete graph)
DRIVER(cuGraphExecGetFlags(CUgraphExec, cuuint64_t* flags), *flags = 0)
DRIVER(cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* launch),
       set_node_of(executable, node, *launch))
DRIVER(cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*), executable->graph = *graph)
DRIVER(cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count), *count = graph->nodes.size();
       if (nodes != nullptr) for (CUgraphNode_st& node : graph->nodes) *nodes++ = &node)
DRIVER(cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch), describe(node, launch))
DRIVER(cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* launch), set_node(*node, *launch))
DRIVER(cuGraphNodeGetType(CUgraphNode, CUgraphNodeType* type), *type = CU_GRAPH_NODE_TYPE_KERNEL)
DRIVER(cuKernelGetFunction(CUfunction* function, CUkernel kernel), *function = reinterpret_cast<CUfunction>(kernel))
DRIVER(cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** arguments, void**),
       return launch(function, {{c->gridDimX, c->gridDimY, c->gridDimZ}, {c->blockDimX, c->blockDimY, c->blockDimZ},
                                c->sharedMemBytes, c->hStream, nullptr, 0}, arguments))
DRIVER(cuMemAlloc(CUdeviceptr* address, size_t bytes), *address = reinterpret_cast<CUdeviceptr>(allocate(bytes)))
DRIVER(cuMemHostAlloc(void** memory, size_t bytes, unsigned), *memory = allocate(bytes))
DRIVER(cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned), *address = reinterpret_cast<CUdeviceptr>(memory))
DRIVER(cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream), std::memcpy(to, reinterpret_cast<void*>(from), bytes))
DRIVER(cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream), std::memcpy(reinterpret_cast<void*>(to), from, bytes))
DRIVER(cuModuleEnumerateFunctions(CUfunction* functions, unsigned, CUmodule), std::ranges::copy(all_functions(), functions))
DRIVER(cuModuleGetFunction(CUfunction* function, CUmodule, const char* name), require((*function = function_named(name)) != nullptr))
DRIVER(cuModuleGetFunctionCount(unsigned* count, CUmodule), *count = all_functions().size())
DRIVER(cuModuleLoadData(CUmodule*, const void*), refuse_during_capture())
DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int, size_t), *blocks = is_greedy(function) ? 1 : 2)
DRIVER(cuStreamCreateWithPriority(CUstream* stream, unsigned, int), *stream = new_stream())
DRIVER(cuStreamGetId(CUstream stream, unsigned long long* id), require(stream_of(stream).capture == nullptr); *id = stream_of(stream).id)
DRIVER(cuStreamGetPriority(CUstream, int* priority), *priority = -5)
DRIVER(cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status),
       *status = stream_of(stream).capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE)
DRIVER(cuStreamSynchronize(CUstream), refuse_during_capture())
DRIVER(cuStreamWaitEvent(CUstream stream, CUevent event, unsigned), stream_of(stream).busy_until = std::max(when_free(stream), event->time))
DRIVER(cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode), std::swap(*mode, capture_mode))

RUNTIME(cudaGetDevice(int* device), *device = 0)
RUNTIME(cudaSetDevice(int), )
RUNTIME(cudaDeviceReset(), wait_for_all(); ++gpu().context_id; gpu().streams.front().id += 100)
RUNTIME(cudaDeviceSynchronize(), wait_for_all())
RUNTIME(cudaMalloc(void** memory, size_t bytes), *memory = allocate(bytes))
RUNTIME(cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind), wait_until(when_free(nullptr)); std::memcpy(to, from, bytes))
RUNTIME(cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned), *stream = new_stream())
RUNTIME(cudaStreamSynchronize(cudaStream_t stream), wait_until(when_free(stream)))
RUNTIME(cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode), stream->capture = new CUgraph_st; ++gpu().open_captures)
RUNTIME(cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph), *graph = stream->capture; stream->capture = nullptr; --gpu().open_captures)
RUNTIME(cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* root, size_t*), *root = &graph->nodes.front())
RUNTIME(cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long), *executable = new CUgraphExec_st{*graph})
RUNTIME(cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo*), executable->graph = *graph)
RUNTIME(cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, const cudaKernelNodeParams* p),
        set_node_of(executable, node, {function_of(p->func), p->gridDim.x, 1, 1, 1, 1, 1, 0, p->kernelParams, nullptr, nullptr, nullptr}))
RUNTIME(cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned is_enabled),
        std::ranges::find(executable->graph.nodes, node->index, &CUgraphNode_st::index)->is_enabled = is_enabled != 0)
RUNTIME(cudaGraphExecDestroy(cudaGraphExec_t executable), delete executable)
RUNTIME(cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream), launch_graph(executable, stream))
RUNTIME(cudaFuncSetAttribute(const void* stub, cudaFuncAttribute, int bytes), function_of(stub)->max_shared_bytes = bytes)
RUNTIME(cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*), *attributes = {})
RUNTIME(cudaGetFuncBySymbol(cudaFunction_t* function, const void* stub), *function = function_of(stub))
RUNTIME(cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t bytes, cudaStream_t stream),
        return launch(function_of(stub), {grid, block, bytes, stream, nullptr, 0}, arguments))
RUNTIME(cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t bytes, cudaStream_t stream),
        return launch(function_of(stub), {grid, block, bytes, stream, nullptr, 0}, arguments))
RUNTIME(cudaLaunchKernelExC(const cudaLaunchConfig_t* shape, const void* stub, void** arguments), return launch(function_of(stub), *shape, arguments))
RUNTIME(__cudaLaunchKernel(CUfunction kernel, dim3 grid, dim3 block, void** arguments, size_t bytes, cudaStream_t stream),
        return launch(kernel, {grid, block, bytes, stream, nullptr, 0}, arguments))

extern "C" {
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "an error of the stand-in"; }
CUresult __cudaGetKernel(CUfunction* kernel, const void* stub) { return serve(__func__, [&] { *kernel = function_of(stub); }); }
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  pushed_configuration = {grid, block, bytes, stream, nullptr, 0};
  return 0;
}
int __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* bytes, cudaStream_t* stream) {
  const cudaLaunchConfig_t& c = pushed_configuration;
  std::tie(*grid, *block, *bytes, *stream) = std::tie(c.gridDim, c.blockDim, c.dynamicSmemBytes, c.stream);
  return 0;
}
// A wrapper's second word points to the binary, whose second word is its size.
void* __cudaRegisterFatBinary(const uint64_t** wrapper) {
  if (gpu().ptx.size() < wrapper[1][1]) gpu().ptx = {reinterpret_cast<const char*>(wrapper[1] + 2), wrapper[1][1]};
  return wrapper;
}
void __cudaRegisterFunction(void*, const void* stub, const char* name) { gpu().stubs[stub] = name; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaInitModule() {}
}
// clang-format on
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
