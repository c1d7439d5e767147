// A variant that the driver has compiled into a module of its own, beside the program's.
#pragma once

#include "cuda/jit.hpp"
#include "cuda/twins.hpp"
#include "tune/variant.hpp"
#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tuner {

// The twin of `function`, which is ready to take its place. Throws cuda::Error.
cuda::Twin ready_twin(void* twin, void* function, const tune::TunedKernel& tuned);
events::ProbeArgument last_argument_for(const tune::Reshaped& launch);

// It uses the program's global variables, and has copies of the constant ones.
class BuiltVariant {
 public:
  // `function` is the program's kernel. Throws std::runtime_error.
  BuiltVariant(const tune::KernelCode& code, const tune::TunedKernel& tuned, void* function);

  const cuda::Twin& twin() const { return twin_; }
  // The same for variants that do the same.
  const std::string& identity() const { return identity_; }
  void update_constants(void* stream) const;

 private:
  const std::string cubin_;
  const cuda::OwnModule module_;
  const cuda::Twin twin_;
  const std::string identity_;
  // Where each goes, and the program's.
  std::vector<std::pair<uint64_t, cuda::GpuRange>> constants_;
};

}  // namespace gpuprof::tuner
