// The names that our traces are written with and read by. docs/formats.md describes them.
#pragma once

#include <otf2/otf2.h>

#include <array>
#include <cstdint>
#include <string>

namespace gpuprof::trace {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr const char* kArchiveName = "traces";
inline constexpr const char* kAnchorName = "traces.otf2";

inline constexpr const char* kVersionProperty = "GPUPROF::FORMAT_VERSION";
// Each is followed by a number from 0 up.
inline constexpr const char* kGapProperty = "GPUPROF::GAP_";
inline constexpr const char* kNoteProperty = "GPUPROF::NOTE_";
inline constexpr std::array kCompleteProperties = {
    "OTF2::MPI_COMMUNICATION_COMPLETE", "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
    "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", "OTF2::THREAD_LOCK_EVENT_COMPLETE"};

// OTF2_REGION_ROLE_KERNEL, which OTF2 3.0 lacks.
inline constexpr OTF2_RegionRole kKernelRole = 40;

// Score-P files regions that have no source under these.
inline constexpr const char* kKernelFile = "CUDA_KERNEL";
inline constexpr const char* kMemsetFile = "CUDA_MEMSET";
inline constexpr const char* kManagedFile = "CUDA_MANAGED";
inline constexpr const char* kRuntimeFile = "CUDART";
inline constexpr const char* kDriverFile = "CUDRV";
inline constexpr const char* kMpiFile = "MPI";

inline constexpr const char* kMemoryMetric = "CUDA Memory";
inline constexpr const char* kSerialisedMetric = "Kernels serialised for counting";

struct AttributeDefinition {
  const char* name;
  const char* description;
  OTF2_Type type;
};

// Score-P names it by the number alone, and ViTE aborts on a node called "0".
inline std::string name_of_gpu(uint32_t number) { return "GPU " + std::to_string(number); }
inline std::string name_of_context(uint32_t id) { return "CUDA Context " + std::to_string(id); }

// Indexes of kAttributes, and so the ids in our traces.
enum Attribute : OTF2_AttributeRef {
  kProcessId,
  kThreadId,
  kCorrelation,
  kCallsite,
  kSourceLine,
  kCopyKind,
  kWaitedFor,
  kStream,
  kKernel,
  kPageable
};

inline constexpr std::array kAttributes = {
    AttributeDefinition{"ProcessId", "Process identifier", OTF2_TYPE_UINT64},
    AttributeDefinition{"ThreadId", "Thread identifier", OTF2_TYPE_UINT64},
    AttributeDefinition{"correlation id", "Shared by a CUDA call and the GPU work that it issued",
                        OTF2_TYPE_UINT64},
    AttributeDefinition{"callsite id", "The host call path that issued a copy", OTF2_TYPE_UINT64},
    AttributeDefinition{"SOURCE_CODE_LOCATION", "Source code location", OTF2_TYPE_SOURCE_CODE_LOCATION},
    AttributeDefinition{"copy kind", "From where to where memory was copied", OTF2_TYPE_STRING},
    AttributeDefinition{"waited for", "The correlation id of the last work that a wait covers",
                        OTF2_TYPE_UINT64},
    AttributeDefinition{"CUDA_STREAM_REF", "Referenced CUDA stream", OTF2_TYPE_LOCATION},
    AttributeDefinition{"kernel", "The kernel whose source line or thread block this is", OTF2_TYPE_REGION},
    AttributeDefinition{"pageable", "1 if the host's side of a copy is not pinned", OTF2_TYPE_UINT64},
};

// Indexes of kParameters, and so the ids in our traces. All are UINT64.
enum Parameter : OTF2_ParameterRef {
  kCallsiteId,
  kBlocksPerGrid,
  kThreadsPerBlock,
  kThreadsPerKernel,
  kStaticSharedMemory,
  kDynamicSharedMemory,
  kLocalMemory,
  kRegistersPerThread,
  kGridX,
  kGridY,
  kGridZ,
  kBlockX,
  kBlockY,
  kBlockZ,
  kBytes,
  kFaults,
};

inline constexpr std::array kParameters = {"callsite id",
                                           "blocks per grid",
                                           "threads per block",
                                           "threads per kernel",
                                           "static shared memory",
                                           "dynamic shared memory",
                                           "total local memory",
                                           "registers per thread",
                                           "grid x",
                                           "grid y",
                                           "grid z",
                                           "block x",
                                           "block y",
                                           "block z",
                                           "bytes",
                                           "faults"};

}  // namespace gpuprof::trace
