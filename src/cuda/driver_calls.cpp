#include "cuda/driver_calls.hpp"

#include <atomic>
#include <cerrno>
#include <mutex>
#include <utility>

#include "common/floating_point.hpp"
#include "common/message.hpp"
#include "cuda/probe_api.hpp"
#include "cuda/redirection.hpp"

namespace gpuprof::cuda {
namespace {

using DriverConcern = DriverCall::Concern;

// Every version of each takes what is used here in the same place.
constexpr std::pair<std::string_view, DriverConcern> kIntercepted[] = {
    {"cuGetProcAddress", DriverConcern::looks_up},
    {"cuLaunchKernel", DriverConcern::launches},
    {"cuLaunchCooperativeKernel", DriverConcern::launches_cooperatively},
    {"cuLaunchKernelEx", DriverConcern::launches_with_configuration},
    {"cuLaunch", DriverConcern::launches_otherwise},
    {"cuLaunchGrid", DriverConcern::launches_otherwise},
    {"cuLaunchGridAsync", DriverConcern::launches_otherwise},
    {"cuLaunchCooperativeKernelMultiDevice", DriverConcern::launches_otherwise},
    {"cuFuncSetAttribute", DriverConcern::sets_attribute},
    {"cuKernelSetAttribute", DriverConcern::sets_attribute},
    {"cuModuleUnload", DriverConcern::unloads_code},
    {"cuLibraryUnload", DriverConcern::unloads_code},
    {"cuCtxDestroy", DriverConcern::ends_context},
    {"cuDevicePrimaryCtxReset", DriverConcern::ends_context},
    {"cuDevicePrimaryCtxRelease", DriverConcern::ends_context},
    {"cuStreamBeginCapture", DriverConcern::begins_capture},
    {"cuStreamBeginCaptureToGraph", DriverConcern::begins_capture},
    {"cuStreamEndCapture", DriverConcern::ends_capture},
    {"cuGraphInstantiate", DriverConcern::instantiates_graph},
    {"cuGraphInstantiateWithFlags", DriverConcern::instantiates_graph},
    {"cuGraphInstantiateWithParams", DriverConcern::instantiates_graph},
    {"cuGraphExecUpdate", DriverConcern::updates_graph},
    {"cuGraphExecKernelNodeSetParams", DriverConcern::updates_kernel_node},
    {"cuGraphExecNodeSetParams", DriverConcern::updates_any_node},
    {"cuGraphExecChildGraphNodeSetParams", DriverConcern::updates_child_graph},
    {"cuGraphExecMemcpyNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecMemsetNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecHostNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecBatchMemOpNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecEventRecordNodeSetEvent", DriverConcern::updates_other_node},
    {"cuGraphExecEventWaitNodeSetEvent", DriverConcern::updates_other_node},
    {"cuGraphExecExternalSemaphoresSignalNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecExternalSemaphoresWaitNodeSetParams", DriverConcern::updates_other_node},
    {"cuGraphExecDestroy", DriverConcern::destroys_graph},
    {"cuGraphLaunch", DriverConcern::launches_graph}};

using Word = uintptr_t;
using DriverEntry = int(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// A function has up to four versions, and the driver may export another address than it gives out.
constexpr size_t kMaxStandIns = 160;
std::array<DriverCall::Function, kMaxStandIns> intercepted_functions;
std::atomic<DriverCallHandler> driver_call_handler = nullptr;
thread_local bool is_in_driver_call = false;

void* stand_in_for(const DriverCall::Function& function);

// As cuGetProcAddress(name, &function, version, flags).
void replace_found_function(const DriverCall& call, Word flags) {
  const auto* row = std::ranges::find(kIntercepted, std::string_view(call.pointer<char>(0)),
                                      &std::pair<std::string_view, DriverConcern>::first);
  void*& found = *call.pointer<void*>(1);
  if (row != std::end(kIntercepted) && found != nullptr)
    found = stand_in_for({found, row->second, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0});
}

[[gnu::noinline]] int serve_driver_call(const DriverCall::Function& function,
                                        const DriverCall::Words& words) {
  DriverCall call(function, words);
  if (function.concern == DriverConcern::looks_up) {
    if (call.make()) replace_found_function(call, words[3]);
  } else if (!is_in_driver_call && !ToolCall::active()) {
    const int saved_errno = errno;
    const FloatingPointHeld held;
    const ToolCall ours;
    is_in_driver_call = true;
    driver_call_handler.load()(call);
    call.make();
    is_in_driver_call = false;
    errno = saved_errno;
  }
  call.make();
  return call.status();
}

template <size_t Index>
int stand_in(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k) {
  return serve_driver_call(intercepted_functions[Index], {a, b, c, d, e, f, g, h, i, j, k});
}

template <size_t... Index>
constexpr std::array<DriverEntry*, kMaxStandIns> stand_ins(std::index_sequence<Index...> /*all*/) {
  return {stand_in<Index>...};
}

void* stand_in_for(const DriverCall::Function& function) {
  static constexpr auto kStandIns = stand_ins(std::make_index_sequence<kMaxStandIns>());
  static auto* mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  for (size_t i = 0; i < kMaxStandIns; ++i) {
    DriverCall::Function& known = intercepted_functions[i];
    void* const address = reinterpret_cast<void*>(kStandIns[i]);
    if (known.real == nullptr) known = function;
    if (known.real == function.real || address == function.real) return address;
  }
  tell_user("the driver has too many versions of its functions, so probed counts may miss launches");
  return function.real;
}

events::Extent extent_at(const DriverCall::Words& words, size_t first) {
  return {static_cast<uint32_t>(words[first]), static_cast<uint32_t>(words[first + 1]),
          static_cast<uint32_t>(words[first + 2])};
}

// The arguments of a launch that gives them in one buffer.
std::vector<void*> arguments_in(void* const* extra, const Twin& twin) {
  char* buffer = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<char*>(extra[1]);
  }
  std::vector<void*> arguments;
  for (size_t offset = 0, size = 0; buffer != nullptr && arguments.size() < twin.parameter_sizes.size();) {
    GPUPROF_CALL(probe_api(), cuFuncGetParamInfo, static_cast<CUfunction>(twin.function), arguments.size(),
                 &offset, &size);
    arguments.push_back(buffer + offset);
  }
  return arguments;
}

}  // namespace

int DriverCall::call(const Words& words) const {
  const ToolCall::Suspended programs;
  return std::apply(reinterpret_cast<DriverEntry*>(function_.real), words);
}

bool DriverCall::make() {
  if (!status_) status_ = call(words_);
  return status_ == CUDA_SUCCESS;
}

void* DriverCall::kernel() const {
  if (concern() != Concern::launches_with_configuration) return pointer(0);
  return pointer(0) != nullptr ? pointer(1) : nullptr;
}

LaunchConfiguration DriverCall::configuration() const {
  if (concern() != Concern::launches_with_configuration)
    return {extent_at(words_, 1), extent_at(words_, 4), static_cast<uint32_t>(words_[7]), stream(8)};
  const CUlaunchConfig& given = *pointer<CUlaunchConfig>(0);
  return {{given.gridDimX, given.gridDimY, given.gridDimZ},
          {given.blockDimX, given.blockDimY, given.blockDimZ},
          given.sharedMemBytes,
          plain_stream(given.hStream, function_.uses_per_thread_stream)};
}

bool DriverCall::make_with(const Twin& twin, const events::ProbeArgument& probe) {
  const bool has_configuration = concern() == Concern::launches_with_configuration;
  const size_t list = has_configuration ? 2 : 9;
  void* const* given = pointer<void*>(list);
  std::vector<void*> unpacked;
  if (given == nullptr && !twin.parameter_sizes.empty()) {
    if (concern() != Concern::launches_cooperatively && pointer(list + 1) != nullptr)
      unpacked = arguments_in(pointer<void*>(list + 1), twin);
    if (unpacked.empty()) return false;
    given = unpacked.data();
  }
  TwinArguments arguments(twin, given, probe);
  Words words = words_;
  words[has_configuration ? 1 : 0] = std::bit_cast<Word>(twin.function);
  words[list] = std::bit_cast<Word>(arguments.addresses());
  words[list + 1] = 0;
  if (call(words) != CUDA_SUCCESS) return false;
  status_ = CUDA_SUCCESS;
  return true;
}

void* const* DriverCall::plain_arguments() const {
  if (concern() == Concern::launches) return pointer<void*>(9);
  const bool is_plain =
      concern() == Concern::launches_with_configuration && pointer<CUlaunchConfig>(0)->numAttrs == 0;
  return is_plain ? pointer<void*>(2) : nullptr;
}

bool DriverCall::make_reshaped(const Twin& twin, events::Extent grid, events::Extent block,
                               const events::ProbeArgument& last) {
  LaunchConfiguration launch = configuration();
  launch.grid = grid;
  launch.block = block;
  const ToolCall::Suspended programs;
  if (launch_twin(twin, launch, plain_arguments(), last)) status_ = CUDA_SUCCESS;
  return status_.has_value();
}

// The first version of the parameters ends before the kernel's other handle, and always has a function.
std::optional<KernelNode> DriverCall::new_kernel() const {
  const auto* any = concern() == Concern::updates_any_node ? pointer<CUgraphNodeParams>(2) : nullptr;
  if (any != nullptr ? any->type != CU_GRAPH_NODE_TYPE_KERNEL : concern() != Concern::updates_kernel_node)
    return {};
  const auto describe = [](const auto& node) {
    void* const function =
        function_of_kernel(node.func != nullptr ? static_cast<void*>(node.func) : node.kern);
    return KernelNode{node.extra != nullptr ? nullptr
                      : function != nullptr ? function
                                            : node.func,
                      {node.gridDimX, node.gridDimY, node.gridDimZ},
                      {node.blockDimX, node.blockDimY, node.blockDimZ},
                      node.sharedMemBytes,
                      node.kernelParams};
  };
  return any != nullptr ? describe(any->kernel) : describe(*pointer<CUDA_KERNEL_NODE_PARAMS>(2));
}

bool DriverCall::puts_child_graph() const {
  return concern() == Concern::updates_child_graph ||
         (concern() == Concern::updates_any_node &&
          pointer<CUgraphNodeParams>(2)->type == CU_GRAPH_NODE_TYPE_GRAPH);
}

void intercept_driver_calls(DriverCallHandler handler) {
  const ToolCall ours;
  require_driver_for_probes();
  if (driver_call_handler != nullptr)
    throw Error(Fault::unsupported, "a program cannot have both tuned kernels and counting probes",
                "Build all of it with one of them.");
  if (CUcontext context = nullptr; driver().cuCtxGetCurrent(&context) != CUDA_ERROR_NOT_INITIALIZED) {
    throw Error(Fault::unsupported,
                "CUDA was initialised before the first code with counting probes or tuned kernels was "
                "loaded, so not every "
                "launch can be seen",
                "Load that library before the first CUDA call, as with LD_PRELOAD.");
  }
  driver_call_handler = handler;
  const Library& library = driver().library;
  std::vector<Redirection> redirections;
  for (const auto& [stem, concern] : kIntercepted) {
    for (const std::string_view variant : {"", "_v2", "_ptsz", "_v2_ptsz"}) {
      const std::string name = std::string(stem).append(variant);
      if (!library.has(name.c_str())) continue;
      void* const real = library.function<void>(name.c_str());
      redirections.push_back({real, stand_in_for({real, concern, variant.ends_with("_ptsz")})});
    }
  }
  redirect(redirections);
}

}  // namespace gpuprof::cuda
