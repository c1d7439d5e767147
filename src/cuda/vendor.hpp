// The driver's and CUPTI's functions. Only this folder includes this file.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include "cuda/library.hpp"

namespace gpuprof::cuda {

struct DriverApi {
  Library library;
  GPUPROF_FUNCTION(cuInit);
  GPUPROF_FUNCTION(cuGetErrorName);
  GPUPROF_FUNCTION(cuDriverGetVersion);
  GPUPROF_FUNCTION(cuDeviceGet);
  GPUPROF_FUNCTION(cuDeviceGetCount);
  GPUPROF_FUNCTION(cuDeviceGetName);
  GPUPROF_FUNCTION(cuDeviceGetUuid);
  GPUPROF_FUNCTION(cuDeviceGetAttribute);
  GPUPROF_FUNCTION(cuDevicePrimaryCtxRetain);
  GPUPROF_FUNCTION(cuDevicePrimaryCtxRelease);
  GPUPROF_FUNCTION(cuCtxGetCurrent);
  GPUPROF_FUNCTION(cuCtxGetApiVersion);
  GPUPROF_FUNCTION(cuCtxPushCurrent);
  GPUPROF_FUNCTION(cuCtxPopCurrent);
  GPUPROF_FUNCTION(cuCtxSynchronize);
};

struct CuptiApi {
  Library library;
  GPUPROF_FUNCTION(cuptiGetVersion);
  GPUPROF_FUNCTION(cuptiGetResultString);
  GPUPROF_FUNCTION(cuptiGetContextId);
  GPUPROF_FUNCTION(cuptiGetDeviceId);
  GPUPROF_FUNCTION(cuptiGetStreamIdEx);
  GPUPROF_FUNCTION(cuptiSubscribe);
  GPUPROF_FUNCTION(cuptiUnsubscribe);
  GPUPROF_FUNCTION(cuptiFinalize);
  GPUPROF_FUNCTION(cuptiEnableCallback);
  GPUPROF_FUNCTION(cuptiEnableDomain);
  GPUPROF_FUNCTION(cuptiEnableAllDomains);
  GPUPROF_FUNCTION(cuptiGetCallbackName);
  GPUPROF_FUNCTION(cuptiActivityEnable);
  GPUPROF_FUNCTION(cuptiActivityDisable);
  GPUPROF_FUNCTION(cuptiActivitySetAttribute);
  GPUPROF_FUNCTION(cuptiActivityRegisterCallbacks);
  GPUPROF_FUNCTION(cuptiActivityRegisterTimestampCallback);
  GPUPROF_FUNCTION(cuptiActivityGetNextRecord);
  GPUPROF_FUNCTION(cuptiActivityGetNumDroppedRecords);
  GPUPROF_FUNCTION(cuptiActivityFlushAll);
  GPUPROF_FUNCTION(cuptiActivityConfigureUnifiedMemoryCounter);
};

// Each loads its library on first use, or throws Error. Neither initialises CUDA.
const DriverApi& driver();
const CuptiApi& cupti();

void check(CUresult result, const char* call);
void check(CUptiResult result, const char* call);

}  // namespace gpuprof::cuda

// Calls a function of a table, and throws Error if it fails.
#define GPUPROF_CALL(table, function, ...) check((table).function(__VA_ARGS__), #function)

// Declares a parameter block of NVIDIA's, zeroed but for its size.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a type and a declarator.
#define GPUPROF_PARAMS(Type, name) \
  Type name{};                     \
  (name).structSize = Type##_STRUCT_SIZE

// The same for one that has grown within a major version. The CUPTI in use may be older than our headers, and
// refuses a size that it does not know.
// NOLINTNEXTLINE(bugprone-macro-parentheses): as above.
#define GPUPROF_PARAMS_UP_TO(Type, name, last_field) \
  Type name{};                                       \
  (name).structSize = offsetof(Type, last_field) + sizeof(Type::last_field)
