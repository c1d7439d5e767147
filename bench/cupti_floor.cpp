// The floor of CUPTI tracing: kernel and runtime records are collected and thrown away.
// The driver loads it through CUDA_INJECTION64_PATH. FLOOR_WITH_COPIES adds the kinds that a whole trace
// needs, and FLOOR_WITHOUT_CALLS leaves only the kernels.

#include <cupti.h>

#include <initializer_list>

#include "workload/cuda_checks.cuh"

namespace {

void CUPTIAPI provide(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = 8U << 20U;
  *buffer = static_cast<uint8_t*>(std::calloc(1, *size));
  *max_records = 0;
}

void CUPTIAPI discard(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                      size_t /*bytes*/) {
  std::free(buffer);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver calls it by this name.
extern "C" int InitializeInjection() {
  CHECK(cuptiActivityRegisterCallbacks(provide, discard));
  CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  if (std::getenv("FLOOR_WITHOUT_CALLS") == nullptr) CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
  if (std::getenv("FLOOR_WITH_COPIES") != nullptr) {
    for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                            CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMORY2})
      CHECK(cuptiActivityEnable(kind));
  }
  return 1;
}
