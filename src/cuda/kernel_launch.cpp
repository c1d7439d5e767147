#include "cuda/kernel_launch.hpp"

#include "cuda/twins.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

struct LoadingApi {
  Library library;
  GPUPROF_FUNCTION(cuKernelGetFunction);
  GPUPROF_FUNCTION(cuFuncLoad);
};

KernelLaunch shape_of(CUfunction kernel, const auto& launch) {
  return {kernel,
          {launch.gridDimX, launch.gridDimY, launch.gridDimZ},
          {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
          launch.sharedMemBytes,
          launch.hStream};
}

}  // namespace

KernelLaunch launch_of(const ApiCall& call) {
  if (call.arguments == nullptr) return {};
  KernelLaunch launch;
  if (call.function.name == "cuLaunchKernelEx") {
    const auto& arguments = *static_cast<const cuLaunchKernelEx_params*>(call.arguments);
    if (arguments.config == nullptr) return {};
    launch = shape_of(arguments.f, *arguments.config);
    launch.arguments = arguments.kernelParams;
    launch.is_plain = arguments.config->numAttrs == 0;
  } else {
    // Those of cuLaunchKernel begin alike.
    const auto& arguments = *static_cast<const cuLaunchCooperativeKernel_params*>(call.arguments);
    launch = shape_of(arguments.f, arguments);
    launch.arguments = arguments.kernelParams;
    launch.is_plain = call.function.name == "cuLaunchKernel";
  }
  if (launch.stream == nullptr && call.function.uses_per_thread_stream) launch.stream = CU_STREAM_PER_THREAD;
  if (launch.stream == CU_STREAM_LEGACY) launch.stream = nullptr;
  return launch;
}

bool load_kernel(const ApiCall& call) {
  static const auto* const kApi = new LoadingApi{driver().library};
  void* const kernel = launch_of(call).kernel;
  if (kernel == nullptr) return false;
  const ContextScope scope(call.context);
  CUfunction loadable = nullptr;
  if (kApi->cuKernelGetFunction(&loadable, static_cast<CUkernel>(kernel)) != CUDA_SUCCESS)
    loadable = static_cast<CUfunction>(kernel);
  return kApi->cuFuncLoad(loadable) == CUDA_SUCCESS;
}

bool runs_work(void* stream) {
  const ToolCall ours;
  return stream == nullptr || id_of_live_stream(stream).has_value();
}

}  // namespace gpuprof::cuda
