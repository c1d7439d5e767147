#include <span>

#include "common/message.hpp"
#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

uint32_t attribute_of(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  GPUPROF_CALL(probe_api(), cuFuncGetAttribute, &value, which, function);
  return value;
}

std::vector<size_t> parameter_sizes_of(CUfunction function, size_t parameters) {
  std::vector<size_t> sizes(parameters);
  for (size_t i = 0, offset = 0; i < parameters; ++i)
    GPUPROF_CALL(probe_api(), cuFuncGetParamInfo, function, i, &offset, &sizes[i]);
  return sizes;
}

const char* name_of(CUfunction function) {
  const char* name = nullptr;
  GPUPROF_CALL(probe_api(), cuFuncGetName, &name, function);
  return name;
}

// Those that were set by calls that are not wrapped. Not every GPU has each.
void copy_attributes(CUfunction from, CUfunction to) {
  for (const CUfunction_attribute which :
       {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
    int value = 0;
    if (probe_api().cuFuncGetAttribute(&value, which, from) == CUDA_SUCCESS &&
        static_cast<uint32_t>(value) != attribute_of(to, which))
      GPUPROF_CALL(probe_api(), cuFuncSetAttribute, to, which, value);
  }
}

// Registers come eight at a time, and up to 32 limit no GPU.
uint32_t register_steps(CUfunction function) {
  return (std::max(attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS), 32U) + 7) / 8;
}

uint64_t resident_blocks(void* function, events::Extent block, size_t shared_bytes) {
  CUdevice device = 0;
  int multiprocessors = 0;
  int on_each = 0;
  GPUPROF_CALL(probe_api(), cuCtxGetDevice, &device);
  GPUPROF_CALL(driver(), cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
               device);
  const CUresult result = probe_api().cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &on_each, static_cast<CUfunction>(function), static_cast<int>(block.volume()), shared_bytes);
  return result == CUDA_SUCCESS ? static_cast<uint64_t>(on_each) * multiprocessors : 0;
}

}  // namespace

bool Twin::has_room_for(events::Extent grid, events::Extent block, size_t shared_bytes) const {
  const uint64_t own = resident_blocks(function, block, shared_bytes);
  return own > 0 &&
         (grid.volume() <= own || grid.volume() > resident_blocks(roomier_kernel, block, shared_bytes));
}

const ProbeApi& probe_api() {
  static const auto* api = new ProbeApi{driver().library};
  return *api;
}

BesideCaptures::BesideCaptures() { GPUPROF_CALL(probe_api(), cuThreadExchangeStreamCaptureMode, &mode_); }

BesideCaptures::~BesideCaptures() {
  if (probe_api().cuThreadExchangeStreamCaptureMode(&mode_) != CUDA_SUCCESS)
    tell_user("cuThreadExchangeStreamCaptureMode failed, so this thread's capture mode may have changed");
}

void require_driver_for_probes() { probe_api(); }

std::optional<uint32_t> id_of_current_context() {
  CUcontext context = nullptr;
  unsigned long long id = 0;
  if (driver().cuCtxGetCurrent(&context) != CUDA_SUCCESS || context == nullptr ||
      probe_api().cuCtxGetId(context, &id) != CUDA_SUCCESS)
    return {};
  return id;
}

bool is_current(Context context) {
  CUcontext current = nullptr;
  return driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS && reinterpret_cast<Context>(current) == context;
}

uint32_t device_of_current_context() {
  CUdevice device = 0;
  GPUPROF_CALL(probe_api(), cuCtxGetDevice, &device);
  return device;
}

std::optional<uint32_t> device_if_primary() {
  CUdevice device = 0;
  GPUPROF_CALL(probe_api(), cuCtxGetDevice, &device);
  unsigned flags = 0;
  int is_active = 0;
  GPUPROF_CALL(probe_api(), cuDevicePrimaryCtxGetState, device, &flags, &is_active);
  if (is_active == 0) return {};
  const bool is_primary = retain_primary_context(device) == current_context();
  release_primary_context(device);
  return is_primary ? std::optional<uint32_t>(device) : std::nullopt;
}

// Any other question would end the capture.
std::optional<uint32_t> id_of_live_stream(void* stream) {
  const ProbeApi& api = probe_api();
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  unsigned long long id = 0;
  if (api.cuStreamIsCapturing(static_cast<CUstream>(stream), &capture) != CUDA_SUCCESS ||
      capture != CU_STREAM_CAPTURE_STATUS_NONE ||
      api.cuStreamGetId(static_cast<CUstream>(stream), &id) != CUDA_SUCCESS)
    return {};
  return id;
}

void* function_of_kernel(const void* kernel) {
  CUfunction function = nullptr;
  const auto handle = static_cast<CUkernel>(const_cast<void*>(kernel));
  return probe_api().cuKernelGetFunction(&function, handle) == CUDA_SUCCESS ? function : nullptr;
}

void* module_of(const void* function) {
  const BesideCaptures beside_captures;
  CUmodule module = nullptr;
  GPUPROF_CALL(probe_api(), cuFuncGetModule, &module, static_cast<CUfunction>(const_cast<void*>(function)));
  return module;
}

std::string name_of_function(const void* function) {
  return name_of(static_cast<CUfunction>(const_cast<void*>(function)));
}

ModuleTwins::ModuleTwins(void* module, std::optional<events::CountLevel> level) {
  const BesideCaptures beside_captures;
  unsigned count = 0;
  GPUPROF_CALL(probe_api(), cuModuleGetFunctionCount, &count, static_cast<CUmodule>(module));
  std::vector<CUfunction> functions(count);
  GPUPROF_CALL(probe_api(), cuModuleEnumerateFunctions, functions.data(), count,
               static_cast<CUmodule>(module));
  for (CUfunction function : functions) {
    if (const auto name = events::TwinName::parse(name_of(function));
        name && name->level == level && !name->is_tuned)
      twins_[name->kernel] = {function, *name};
  }
}

void ModuleTwins::load_all() const {
  const BesideCaptures beside_captures;
  for (const auto& [kernel, twin] : twins_)
    GPUPROF_CALL(probe_api(), cuFuncLoad, static_cast<CUfunction>(twin.first));
}

std::optional<Twin> ModuleTwins::find(const void* function) const {
  const BesideCaptures beside_captures;
  const auto kernel = static_cast<CUfunction>(const_cast<void*>(function));
  const auto found = twins_.find(name_of(kernel));
  if (found == twins_.end()) return {};
  const auto twin = static_cast<CUfunction>(found->second.first);
  const events::TwinName& name = found->second.second;
  GPUPROF_CALL(probe_api(), cuFuncLoad, twin);
  copy_attributes(kernel, twin);
  return Twin{twin,
              std::string(name.kernel),
              parameter_sizes_of(twin, name.parameters),
              name.stamps_blocks,
              attribute_of(twin, CU_FUNC_ATTRIBUTE_NUM_REGS),
              attribute_of(twin, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
              register_steps(twin) > register_steps(kernel) ? kernel : nullptr};
}

void copy_attributes(void* function, const Twin& twin) {
  copy_attributes(static_cast<CUfunction>(function), static_cast<CUfunction>(twin.function));
}

void set_attribute(const Twin& twin, int attribute, int value) {
  GPUPROF_CALL(probe_api(), cuFuncSetAttribute, static_cast<CUfunction>(twin.function),
               static_cast<CUfunction_attribute>(attribute), value);
}

void set_cache_preference(const Twin& twin, int preference) {
  GPUPROF_CALL(probe_api(), cuFuncSetCacheConfig, static_cast<CUfunction>(twin.function),
               static_cast<CUfunc_cache>(preference));
}

void LaunchConfiguration::make_cooperative() {
  static const CUlaunchAttribute kCooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = 1}};
  attributes = &kCooperative;
  attribute_count = 1;
}

bool LaunchConfiguration::may_start_early() const {
  const auto allows = [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
           attribute.value.programmaticStreamSerializationAllowed != 0;
  };
  return attributes != nullptr &&
         std::ranges::any_of(std::span(static_cast<const CUlaunchAttribute*>(attributes), attribute_count),
                             allows);
}

bool launch_twin(const Twin& twin, const LaunchConfiguration& launch, void* const* arguments,
                 const events::ProbeArgument& probe) {
  if (launch.shared_bytes > UINT32_MAX || (arguments == nullptr && !twin.parameter_sizes.empty()))
    return false;
  const CUlaunchConfig configuration{launch.grid.x,
                                     launch.grid.y,
                                     launch.grid.z,
                                     launch.block.x,
                                     launch.block.y,
                                     launch.block.z,
                                     static_cast<unsigned>(launch.shared_bytes),
                                     static_cast<CUstream>(launch.stream),
                                     static_cast<CUlaunchAttribute*>(const_cast<void*>(launch.attributes)),
                                     launch.attribute_count};
  return probe_api().cuLaunchKernelEx(&configuration, static_cast<CUfunction>(twin.function),
                                      TwinArguments(twin, arguments, probe).addresses(),
                                      nullptr) == CUDA_SUCCESS;
}

}  // namespace gpuprof::cuda
