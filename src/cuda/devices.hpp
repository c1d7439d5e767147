// GPUs and their contexts. Every function throws Error.
#pragma once

#include <cstdint>
#include <string>

#include "cuda/tool_call.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::cuda {

struct LibraryInfo {
  std::string path;
  int version = 0;
};

// Loads the driver and calls nothing in it, so it may be used while CUDA initialises.
void require_driver();
// These two load the library, and do not initialise CUDA.
LibraryInfo driver_info();
LibraryInfo cupti_info();

// The count is at least 1. For the first, CUDA must be initialised.
uint32_t count_devices();
uint32_t initialise_and_count_devices();
events::Gpu describe_device(uint32_t ordinal);
// As 86 for 8.6.
uint32_t compute_capability(uint32_t ordinal);
uint32_t peak_clock_kilohertz(uint32_t ordinal);

struct OpaqueContext;
using Context = OpaqueContext*;

// Null if the thread has none.
Context current_context();
uint32_t device_of(Context context);
// False for another GPU's context, and for one that was destroyed or reset.
bool is_live_on(Context context, uint32_t ordinal);
// The number that GPU work carries. Unlike the handle, it is never used again.
uint32_t id_of(Context context);
// Unique in the process. `per_thread` says what stream 0 means.
uint32_t id_of_stream(Context context, void* stream, bool per_thread);
Context retain_primary_context(uint32_t ordinal);
void release_primary_context(uint32_t ordinal);
void synchronise(Context context);

// Makes a context current for our own calls, and gives the thread its own back afterwards.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  ToolCall ours_;
  bool pushed_;
};

}  // namespace gpuprof::cuda
