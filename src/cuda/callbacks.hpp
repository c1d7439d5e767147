// The process's one CUPTI subscription, shared by the tracer and the counters.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/api_functions.hpp"
#include "cuda/devices.hpp"

namespace gpuprof::cuda {

struct ApiCall {
  const ApiFunction& function;
  uint32_t correlation;
  // May be null.
  Context context;
  // Known only once the call is left, and only for the driver's functions and those that wait or query.
  bool succeeded;
  const void* arguments;
  // Mangled. Only the driver's launches of a kernel have one.
  const char* kernel_name = nullptr;
  // It went into a graph that is being captured. Known only as a driver's call that issues work is left.
  bool was_captured = false;

  // For a function whose arguments up to this one are all streams or events.
  void* handle(size_t index) const {
    return arguments != nullptr ? static_cast<void* const*>(arguments)[index] : nullptr;
  }
};

// Called on the program's threads. An exception is reported and goes no further.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual bool wants(const ApiFunction& function) const = 0;
  // A call that was under way when listening began or ended is only entered or only left.
  virtual void call_entered(const ApiCall& call) = 0;
  virtual void call_left(const ApiCall& call) = 0;
  // These four come for gpuprof's own calls too.
  virtual void driver_initialised() {}
  virtual void context_created(Context /*context*/) {}
  virtual void context_ending(Context context) = 0;
  // The driver is in the middle of a call.
  virtual void module_loaded(std::string_view /*cubin*/) {}
};

// The order in which they hear of a call's start.
enum class Role { tracer, counters };

// Throws Error, with Fault::busy if another tool has subscribed. `listener` must never be destroyed.
void start_listening(Role role, Listener& listener);
bool is_listening(Role role);
// That of the last call of this thread's that was heard of.
uint32_t last_correlation();
// CUPTI's, or null if nobody listens.
void* subscriber_handle();
// By CUPTI's numbers.
bool listens_to(uint32_t domain, uint32_t id);
// As id_of_stream(), which takes 140 ns. Somebody must be listening, and `context` must not be null.
uint32_t remembered_id_of_stream(Context context, void* stream, bool per_thread);
// From now on keep_cubin() gets the code that the program loads. Somebody must be listening.
void keep_loaded_cubins();
// Frees the subscription for other tools once nobody listens.
void stop_listening(Role role);
// Ends CUPTI's own thread, without which CUPTI hangs in a forked child. Nobody may be listening, and CUDA
// must not be initialised. The next start_listening() brings it back.
void end_cupti_thread();

}  // namespace gpuprof::cuda
