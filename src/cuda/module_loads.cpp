#include "cuda/module_loads.hpp"

#include <thread>

#include "common/text.hpp"
#include "cuda/elf_image.hpp"
#include "cuda/kernel_launch.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

// Measured on an H100.
constexpr uint64_t kLeastBytesForKernel = 4097;

struct LibraryApi {
  Library library;
  GPUPROF_FUNCTION(cuKernelGetLibrary);
};

struct IdleApi {
  Library library;
  GPUPROF_FUNCTION(cuCtxRecordEvent);
  GPUPROF_FUNCTION(cuEventCreate);
  GPUPROF_FUNCTION(cuEventDestroy);
  GPUPROF_FUNCTION(cuEventQuery);
};

bool makes_module(const ApiFunction& function) {
  return starts_with_any(function.name, {"cuModuleLoad", "cuLibraryLoad"});
}

}  // namespace

bool ModuleLoads::concern(const ApiFunction& function) {
  return makes_module(function) || function.name == "cuLibraryUnload" ||
         (function.effect == Effect::finds_code && !function.name.starts_with("cuModule"));
}

bool ModuleLoads::may_come_in(const ApiCall& call) {
  const std::string& name = call.function.name;
  if (call.function.names_kernel) return is_first_use_of_kernel(call.context, launch_of(call).kernel);
  if (call.function.issues_work()) return false;
  if (makes_module(call.function)) return true;
  if (name == "cuKernelGetFunction") return is_first_use_of_kernel(call.context, call.handle(1));
  if (name != "cuLibraryUnload")
    return used_libraries_.emplace(call.context, call.handle(name == "cuLibraryGetModule" ? 1 : 2)).second;
  // Its handles may be given out again.
  std::erase_if(used_libraries_, [&](const auto& used) { return used.second == call.handle(0); });
  used_kernels_.clear();
  return false;
}

// The handle of a function has no library, and its module has been loaded.
bool ModuleLoads::is_first_use_of_kernel(Context context, void* kernel) {
  if (kernel == nullptr || !used_kernels_.insert({context, kernel}).second) return false;
  static const auto* const kApi = new LibraryApi{driver().library};
  const ToolCall ours;
  CUlibrary library = nullptr;
  return kApi->cuKernelGetLibrary(&library, static_cast<CUkernel>(kernel)) == CUDA_SUCCESS &&
         used_libraries_.emplace(context, library).second;
}

void ModuleLoads::context_ending(Context context) {
  for (Handles* handles : {&used_libraries_, &used_kernels_})
    std::erase_if(*handles, [&](const auto& used) { return used.first == context; });
}

bool is_cleared_by_a_kernel(std::string_view cubin) {
  return size_of_section(cubin, ".nv.global") >= kLeastBytesForKernel;
}

bool becomes_idle(Context context, std::chrono::milliseconds limit) {
  static const auto* const kApi = new IdleApi{driver().library};
  const auto deadline = std::chrono::steady_clock::now() + limit;
  const ContextScope scope(context);
  CUevent event = nullptr;
  GPUPROF_CALL(*kApi, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  CUresult state = kApi->cuCtxRecordEvent(reinterpret_cast<CUcontext>(context), event);
  while (state == CUDA_SUCCESS && kApi->cuEventQuery(event) == CUDA_ERROR_NOT_READY) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    if (std::chrono::steady_clock::now() > deadline) state = CUDA_ERROR_NOT_READY;
  }
  GPUPROF_CALL(*kApi, cuEventDestroy, event);
  return state == CUDA_SUCCESS;
}

}  // namespace gpuprof::cuda
