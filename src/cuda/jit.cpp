#include "cuda/jit.hpp"

#include <algorithm>

#include "common/message.hpp"
#include "common/text.hpp"
#include "cuda/elf_image.hpp"
#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

struct JitApi {
  Library library;
  GPUPROF_FUNCTION(cuLinkAddData);
  GPUPROF_FUNCTION(cuLinkComplete);
  GPUPROF_FUNCTION(cuLinkCreate);
  GPUPROF_FUNCTION(cuLinkDestroy);
  GPUPROF_FUNCTION(cuMemcpyAsync);
  GPUPROF_FUNCTION(cuModuleGetGlobal);
  GPUPROF_FUNCTION(cuModuleUnload);
  GPUPROF_FUNCTION(cuPointerGetAttribute);
};

const JitApi& jit_api() {
  static const auto* api = new JitApi{driver().library};
  return *api;
}

}  // namespace

std::string cubin_of(const std::string& ptx) {
  std::string log(2048, '\0');
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size() - 1)};
  CUlinkState link = nullptr;
  GPUPROF_CALL(jit_api(), cuLinkCreate, options.size(), options.data(), values.data(), &link);
  CUresult result = jit_api().cuLinkAddData(link, CU_JIT_INPUT_PTX, const_cast<char*>(ptx.c_str()),
                                            ptx.size() + 1, "variant", 0, nullptr, nullptr);
  void* image = nullptr;
  size_t bytes = 0;
  if (result == CUDA_SUCCESS) result = jit_api().cuLinkComplete(link, &image, &bytes);
  std::string cubin = result == CUDA_SUCCESS ? std::string(static_cast<char*>(image), bytes) : "";
  GPUPROF_CALL(jit_api(), cuLinkDestroy, link);
  if (result != CUDA_SUCCESS && log.front() != '\0')
    throw Error(Fault::other, log.substr(0, std::min(log.find('\n'), log.find('\0'))));
  check(result, "the driver's compiler");
  return cubin;
}

// Each line ends with a zero.
std::vector<std::string> ptx_in(std::string_view cubin) {
  std::vector<std::string> texts;
  for (const std::string_view section : sections_beginning(cubin, ".nv_debug_ptx_txt"))
    std::ranges::replace(texts.emplace_back(section), '\0', '\n');
  return texts;
}

std::string_view machine_code_in(std::string_view cubin, const std::string& kernel) {
  return section_of(cubin, ".text." + kernel);
}

OwnModule::OwnModule(const std::string& image) {
  CUmodule module = nullptr;
  GPUPROF_CALL(probe_api(), cuModuleLoadData, &module, image.c_str());
  handle_ = module;
}

// It fails after a fault, and the context has then gone with all its modules.
OwnModule::~OwnModule() { static_cast<void>(jit_api().cuModuleUnload(static_cast<CUmodule>(handle_))); }

void* function_in(void* module, const std::string& name) {
  CUfunction function = nullptr;
  const CUresult result =
      probe_api().cuModuleGetFunction(&function, static_cast<CUmodule>(module), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return nullptr;
  check(result, "cuModuleGetFunction");
  return function;
}

std::optional<GpuRange> variable_in(void* module, const std::string& name) {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  const CUresult result =
      jit_api().cuModuleGetGlobal(&address, &bytes, static_cast<CUmodule>(module), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return {};
  check(result, "cuModuleGetGlobal");
  return GpuRange{address, bytes};
}

void* function_of(void* kernel) {
  void* const function = function_of_kernel(kernel);
  return function != nullptr ? function : kernel;
}

// The driver tells their number only by failing.
std::vector<uint32_t> parameter_bytes_of(void* function) {
  std::vector<uint32_t> sizes;
  for (size_t offset = 0, bytes = 0;; sizes.push_back(bytes)) {
    const CUresult result =
        probe_api().cuFuncGetParamInfo(static_cast<CUfunction>(function), sizes.size(), &offset, &bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) return sizes;
    check(result, "cuFuncGetParamInfo");
  }
}

FunctionUsage usage_of(void* function) {
  const auto number = [&](CUfunction_attribute which) {
    int value = 0;
    GPUPROF_CALL(probe_api(), cuFuncGetAttribute, &value, which, static_cast<CUfunction>(function));
    return static_cast<uint32_t>(value);
  };
  return {number(CU_FUNC_ATTRIBUTE_NUM_REGS), number(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
          number(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
}

void set_carve_out(void* function, int percent) {
  GPUPROF_CALL(probe_api(), cuFuncSetAttribute, static_cast<CUfunction>(function),
               CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent);
}

MultiprocessorLimits limits_of_multiprocessor() {
  const auto number = [](CUdevice_attribute which) {
    int value = 0;
    GPUPROF_CALL(driver(), cuDeviceGetAttribute, &value, which,
                 static_cast<CUdevice>(device_of_current_context()));
    return static_cast<uint32_t>(value);
  };
  return {number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          number(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
          number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)};
}

uint64_t allocation_of(uint64_t address) {
  CUdeviceptr start = 0;
  return jit_api().cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address) ==
                 CUDA_SUCCESS
             ? start
             : 0;
}

void copy_in_stream(uint64_t to, GpuRange from, void* stream) {
  GPUPROF_CALL(jit_api(), cuMemcpyAsync, to, from.address, from.bytes, static_cast<CUstream>(stream));
}

}  // namespace gpuprof::cuda
