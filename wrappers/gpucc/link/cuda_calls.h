// The functions of the CUDA runtime that --gpucc-probe has the linker wrap. Each takes at most eight words of
// integers and pointers, and returns a status or nothing.
#pragma once

// Those with a stream have a second name for --default-stream per-thread.
#define GPUPROF_ASYNC(X, name) X(name) X(name##_ptsz)
#define GPUPROF_BLOCKING(X, name) X(name) X(name##_ptds)

// clang-format off
#define GPUPROF_FOR_EACH_CUDA_CALL(X) \
  GPUPROF_ASYNC(X, __cudaLaunchKernel) GPUPROF_ASYNC(X, cudaLaunchKernel) GPUPROF_ASYNC(X, cudaLaunchKernelExC) \
  GPUPROF_ASYNC(X, cudaLaunchCooperativeKernel) X(cudaFuncSetAttribute) X(cudaFuncSetCacheConfig) \
  X(cudaFuncGetAttributes) X(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) \
  X(__cudaUnregisterFatBinary) X(cudaLibraryUnload) X(cudaDeviceReset) \
  X(cudaGraphInstantiate) X(cudaGraphInstantiateWithFlags) GPUPROF_ASYNC(X, cudaGraphInstantiateWithParams) \
  X(cudaGraphExecUpdate) X(cudaGraphExecKernelNodeSetParams) X(cudaGraphExecDestroy) \
  GPUPROF_ASYNC(X, cudaGraphLaunch) GPUPROF_ASYNC(X, cudaStreamBeginCapture) GPUPROF_ASYNC(X, cudaStreamEndCapture) \
  X(cudaDeviceSynchronize) GPUPROF_ASYNC(X, cudaStreamSynchronize) GPUPROF_ASYNC(X, cudaStreamWaitEvent) \
  GPUPROF_ASYNC(X, cudaEventRecord) GPUPROF_ASYNC(X, cudaEventRecordWithFlags) X(cudaEventSynchronize) \
  X(cudaEventDestroy) X(cudaStreamCreate) X(cudaStreamCreateWithFlags) X(cudaStreamCreateWithPriority) \
  X(cudaStreamDestroy) \
  GPUPROF_BLOCKING(X, cudaMemcpy) GPUPROF_ASYNC(X, cudaMemcpyAsync) \
  GPUPROF_BLOCKING(X, cudaMemcpy2D) GPUPROF_ASYNC(X, cudaMemcpy2DAsync) \
  GPUPROF_BLOCKING(X, cudaMemcpy3D) GPUPROF_ASYNC(X, cudaMemcpy3DAsync) \
  GPUPROF_BLOCKING(X, cudaMemcpyToSymbol) GPUPROF_ASYNC(X, cudaMemcpyToSymbolAsync) \
  GPUPROF_BLOCKING(X, cudaMemcpyFromSymbol) GPUPROF_ASYNC(X, cudaMemcpyFromSymbolAsync) \
  X(cudaMemcpyPeer) X(cudaMemcpyPeerAsync) \
  GPUPROF_BLOCKING(X, cudaMemset) GPUPROF_ASYNC(X, cudaMemsetAsync) \
  GPUPROF_BLOCKING(X, cudaMemset2D) GPUPROF_ASYNC(X, cudaMemset2DAsync) \
  X(cudaGetDeviceCount) X(cudaGetDevice) X(cudaSetDevice) X(cudaInitDevice) X(cudaGetDeviceProperties) \
  X(cudaGetDeviceProperties_v2) X(cudaDeviceGetAttribute) X(cudaMemGetInfo) X(cudaEventCreate) \
  X(cudaEventCreateWithFlags) \
  X(cudaMalloc) X(cudaMallocPitch) X(cudaMallocHost) X(cudaMallocManaged) X(cudaHostAlloc) X(cudaHostRegister) \
  GPUPROF_ASYNC(X, cudaMallocAsync) X(cudaFree) X(cudaFreeHost) X(cudaHostUnregister) GPUPROF_ASYNC(X, cudaFreeAsync)
// clang-format on
