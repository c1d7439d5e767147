// The driver's functions that self-timed kernels need. Only this folder includes this file.
#pragma once

#include <array>

#include "cuda/twins.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {

struct ProbeApi {
  Library library;
  GPUPROF_FUNCTION(cuCtxGetDevice);
  GPUPROF_FUNCTION(cuCtxGetId);
  GPUPROF_FUNCTION(cuDevicePrimaryCtxGetState);
  GPUPROF_FUNCTION(cuEventCreate);
  GPUPROF_FUNCTION(cuEventDestroy);
  GPUPROF_FUNCTION(cuEventQuery);
  GPUPROF_FUNCTION(cuEventRecord);
  GPUPROF_FUNCTION(cuFuncGetAttribute);
  GPUPROF_FUNCTION(cuFuncGetModule);
  GPUPROF_FUNCTION(cuFuncGetName);
  GPUPROF_FUNCTION(cuFuncGetParamInfo);
  GPUPROF_FUNCTION(cuFuncLoad);
  GPUPROF_FUNCTION(cuFuncSetAttribute);
  GPUPROF_FUNCTION(cuFuncSetCacheConfig);
  GPUPROF_FUNCTION(cuGraphChildGraphNodeGetGraph);
  GPUPROF_FUNCTION(cuGraphClone);
  GPUPROF_FUNCTION(cuGraphDestroy);
  GPUPROF_FUNCTION(cuGraphExecKernelNodeSetParams);
  GPUPROF_FUNCTION(cuGraphExecGetFlags);
  GPUPROF_FUNCTION(cuGraphExecUpdate);
  GPUPROF_FUNCTION(cuGraphGetNodes);
  GPUPROF_FUNCTION(cuGraphKernelNodeGetParams);
  GPUPROF_FUNCTION(cuGraphKernelNodeSetParams);
  GPUPROF_FUNCTION(cuGraphNodeGetType);
  GPUPROF_FUNCTION(cuKernelGetFunction);
  GPUPROF_FUNCTION(cuLaunchKernelEx);
  GPUPROF_FUNCTION(cuMemAlloc);
  GPUPROF_FUNCTION(cuMemHostAlloc);
  GPUPROF_FUNCTION(cuMemHostGetDevicePointer);
  GPUPROF_FUNCTION(cuMemcpyDtoHAsync);
  GPUPROF_FUNCTION(cuMemcpyHtoDAsync);
  GPUPROF_FUNCTION(cuModuleEnumerateFunctions);
  GPUPROF_FUNCTION(cuModuleGetFunction);
  GPUPROF_FUNCTION(cuModuleGetFunctionCount);
  GPUPROF_FUNCTION(cuModuleLoadData);
  GPUPROF_FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  GPUPROF_FUNCTION(cuStreamCreateWithPriority);
  GPUPROF_FUNCTION(cuStreamGetId);
  GPUPROF_FUNCTION(cuStreamGetPriority);
  GPUPROF_FUNCTION(cuStreamIsCapturing);
  GPUPROF_FUNCTION(cuStreamSynchronize);
  GPUPROF_FUNCTION(cuStreamWaitEvent);
  GPUPROF_FUNCTION(cuThreadExchangeStreamCaptureMode);
};

const ProbeApi& probe_api();

// While one lives, this thread's calls do not end a capture that some thread has open.
class BesideCaptures {
 public:
  BesideCaptures();
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// The addresses of a kernel's arguments and then of `probe`.
class TwinArguments {
 public:
  TwinArguments(const Twin& twin, void* const* arguments, const events::ProbeArgument& probe) {
    const size_t count = twin.parameter_sizes.size();
    if (count >= few_.size()) many_.resize(count + 1);
    void** address = addresses();
    for (size_t i = 0; i < count; ++i) *address++ = arguments[i];
    *address = const_cast<events::ProbeArgument*>(&probe);
  }

  void** addresses() { return many_.empty() ? few_.data() : many_.data(); }

 private:
  // So that a launch seldom allocates.
  std::array<void*, 32> few_;
  std::vector<void*> many_;
};

}  // namespace gpuprof::cuda
