// The driver's and NVML's functions.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "replay/machine.hpp"

using namespace replay;

namespace {

Context& context_of(CUcontext handle) { return *reinterpret_cast<Context*>(handle); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's
// names.
CUresult cuInit(unsigned /*flags*/) {
  FAIL_IF_INJECTED(CUresult);
  if (device_count() == 0) return CUDA_ERROR_NO_DEVICE;
  initialise_driver();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  *name = result == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::snprintf(name, length, "%s", recording().device_name.c_str());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  std::memset(uuid, 0x11 * (device + 1), sizeof *uuid);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0xf0 + device},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, compute_capability() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, compute_capability() % 10},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, kClockKilohertz}};
  *value = known.contains(attribute) ? known.at(attribute) : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  FAIL_IF_INJECTED(CUresult);
  Context& primary = machine().devices.at(device).primary;
  activate(primary);
  *handle = reinterpret_cast<CUcontext>(&primary);
  return CUDA_SUCCESS;
}

// The CUDA runtime keeps it alive.
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext* handle) {
  *handle = reinterpret_cast<CUcontext>(current_context());
  return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  const auto lock = lock_machine();
  *version = 3020;
  return context_of(handle).is_alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  context_stack().push_back(&context_of(handle));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  *handle = reinterpret_cast<CUcontext>(current_context());
  context_stack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  *function = reinterpret_cast<CUfunction>(kernel);
  return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  *library = reinterpret_cast<CUlibrary>(kernel);
  return CUDA_SUCCESS;
}

// The event is the time at which the context's work ends.
CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = reinterpret_cast<CUevent>(new uint64_t());
  return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext handle, CUevent event) {
  const auto lock = lock_machine();
  *reinterpret_cast<uint64_t*>(event) = context_of(handle).busy_until;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  return now() < *reinterpret_cast<uint64_t*>(event) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete reinterpret_cast<uint64_t*>(event);
  return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction /*function*/) {
  const auto lock = lock_machine();
  Context& context = *current_context();
  // The driver's kernel is counted if a range is open.
  if (!std::exchange(context.has_loaded_kernel, true) && std::getenv("REPLAY_LAZY_LOADING") != nullptr &&
      context.profiler != nullptr && context.profiler->in_range)
    ++context.profiler->ranges.back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  FAIL_IF_INJECTED(CUresult);
  wait_for(*current_context());
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  if (nodes != nullptr) std::fill_n(nodes, *count, reinterpret_cast<CUgraphNode>(graph));
  *count = reinterpret_cast<Graph*>(graph)->nodes;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = reinterpret_cast<Graph*>(node)->type;
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode /*node*/, CUgraph* /*graph*/) {
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  FAIL_IF_INJECTED(CUresult);
  *memory = std::malloc(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr /*memory*/, unsigned value, size_t words, CUstream /*stream*/) {
  ActivityRecord record = recording().scenes.at("memset").records.at(0);
  auto& fields = *reinterpret_cast<CUpti_ActivityMemset4*>(record.bytes.data());
  fields.value = value;
  fields.bytes = words * sizeof value;
  const auto lock = lock_machine();
  queue_record(record, *current_context(), machine().correlations, false);
  return CUDA_SUCCESS;
}

extern "C" {

int nvmlInit_v2() { return injected_failure(__func__); }
const char* nvmlErrorString(int /*result*/) { return "Not Supported"; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  *device = &machine();
  return std::strncmp(uuid, "GPU-", 4) == 0 ? 0 : 6;
}

// A steady 100 W.
int nvmlDeviceGetTotalEnergyConsumption(void* /*device*/, unsigned long long* millijoules) {
  *millijoules = now() / 10'000;
  return injected_failure(__func__);
}

// The mean of a second, which has yet to catch up.
int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* milliwatts) {
  *milliwatts = 60'000;
  return 0;
}

// As nvmlFieldValue_t. Only NVML_FI_DEV_POWER_INSTANT is known.
struct FieldValue {
  uint32_t fieldId, scopeId;
  int64_t timestamp, latencyUsec;
  uint32_t valueType, nvmlReturn;
  uint64_t value;
};

int nvmlDeviceGetFieldValues(void* /*device*/, int count, FieldValue* fields) {
  for (FieldValue& field : std::span(fields, count)) {
    field.nvmlReturn = field.fieldId == 186 ? injected_failure(__func__) : 3;
    field.valueType = 1;
    field.value = 100'000;
  }
  return 0;
}

int nvmlDeviceGetTemperature(void* /*device*/, int /*sensor*/, unsigned* celsius) {
  *celsius = 40;
  return 0;
}

int nvmlDeviceGetClockInfo(void* /*device*/, int clock, unsigned* megahertz) {
  *megahertz = 1000 * clock;
  return injected_failure(__func__);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, unsigned long long* reasons) {
  *reasons = 4;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
