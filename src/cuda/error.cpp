#include "cuda/error.hpp"

#include "config.h"

namespace gpuprof::cuda {

std::string Error::remedy() const {
  if (remedy_ != nullptr) return remedy_;
  switch (fault_) {
    case Fault::no_driver:
      return "Run on a machine with an NVIDIA GPU and its driver, or add the folder of libcuda.so.1 to "
             "LD_LIBRARY_PATH.";
    case Fault::no_cupti:
      return "Install the CUDA toolkit's CUPTI, or set GPUPROF_CUPTI to the path of " GPUPROF_CUPTI_SONAME
             ".";
    case Fault::no_device:
      return "Check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists a GPU.";
    case Fault::not_permitted:
      return "Run with CAP_SYS_ADMIN, or have an administrator put \"options nvidia "
             "NVreg_RestrictProfilingToAdminUsers=0\" in /etc/modprobe.d and reload the driver. Or let the "
             "kernels count themselves, which needs no permission: build with gpucc --gpucc-probe=counts, "
             "and add :mode=probed to the events.";
    case Fault::busy:
      return "Stop the other profiler or monitor (for DCGM: dcgmi profile --pause), or try again later. "
             "Kernels that are built with gpucc --gpucc-probe=counts can be counted beside it, with "
             ":mode=probed.";
    case Fault::unsupported:
    case Fault::other:
      break;
  }
  return "";
}

std::string Error::with_remedy() const {
  const std::string advice = remedy();
  return advice.empty() ? what() : what() + (". " + advice);
}

}  // namespace gpuprof::cuda
