#include "cuda/devices.hpp"

#include <array>
#include <cstdio>
#include <filesystem>

#include "common/message.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

CUcontext native(Context context) { return reinterpret_cast<CUcontext>(context); }

CUdevice device_handle(uint32_t ordinal) {
  CUdevice device = 0;
  GPUPROF_CALL(driver(), cuDeviceGet, &device, static_cast<int>(ordinal));
  return device;
}

uint32_t attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  GPUPROF_CALL(driver(), cuDeviceGetAttribute, &value, which, device);
  return value;
}

// As nvidia-smi and NVML spell it.
std::string uuid_text(const CUuuid& uuid) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text = "GPU";
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    const auto byte = static_cast<uint8_t>(uuid.bytes[i]);
    text += {kHex[byte >> 4U], kHex[byte & 15U]};
  }
  return text;
}

// nvidia-smi numbers GPUs in the order of their PCI addresses, and the driver lists those in a folder.
uint32_t number_on_host(const events::Gpu& gpu) {
  std::array<char, 32> own{};
  std::snprintf(own.data(), own.size(), "%04x:%02x:%02x.0", gpu.pci_domain, gpu.pci_bus, gpu.pci_device);
  uint32_t lower = 0;
  bool listed = false;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", error)) {
    const std::string address = entry.path().filename();
    lower += address < own.data() ? 1 : 0;
    listed |= address == own.data();
  }
  return listed ? lower : gpu.ordinal;
}

}  // namespace

void require_driver() { driver(); }

LibraryInfo driver_info() {
  const ToolCall ours;
  LibraryInfo info{driver().library.path()};
  GPUPROF_CALL(driver(), cuDriverGetVersion, &info.version);
  return info;
}

LibraryInfo cupti_info() {
  uint32_t version = 0;
  GPUPROF_CALL(cupti(), cuptiGetVersion, &version);
  return {cupti().library.path(), static_cast<int>(version)};
}

uint32_t count_devices() {
  const ToolCall ours;
  int count = 0;
  GPUPROF_CALL(driver(), cuDeviceGetCount, &count);
  if (count < 1) throw Error(Fault::no_device, "the driver finds no GPU");
  return count;
}

uint32_t initialise_and_count_devices() {
  const ToolCall ours;
  GPUPROF_CALL(driver(), cuInit, 0);
  return count_devices();
}

events::Gpu describe_device(uint32_t ordinal) {
  const ToolCall ours;
  const CUdevice device = device_handle(ordinal);
  std::array<char, 256> name{};
  GPUPROF_CALL(driver(), cuDeviceGetName, name.data(), name.size() - 1, device);
  CUuuid uuid{};
  GPUPROF_CALL(driver(), cuDeviceGetUuid, &uuid, device);
  events::Gpu gpu{.ordinal = ordinal,
                  .name = name.data(),
                  .uuid = uuid_text(uuid),
                  .pci_domain = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                  .pci_bus = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                  .pci_device = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
                  .multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
  gpu.number = number_on_host(gpu);
  return gpu;
}

uint32_t compute_capability(uint32_t ordinal) {
  const ToolCall ours;
  const CUdevice device = device_handle(ordinal);
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

uint32_t peak_clock_kilohertz(uint32_t ordinal) {
  const ToolCall ours;
  return attribute(device_handle(ordinal), CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
}

Context current_context() {
  const ToolCall ours;
  CUcontext context = nullptr;
  GPUPROF_CALL(driver(), cuCtxGetCurrent, &context);
  return reinterpret_cast<Context>(context);
}

uint32_t device_of(Context context) {
  uint32_t device = 0;
  GPUPROF_CALL(cupti(), cuptiGetDeviceId, native(context), &device);
  return device;
}

bool is_live_on(Context context, uint32_t ordinal) {
  const ToolCall ours;
  unsigned version = 0;
  return driver().cuCtxGetApiVersion(native(context), &version) == CUDA_SUCCESS &&
         device_of(context) == ordinal;
}

uint32_t id_of(Context context) {
  uint32_t id = 0;
  GPUPROF_CALL(cupti(), cuptiGetContextId, native(context), &id);
  return id;
}

uint32_t id_of_stream(Context context, void* stream, bool per_thread) {
  uint32_t id = 0;
  GPUPROF_CALL(cupti(), cuptiGetStreamIdEx, native(context), static_cast<CUstream>(stream),
               per_thread ? 1 : 0, &id);
  return id;
}

Context retain_primary_context(uint32_t ordinal) {
  const ToolCall ours;
  CUcontext context = nullptr;
  GPUPROF_CALL(driver(), cuDevicePrimaryCtxRetain, &context, device_handle(ordinal));
  return reinterpret_cast<Context>(context);
}

void release_primary_context(uint32_t ordinal) {
  const ToolCall ours;
  GPUPROF_CALL(driver(), cuDevicePrimaryCtxRelease, device_handle(ordinal));
}

void synchronise(Context context) {
  const ContextScope scope(context);
  check(driver().cuCtxSynchronize(), "cuCtxSynchronize");
}

ContextScope::ContextScope(Context context) : pushed_(current_context() != context) {
  if (pushed_) GPUPROF_CALL(driver(), cuCtxPushCurrent, native(context));
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_ && driver().cuCtxPopCurrent(&popped) != CUDA_SUCCESS) {
    tell_user("cuCtxPopCurrent failed, so this thread's CUDA context may have changed");
  }
}

}  // namespace gpuprof::cuda
