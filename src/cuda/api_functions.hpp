// The functions of the CUDA runtime and driver, and what each means to a tool.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cuda/copy_sizes.hpp"

namespace gpuprof::cuda {

enum class Effect : uint8_t {
  none,
  // It only looks something up, and is not recorded. Libraries make several of these for each launch.
  lookup,
  // The same, but the driver may have to load a module for the answer.
  finds_code,
  loads_code,
  launches_kernel,
  launches_graph,
  // A copy or a memset.
  moves_memory,
  begins_capture,
  ends_capture,
  allocates_managed,
  // These three concern executable graphs.
  instantiates_graph,
  enables_graph_node,
  destroys_graph,
  // The rest concern waiting, which a poll that succeeds has done too. Their arguments begin with the stream
  // or event that the name gives.
  waits_for_context,
  waits_for_stream,
  waits_for_event,
  // A stream, and then the event that it is to wait for.
  makes_stream_wait,
  // An event, and then its stream.
  records_event,
  destroys_event,
};

struct ApiFunction {
  // Unique over both APIs, and below kApiFunctionIds.
  uint32_t id = 0;
  std::string name;
  bool is_driver = false;
  Effect effect = Effect::none;
  // Its stream 0 is the calling thread's own.
  bool uses_per_thread_stream = false;
  // For other functions, the name that CUPTI gives may point anywhere.
  bool names_kernel = false;
  // It may use or give memory that is not the context's own.
  bool reaches_peers = false;
  // When it has succeeded, the program knows that some work has ended.
  bool finds_work_done = false;
  // For the driver's copies and memsets.
  EmptinessTest is_empty = nullptr;
  // It asks whether work has ended, and fails if not.
  bool polls = false;
  // It makes a context current, as a loop that polls several GPUs does.
  bool selects_context = false;

  bool concerns_waiting() const { return effect >= Effect::waits_for_context; }
  bool may_load_code() const { return effect == Effect::finds_code || effect == Effect::loads_code; }
  bool changes_graph() const {
    return effect == Effect::instantiates_graph || effect == Effect::enables_graph_node ||
           effect == Effect::destroys_graph;
  }
  bool issues_work() const {
    return effect == Effect::launches_kernel || effect == Effect::launches_graph ||
           effect == Effect::moves_memory;
  }
};

inline constexpr uint32_t kApiFunctionIds = 4096;

// `cupti_name` is such as "cudaMemcpyAsync_ptsz_v7000", which the programmer wrote as cudaMemcpyAsync.
ApiFunction describe_api_function(uint32_t id, std::string_view cupti_name, bool is_driver);

}  // namespace gpuprof::cuda
