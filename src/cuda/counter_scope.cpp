#include "cuda/counter_scope.hpp"

#include <sys/ioctl.h>

#include <atomic>
#include <system_error>

#include "common/imports.h"
#include "common/text.hpp"
#include "cuda/error.hpp"

namespace gpuprof::cuda {
namespace {

// These are NVOS54_PARAMETERS, NV_ESC_RM_CONTROL and NVB0CC_CTRL_CMD_RESERVE_HWPM_LEGACY of NVIDIA's kernel
// modules.
struct DriverControl {
  uint32_t client;
  uint32_t object;
  uint32_t command;
  uint32_t flags;
  // Those of a reservation are one byte, which says whether the counters follow the context.
  const uint8_t* parameters;
  uint32_t parameter_bytes;
  uint32_t status;
};
constexpr uint32_t kControlRequest = _IOWR('F', 0x2a, DriverControl);
constexpr uint32_t kReserveCounters = 0xb0cc0101;

constinit std::atomic<uint64_t> gpu_wide = 0;

int watched_ioctl(int descriptor, unsigned long request, void* argument) {
  const int result = ioctl(descriptor, request, argument);
  const auto* const control = static_cast<const DriverControl*>(argument);
  if (static_cast<uint32_t>(request) == kControlRequest && control != nullptr &&
      control->command == kReserveCounters && control->status == 0 && *control->parameters == 0)
    ++gpu_wide;
  return result;
}

int watch_if_nvidias(dl_phdr_info* module, size_t /*size*/, void* /*data*/) {
  if (!starts_with_any(elf_soname(module), {"libcupti.", "libnvperf_", "libcuda."})) return 0;
  const auto choose = [](const char* name, void* const* /*slot*/, void* /*data*/) {
    return std::string_view(name) == "ioctl" ? reinterpret_cast<void*>(watched_ioctl) : nullptr;
  };
  return elf_rebind_imports(module, choose, nullptr);
}

}  // namespace

uint64_t gpu_wide_reservations() {
  static const int kError = dl_iterate_phdr(watch_if_nvidias, nullptr);
  if (kError != 0)
    throw Error(Fault::other,
                "cannot watch CUPTI take the counters: " + std::generic_category().message(kError));
  return gpu_wide;
}

}  // namespace gpuprof::cuda
