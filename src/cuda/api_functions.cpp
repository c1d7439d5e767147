#include "cuda/api_functions.hpp"

#include "common/text.hpp"

namespace gpuprof::cuda {
namespace {

std::string_view without_variant(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  for (size_t last = 0; (last = name.rfind('_')) != std::string_view::npos; name = name.substr(0, last)) {
    const std::string_view suffix = name.substr(last + 1);
    const bool is_version = suffix.starts_with('v') && parse_unsigned(suffix.substr(1));
    if (!is_version && suffix != "ptsz" && suffix != "ptds") break;
  }
  return name;
}

std::string_view verb_of(std::string_view name) {
  return name.substr(name.starts_with("cuda") ? 4 : name.starts_with("cu") ? 2 : 0);
}

// Freeing memory and ending a context wait for the GPU too.
bool finds_work_done(std::string_view verb) {
  if (verb.ends_with("Async")) return false;
  return verb.ends_with("Synchronize") || verb == "StreamQuery" || verb == "EventQuery" ||
         starts_with_any(verb, {"Memcpy", "Free", "MemFree", "DeviceReset", "CtxDestroy",
                                "DevicePrimaryCtxReset", "DevicePrimaryCtxRelease"});
}

// Those that may load a module or start CUDA take long, and are not among these.
bool only_looks_up(std::string_view verb) {
  return verb == "GetDevice" || verb.ends_with("LastError") ||
         starts_with_any(verb, {"GetErrorName", "GetErrorString", "GetDriverEntryPoint", "DeviceGetAttribute",
                                "DeviceGetStreamPriorityRange", "PointerGetAttribute", "StreamGet",
                                "StreamIsCapturing", "ThreadExchangeStreamCaptureMode"});
}

Effect effect_in_driver(std::string_view verb) {
  if (starts_with_any(verb, {"LibraryLoad", "ModuleLoad", "FuncLoad", "LinkAdd", "LinkComplete"}))
    return Effect::loads_code;
  if (verb == "KernelGetFunction" || verb == "ModuleGetFunction" || verb == "LibraryGetModule" ||
      verb == "LibraryGetManaged" || verb.ends_with("GetGlobal"))
    return Effect::finds_code;
  return contains(verb, "Get") || starts_with_any(verb, {"Occupancy", "DeviceTotalMem"}) ? Effect::lookup
                                                                                         : Effect::none;
}

Effect effect_of(std::string_view verb, bool is_driver) {
  if (verb.starts_with("GraphInstantiate")) return Effect::instantiates_graph;
  if (verb == "GraphNodeSetEnabled") return Effect::enables_graph_node;
  if (verb == "GraphExecDestroy") return Effect::destroys_graph;
  if (verb == "GraphLaunch") return Effect::launches_graph;
  if (verb.starts_with("Launch") && !verb.starts_with("LaunchHostFunc")) return Effect::launches_kernel;
  if (starts_with_any(verb, {"Memcpy", "Memset"})) return Effect::moves_memory;
  if (verb.starts_with("StreamBeginCapture")) return Effect::begins_capture;
  if (verb == "StreamEndCapture") return Effect::ends_capture;
  if (verb == "MallocManaged" || verb == "MemAllocManaged") return Effect::allocates_managed;
  if (verb == "DeviceSynchronize" || verb == "ThreadSynchronize" || verb == "CtxSynchronize")
    return Effect::waits_for_context;
  if (verb == "StreamSynchronize" || verb == "StreamQuery") return Effect::waits_for_stream;
  if (verb == "EventSynchronize" || verb == "EventQuery") return Effect::waits_for_event;
  if (verb == "StreamWaitEvent") return Effect::makes_stream_wait;
  if (verb.starts_with("EventRecord")) return Effect::records_event;
  if (verb == "EventDestroy") return Effect::destroys_event;
  if (only_looks_up(verb)) return Effect::lookup;
  return is_driver ? effect_in_driver(verb) : Effect::none;
}

}  // namespace

ApiFunction describe_api_function(uint32_t id, std::string_view cupti_name, bool is_driver) {
  const std::string_view name = without_variant(cupti_name);
  return {id,
          std::string(name),
          is_driver,
          effect_of(verb_of(name), is_driver),
          contains(cupti_name, "_ptsz"),
          name == "cuLaunchKernel" || name == "cuLaunchKernelEx" || name == "cuLaunchCooperativeKernel",
          contains_any(name, {"Peer", "Ipc", "Import", "Multicast", "MemCreate"}),
          finds_work_done(verb_of(name)),
          emptiness_test_of(name),
          verb_of(name) == "StreamQuery" || verb_of(name) == "EventQuery",
          verb_of(name) == "SetDevice" || (name.starts_with("cuCtx") && name.ends_with("Current"))};
}

}  // namespace gpuprof::cuda
