// Sees every launch of the process without CUPTI, by standing in for the driver's functions. The CUDA runtime
// and NVIDIA's libraries find those through cuGetProcAddress, which then gives them ours.
#pragma once

#include <array>

#include "cuda/twin_graphs.hpp"

namespace gpuprof::cuda {

class DriverCall {
 public:
  enum class Concern : uint8_t {
    looks_up,
    launches,
    launches_cooperatively,
    launches_with_configuration,
    // Through a function that CUDA has deprecated.
    launches_otherwise,
    sets_attribute,
    unloads_code,
    ends_context,
    begins_capture,
    ends_capture,
    instantiates_graph,
    updates_graph,
    updates_kernel_node,
    updates_any_node,
    updates_child_graph,
    updates_other_node,
    destroys_graph,
    launches_graph,
  };

  // On x86-64 and on Arm, any function of up to eleven integers and pointers can be called with these.
  using Words = std::array<uintptr_t, 11>;

  struct Function {
    void* real = nullptr;
    Concern concern{};
    bool uses_per_thread_stream = false;
  };

  DriverCall(const Function& function, const Words& words) : function_(function), words_(words) {}

  Concern concern() const { return function_.concern; }
  template <class T = void>
  T* pointer(size_t index) const {
    return std::bit_cast<T*>(words_.at(index));
  }
  // As plain_stream() gives it.
  void* stream(size_t index) const { return plain_stream(pointer(index), function_.uses_per_thread_stream); }

  // Makes the call as the program wrote it, unless it has been made, and returns whether it succeeded.
  bool make();
  int status() const { return status_.value_or(0); }

  // These three are for a launch of a kernel. Its handle is null if the call is going to fail.
  void* kernel() const;
  LaunchConfiguration configuration() const;
  // False, with the call not made, if the driver refuses the twin.
  bool make_with(const Twin& twin, const events::ProbeArgument& probe);
  // For a launch that is not cooperative and has no attributes, the addresses of its arguments. Else null.
  void* const* plain_arguments() const;
  // The same as make_with(), for such a launch.
  bool make_reshaped(const Twin& twin, events::Extent grid, events::Extent block,
                     const events::ProbeArgument& last);

  // What a change of one node of an executable graph puts there, if that is a kernel. Its `kernel` is as in
  // put_twins().
  std::optional<KernelNode> new_kernel() const;
  bool puts_child_graph() const;

 private:
  int call(const Words& words) const;

  const Function& function_;
  const Words& words_;
  std::optional<int> status_;
};

// It may leave the call unmade, and must not throw.
using DriverCallHandler = void (*)(DriverCall& call) noexcept;

// It can be called once. It does not initialise CUDA, and throws Error if that has been done, as the
// functions are then in hands that cannot be reached.
void intercept_driver_calls(DriverCallHandler handler);

}  // namespace gpuprof::cuda
