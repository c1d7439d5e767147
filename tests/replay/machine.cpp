#include "replay/machine.hpp"

#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

namespace replay {
namespace {

void call_back(CUpti_CallbackDomain domain, uint32_t id, const void* data) {
  auto lock = lock_machine();
  const CUpti_CallbackFunc callback =
      machine().enabled_callbacks.contains({domain, id}) ? machine().callback : nullptr;
  void* const user_data = machine().callback_data;
  lock.unlock();
  if (callback != nullptr) callback(user_data, domain, id, data);
}

void announce(uint32_t id, Context* context, void* descriptor = nullptr) {
  CUpti_ResourceData data{};
  data.resourceDescriptor = descriptor;
  data.context = reinterpret_cast<CUcontext>(context);
  call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

// REPLAY_START_UP is the milliseconds that the driver, each context and each module take.
void take_time_to_start() {
  if (const char* milliseconds = std::getenv("REPLAY_START_UP"))
    std::this_thread::sleep_for(std::chrono::milliseconds(std::atoi(milliseconds)));
}

uint32_t correlation_of(const ActivityRecord& record) {
  const void* fields = record.bytes.data();
  switch (static_cast<const CUpti_Activity*>(fields)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return static_cast<const CUpti_ActivityKernel9*>(fields)->correlationId;
    case CUPTI_ACTIVITY_KIND_CDP_KERNEL:
      return static_cast<const CUpti_ActivityCdpKernel*>(fields)->correlationId;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return static_cast<const CUpti_ActivityMemcpy5*>(fields)->correlationId;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return static_cast<const CUpti_ActivityMemcpyPtoP4*>(fields)->correlationId;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return static_cast<const CUpti_ActivityMemset4*>(fields)->correlationId;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return static_cast<const CUpti_ActivityMemory3*>(fields)->correlationId;
    default:
      return 0;
  }
}

// What the driver does inside one of its calls.
void take_effect(const Scene& scene, const Callback& call, uint32_t correlation) {
  const std::string_view name = call.function;
  auto lock = lock_machine();
  if (name.starts_with("cuStreamBeginCapture") || name.starts_with("cuStreamEndCapture")) {
    machine().is_capturing = name.starts_with("cuStreamBeginCapture");
  }
  if (name.starts_with("cuLaunch") || name.starts_with("cuGraphLaunch") || name.starts_with("cuMem")) {
    for (const ActivityRecord& record : scene.records) {
      const bool is_graph = name.starts_with("cuGraphLaunch");
      // CUPTI names no launch for the body of a conditional node.
      const bool is_body = is_graph && machine().graph.load()->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
      const bool is_lost =
          is_graph && &record == &scene.records.front() && std::getenv("REPLAY_LOSE_GRAPH_NODE") != nullptr;
      if (correlation_of(record) == call.correlation && !is_lost)
        queue_record(record, *current_context(), is_body ? 0 : correlation, is_graph);
    }
  }
  const bool patches = name.starts_with("cuLaunch") && current_context()->counts_instructions;
  lock.unlock();
  if (patches && std::getenv("REPLAY_SLOW_PATCHING") != nullptr) {
    machine().is_patching = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    machine().is_patching = false;
  }
  if (name.starts_with("cuCtxSynchronize") || name.starts_with("cuMemcpy")) wait_for(*current_context());
}

}  // namespace

Machine& machine() {
  static Machine* state = [] {
    auto* made = new Machine;
    for (uint32_t i = 0; i < made->devices.size(); ++i) made->devices[i].primary.device = i;
    return made;
  }();
  return *state;
}

std::unique_lock<std::recursive_mutex> lock_machine() { return std::unique_lock(machine().mutex); }

// Never freed, as exit handlers use it.
std::vector<Context*>& context_stack() {
  thread_local auto* stack = new std::vector<Context*>;
  return *stack;
}

Context* current_context() { return context_stack().empty() ? nullptr : context_stack().back(); }

uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

uint64_t& scene_began() {
  thread_local uint64_t time = 0;
  return time;
}

int device_count() {
  const char* count = std::getenv("REPLAY_DEVICES");
  return count != nullptr ? std::atoi(count) : 1;
}

int compute_capability() {
  const char* digits = std::getenv("REPLAY_CAPABILITY");
  return digits != nullptr ? std::atoi(digits) : 90;
}

bool records_are(std::string_view fate) {
  const char* chosen = std::getenv("REPLAY_RECORDS");
  return chosen != nullptr && fate == chosen;
}

int injected_failure(std::string_view function) {
  const char* fault = std::getenv("REPLAY_FAIL");
  const char* equals = fault != nullptr ? std::strchr(fault, '=') : nullptr;
  return equals != nullptr && function == std::string_view(fault, equals) ? std::atoi(equals + 1) : 0;
}

void initialise_driver() {
  auto lock = lock_machine();
  if (std::exchange(machine().is_initialised, true)) return;
  lock.unlock();
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    if (auto* initialise = reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection")))
      initialise();
  }
  take_time_to_start();
  announce(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
}

void activate(Context& context) {
  auto lock = lock_machine();
  if (std::exchange(context.is_alive, true)) return;
  context.id = ++machine().context_ids;
  for (const ActivityRecord& record : recording().scenes.at("initialise").records) {
    if (reinterpret_cast<const CUpti_Activity*>(record.bytes.data())->kind == CUPTI_ACTIVITY_KIND_CONTEXT)
      queue_record(record, context, 0, false);
  }
  lock.unlock();
  CUpti_ModuleResourceData module{1, cubin().size(), cubin().data()};
  take_time_to_start();
  announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &context);
  take_time_to_start();
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, &context, &module);
}

// A profiler that is still enabled keeps the counters for good.
void destroy(Context& context) {
  announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &context);
  wait_for(context);
  const auto lock = lock_machine();
  context.is_alive = context.has_loaded_kernel = false;
  context.profiler = nullptr;
}

void wait_for(Context& context) {
  auto lock = lock_machine();
  machine().capture_is_spoilt |= machine().is_capturing;
  const uint64_t end = context.busy_until;
  lock.unlock();
  while (now() < end)
    std::this_thread::sleep_for(
        std::chrono::nanoseconds(std::min<uint64_t>(end - std::min(end, now()), 1'000'000)));
}

void play(const Scene& scene) {
  scene_began() = now();
  std::map<uint32_t, uint32_t> correlations;
  for (const Callback& call : scene.callbacks) {
    if (call.kind == Callback::Kind::resource) {
      if (call.id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) initialise_driver();
      if (call.id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) activate(*current_context());
      if (call.id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) destroy(*current_context());
      if (call.id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) announce(call.id, current_context());
      continue;
    }
    uint32_t& correlation = correlations[call.correlation];
    if (correlation == 0) correlation = ++machine().correlations;
    if (call.kind == Callback::Kind::leave && call.domain == CUPTI_CB_DOMAIN_DRIVER_API)
      take_effect(scene, call, correlation);
    auto result = static_cast<CUresult>(call.result);
    CUpti_CallbackData data{};
    data.callbackSite = call.kind == Callback::Kind::enter ? CUPTI_API_ENTER : CUPTI_API_EXIT;
    data.functionName = call.function.c_str();
    data.symbolName = recording().scenes.at("launch").records.at(0).kernel_name.c_str();
    data.functionReturnValue = &result;
    const cuLaunchKernel_params kernel{reinterpret_cast<CUfunction>(&machine())};
    data.functionParams = call.arguments;
    if (call.function.starts_with("cuLaunchKernel")) data.functionParams = &kernel;
    void* graph = machine().graph;
    const std::array<void*, 2> instantiation = {static_cast<void*>(&graph), graph};
    const std::array<void*, 2> launch = {graph, nullptr};
    if (call.function.starts_with("cuGraphInstantiate")) data.functionParams = &instantiation;
    if (call.function.starts_with("cuGraphLaunch")) data.functionParams = &launch;
    data.context = reinterpret_cast<CUcontext>(current_context());
    data.correlationId = correlation;
    call_back(static_cast<CUpti_CallbackDomain>(call.domain), call.id, &data);
  }
}

}  // namespace replay
