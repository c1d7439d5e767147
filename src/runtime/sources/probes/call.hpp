// A call of the CUDA runtime that --gpucc-probe has wrapped.
#pragma once

#include <bit>
#include <optional>

#include "cuda/api_functions.hpp"
#include "events/gpu_work.hpp"
#include "runtime/core/link_api.h"

namespace gpuprof::runtime {

// What a function means for the twins.
enum class Concern : uint8_t {
  none,
  launches,
  launches_cooperatively,
  launches_with_configuration,
  // So that its first launch need not wait for running kernels.
  loads_kernel,
  sets_attribute,
  sets_cache_preference,
  unloads_code,
  resets_device,
  instantiates_graph,
  updates_graph,
  updates_node,
  destroys_graph,
  launches_graph,
  copies_bytes,
  copies_symbol,
};

struct WrappedFunction {
  cuda::ApiFunction api;
  Concern concern;
  // It only looks something up, or only nvcc's own code calls it.
  bool is_hidden;
};

class WrappedCall {
 public:
  WrappedCall(gpuprof_cuda_function& function, const uintptr_t* words) : function_(function), words_(words) {}

  const gpuprof_cuda_function& function() const { return function_; }
  const WrappedFunction& description() const {
    const void* known = __atomic_load_n(&function_.description, __ATOMIC_ACQUIRE);
    return known != nullptr ? *static_cast<const WrappedFunction*>(known) : describe();
  }

  const uintptr_t* words() const { return words_; }
  template <class T = void>
  T* pointer(size_t index) const {
    return std::bit_cast<T*>(words_[index]);
  }
  int integer(size_t index) const { return static_cast<int>(words_[index]); }
  // It takes two words.
  events::Extent extent(size_t index) const {
    return {static_cast<uint32_t>(words_[index]), static_cast<uint32_t>(words_[index] >> 32U),
            static_cast<uint32_t>(words_[index + 1])};
  }

  // Makes the call as the program wrote it, unless it has been made, and returns its status.
  int make() {
    const uintptr_t* w = words_;
    if (!status_) status_ = function_.real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
    return *status_;
  }
  void note_made_by_twin() { status_ = 0; }
  // Its kernels are running and will leave stamps.
  void note_timed() { is_timed_ = true; }
  bool is_timed() const { return is_timed_; }

 private:
  [[gnu::cold, gnu::noinline]] const WrappedFunction& describe() const;

  gpuprof_cuda_function& function_;
  const uintptr_t* words_;
  std::optional<int> status_;
  bool is_timed_ = false;
};

}  // namespace gpuprof::runtime
