#include "cuda/vendor.hpp"

#include <cstdlib>

#include "common/settings.hpp"
#include "config.h"

namespace gpuprof::cuda {
namespace {

std::vector<std::string> cupti_candidates() {
  if (const std::string chosen = settings_from_environment().cupti; !chosen.empty()) return {chosen};
  if (const char* papis = std::getenv("PAPI_CUDA_CUPTI"); papis != nullptr && *papis != '\0') return {papis};
  // The bare name comes first: it finds a CUPTI that the program has loaded, and two must not meet.
  std::vector<std::string> candidates = {GPUPROF_CUPTI_SONAME, GPUPROF_CUPTI_LIBDIR "/" GPUPROF_CUPTI_SONAME};
  const char* const named[] = {std::getenv("PAPI_CUDA_ROOT"), std::getenv("CUDA_HOME"), "/usr/local/cuda"};
  for (const char* root : named) {
    if (root == nullptr) continue;
    for (const char* folder : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
      candidates.push_back(std::string(root) + folder + GPUPROF_CUPTI_SONAME);
    }
  }
  return candidates;
}

// Without a driver every function of CUPTI 13.2 crashes, even the one that gives its version.
Library load_cupti() {
  Library library("CUPTI", cupti_candidates(), Fault::no_cupti);
  try {
    if (library.has("cuptiProfilerHostGetSinglePassSets")) driver();
  } catch (const Error&) {
    throw Error(
        Fault::no_cupti, library.path() + " is too new to work without a driver",
        "Run on a machine with an NVIDIA driver, or set GPUPROF_CUPTI to the CUPTI of CUDA 13.0, which "
        "needs none.");
  }
  return library;
}

Fault fault_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_INVALID_DEVICE:
      return Fault::no_device;
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return Fault::no_driver;
    default:
      return Fault::other;
  }
}

Fault fault_of(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return Fault::not_permitted;
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
      return Fault::busy;
    case CUPTI_ERROR_NOT_SUPPORTED:
#if CUDA_VERSION >= 13000
    case CUPTI_ERROR_INVALID_CHIP_NAME:
#endif
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
      return Fault::unsupported;
    default:
      return Fault::other;
  }
}

[[noreturn]] void fail(Fault fault, const char* call, const char* name, int number) {
  throw Error(fault, std::string(call) + " failed with " +
                         (name != nullptr ? name : "error " + std::to_string(number)));
}

}  // namespace

// The tables are never destroyed, as they are used while the process exits.
const DriverApi& driver() {
  static const auto* api = new DriverApi{Library("NVIDIA driver", {"libcuda.so.1"}, Fault::no_driver)};
  return *api;
}

const CuptiApi& cupti() {
  static const auto* api = new CuptiApi{load_cupti()};
  return *api;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  if (driver().cuGetErrorName(result, &name) != CUDA_SUCCESS) name = nullptr;
  fail(fault_of(result), call, name, result);
}

void check(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  if (cupti().cuptiGetResultString(result, &name) != CUPTI_SUCCESS) name = nullptr;
  fail(fault_of(result), call, name, result);
}

}  // namespace gpuprof::cuda
