#include "cuda/record_times.hpp"

#include <array>
#include <cstddef>

namespace gpuprof::cuda {
namespace {

template <class Record>
constexpr std::array kStartAndEnd = {offsetof(Record, start), offsetof(Record, end)};

template <class Record>
constexpr std::array kTimestamp = {offsetof(Record, timestamp)};

template <class Record>
constexpr std::array kKernelTimes = {offsetof(Record, start), offsetof(Record, end),
                                     offsetof(Record, completed), offsetof(Record, queued),
                                     offsetof(Record, submitted)};

}  // namespace

std::span<const size_t> time_offsets_of(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return kKernelTimes<CUpti_ActivityKernel9>;
    case CUPTI_ACTIVITY_KIND_CDP_KERNEL:
      return kKernelTimes<CUpti_ActivityCdpKernel>;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return kStartAndEnd<CUpti_ActivityMemcpy5>;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return kStartAndEnd<CUpti_ActivityMemcpyPtoP4>;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return kStartAndEnd<CUpti_ActivityMemset4>;
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
      return kStartAndEnd<CUpti_ActivityAPI>;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return kStartAndEnd<CUpti_ActivityOverhead3>;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return kStartAndEnd<CUpti_ActivitySynchronization>;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return kStartAndEnd<CUpti_ActivityUnifiedMemoryCounter2>;
    case CUPTI_ACTIVITY_KIND_MEMORY:
      return kStartAndEnd<CUpti_ActivityMemory>;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return kStartAndEnd<CUpti_ActivityGraphTrace2>;
    case CUPTI_ACTIVITY_KIND_JIT:
      return kStartAndEnd<CUpti_ActivityJit>;
    case CUPTI_ACTIVITY_KIND_OPENACC_DATA:
    case CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH:
    case CUPTI_ACTIVITY_KIND_OPENACC_OTHER:
      return kStartAndEnd<CUpti_ActivityOpenAcc>;
    case CUPTI_ACTIVITY_KIND_OPENMP:
      return kStartAndEnd<CUpti_ActivityOpenMp>;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return kTimestamp<CUpti_ActivityMemory3>;
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
      return kTimestamp<CUpti_ActivityMemoryPool2>;
    case CUPTI_ACTIVITY_KIND_MARKER:
      return kTimestamp<CUpti_ActivityMarker2>;
    case CUPTI_ACTIVITY_KIND_ENVIRONMENT:
      return kTimestamp<CUpti_ActivityEnvironment>;
    case CUPTI_ACTIVITY_KIND_PREEMPTION:
      return kTimestamp<CUpti_ActivityPreemption>;
#if CUDA_VERSION >= 13000
    case CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE:
      return kStartAndEnd<CUpti_ActivityDeviceGraphTrace>;
    case CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS:
      return kStartAndEnd<CUpti_ActivityMemDecompress>;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      static constexpr std::array kDeviceTime = {offsetof(CUpti_ActivityCudaEvent2, deviceTimestamp)};
      return kDeviceTime;
    }
#endif
    default:
      return {};
  }
}

}  // namespace gpuprof::cuda
