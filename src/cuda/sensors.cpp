#include "cuda/sensors.hpp"

#include <optional>

#include "cuda/vendor.hpp"

// A toolkit may come without nvml.h. NVML keeps these signatures for good, and gives a changed one a new
// name. NOLINTBEGIN(readability-identifier-naming)
extern "C" {
enum NvmlResult : int { kNvmlSuccess = 0, kNvmlNotSupported = 3, kNvmlNoPermission = 4 };
struct NvmlField {
  unsigned id;
  unsigned scope;
  long long timestamp;
  long long latency;
  int type;
  NvmlResult result;
  union {
    unsigned narrow;
    unsigned long long wide;
  };
};
NvmlResult nvmlInit_v2();
const char* nvmlErrorString(NvmlResult result);
NvmlResult nvmlDeviceGetHandleByUUID(const char* uuid, void** device);
NvmlResult nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules);
NvmlResult nvmlDeviceGetPowerUsage(void* device, unsigned* milliwatts);
NvmlResult nvmlDeviceGetFieldValues(void* device, int count, NvmlField* fields);
NvmlResult nvmlDeviceGetTemperature(void* device, int sensor, unsigned* celsius);
NvmlResult nvmlDeviceGetClockInfo(void* device, int clock, unsigned* megahertz);
NvmlResult nvmlDeviceGetCurrentClocksThrottleReasons(void* device, unsigned long long* reasons);
}
// NOLINTEND(readability-identifier-naming)

namespace gpuprof::cuda {
namespace {

constexpr int kDieSensor = 0;
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr unsigned kInstantPowerField = 186;
constexpr int kUnsignedIntType = 1;

struct NvmlApi {
  Library library;
  GPUPROF_FUNCTION(nvmlInit_v2);
  GPUPROF_FUNCTION(nvmlErrorString);
  GPUPROF_FUNCTION(nvmlDeviceGetHandleByUUID);
  GPUPROF_FUNCTION(nvmlDeviceGetTotalEnergyConsumption);
  GPUPROF_FUNCTION(nvmlDeviceGetPowerUsage);
  GPUPROF_FUNCTION(nvmlDeviceGetFieldValues);
  GPUPROF_FUNCTION(nvmlDeviceGetTemperature);
  GPUPROF_FUNCTION(nvmlDeviceGetClockInfo);
  GPUPROF_FUNCTION(nvmlDeviceGetCurrentClocksThrottleReasons);
};

const NvmlApi& nvml() {
  static const auto* api = new NvmlApi{Library("NVML", {"libnvidia-ml.so.1"}, Fault::unsupported)};
  return *api;
}

std::optional<unsigned> instant_milliwatts(void* device) {
  NvmlField field{};
  field.id = kInstantPowerField;
  if (nvml().nvmlDeviceGetFieldValues(device, 1, &field) != kNvmlSuccess || field.result != kNvmlSuccess ||
      field.type != kUnsignedIntType)
    return {};
  return field.narrow;
}

}  // namespace

// Beside the other overloads, which it would hide from inside.
static void check(NvmlResult result, const char* call) {
  if (result == kNvmlSuccess) return;
  const Fault fault =
      result == kNvmlNotSupported || result == kNvmlNoPermission ? Fault::unsupported : Fault::other;
  throw Error(fault, std::string(call) + " failed: " + nvml().nvmlErrorString(result));
}

Sensors::Sensors(const std::string& uuid) {
  [[maybe_unused]] static const bool kInitialised = (check(nvml().nvmlInit_v2(), "nvmlInit"), true);
  GPUPROF_CALL(nvml(), nvmlDeviceGetHandleByUUID, uuid.c_str(), &device_);
}

uint64_t Sensors::read(Sensor sensor) const {
  unsigned long long wide = 0;
  unsigned narrow = 0;
  switch (sensor) {
    case Sensor::energy_millijoules:
      GPUPROF_CALL(nvml(), nvmlDeviceGetTotalEnergyConsumption, device_, &wide);
      return wide;
    case Sensor::power_milliwatts:
      if (const std::optional<unsigned> instant = instant_milliwatts(device_)) return *instant;
      // This is instant too up to the A100, and the mean of a second on later GPUs.
      GPUPROF_CALL(nvml(), nvmlDeviceGetPowerUsage, device_, &narrow);
      break;
    case Sensor::temperature_celsius:
      GPUPROF_CALL(nvml(), nvmlDeviceGetTemperature, device_, kDieSensor, &narrow);
      break;
    case Sensor::sm_megahertz:
    case Sensor::memory_megahertz:
      GPUPROF_CALL(nvml(), nvmlDeviceGetClockInfo, device_,
                   sensor == Sensor::sm_megahertz ? kSmClock : kMemoryClock, &narrow);
      break;
    case Sensor::throttle_reasons:
      GPUPROF_CALL(nvml(), nvmlDeviceGetCurrentClocksThrottleReasons, device_, &wide);
      return wide;
  }
  return narrow;
}

}  // namespace gpuprof::cuda
