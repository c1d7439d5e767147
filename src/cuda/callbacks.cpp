#include "cuda/callbacks.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "common/floating_point.hpp"
#include "common/message.hpp"
#include "cuda/activity.hpp"
#include "cuda/cubins.hpp"
#include "cuda/other_activity.hpp"
#include "cuda/other_subscriber.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

constexpr uint32_t kFirstDriverId = kApiFunctionIds / 2;
constexpr size_t kRoles = 2;
constexpr std::array<CUpti_CallbackId, 6> kResourceCallbacks = {
    CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,         CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_STREAM_CREATED,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,        CUPTI_CBID_RESOURCE_MODULE_LOADED};

// Since this thread entered its last driver call that issues work.
thread_local bool has_made_graph_node = false;
thread_local uint32_t latest_correlation = 0;

struct Subscription {
  std::mutex mutex;
  std::atomic<CUpti_SubscriberHandle> handle = nullptr;
  // Indexed by id, and filled once. An id that CUPTI does not use has no name.
  std::vector<ApiFunction> functions;
  // A bit for each role that wants the function.
  std::array<std::atomic<uint8_t>, kApiFunctionIds> roles_of_function{};
  std::array<std::atomic<Listener*>, kRoles> listeners{};
  std::atomic<bool> keeps_cubins = false;
  // Each may be given the handle of one that has gone.
  std::atomic<uint64_t> streams_and_contexts_created = 0;
};

Subscription& subscription() {
  static auto* shared = new Subscription;
  return *shared;
}

CUpti_CallbackDomain domain_of(uint32_t id) {
  return id < kFirstDriverId ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

std::vector<ApiFunction> list_functions() {
  std::vector<ApiFunction> functions(kApiFunctionIds);
  for (uint32_t id = 0; id < kApiFunctionIds; ++id) {
    // The CUPTI in use may know more functions than our headers do, so ask for every id.
    const char* name = nullptr;
    const uint32_t callback = id % kFirstDriverId;
    if (callback != 0 && cupti().cuptiGetCallbackName(domain_of(id), callback, &name) == CUPTI_SUCCESS &&
        name != nullptr && std::string_view(name).find("cu") != std::string_view::npos) {
      functions[id] = describe_api_function(id, name, id >= kFirstDriverId);
    }
  }
  return functions;
}

void deliver_call(Subscription& shared, uint32_t id, const CUpti_CallbackData& data) {
  const bool entered = data.callbackSite == CUPTI_API_ENTER;
  const ApiFunction& function = shared.functions[id];
  // Some of the runtime's functions return no status.
  const bool failed = !entered &&
                      (function.is_driver || function.concerns_waiting() || function.finds_work_done) &&
                      data.functionReturnValue != nullptr &&
                      *static_cast<const CUresult*>(data.functionReturnValue) != CUDA_SUCCESS;
  const bool was_captured =
      function.is_driver && function.issues_work() && std::exchange(has_made_graph_node, false) && !entered;
  const ApiCall call{function,    data.correlationId,  reinterpret_cast<Context>(data.context),
                     !failed,     data.functionParams, function.names_kernel ? data.symbolName : nullptr,
                     was_captured};
  latest_correlation = data.correlationId;
  if (entered) other_activity().note_call(data.correlationId);
  for (size_t step = 0; step < kRoles; ++step) {
    const size_t role = entered ? step : kRoles - 1 - step;
    // The first listener may start the second.
    const unsigned roles = shared.roles_of_function[id].load(std::memory_order_relaxed);
    Listener* listener = shared.listeners[role].load(std::memory_order_acquire);
    if (listener == nullptr || (roles >> role & 1U) == 0) continue;
    if (entered) {
      listener->call_entered(call);
    } else {
      listener->call_left(call);
    }
  }
}

void deliver_resource(Subscription& shared, CUpti_CallbackId id, const CUpti_ResourceData* data) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data->resourceDescriptor);
    if (module.pCubin == nullptr || module.cubinSize == 0) return;
    for (Listener* listener : shared.listeners) {
      if (listener != nullptr) listener->module_loaded({module.pCubin, module.cubinSize});
    }
    if (shared.keeps_cubins) keep_cubin({module.pCubin, module.cubinSize});
    return;
  }
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) has_made_graph_node = true;
  if (id == CUPTI_CBID_RESOURCE_STREAM_CREATED || id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
    ++shared.streams_and_contexts_created;
  for (Listener* listener : shared.listeners) {
    if (listener == nullptr) continue;
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
      listener->driver_initialised();
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
      listener->context_created(reinterpret_cast<Context>(data->context));
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
      listener->context_ending(reinterpret_cast<Context>(data->context));
    }
  }
}

void CUPTIAPI deliver(void* user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& shared = *static_cast<Subscription*>(user_data);
  const int saved_errno = errno;
  const bool is_call = domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (is_call && ToolCall::active()) return;
  if (other_subscriber().wants(domain, id)) other_subscriber().call(domain, id, data);
  const FloatingPointHeld held;
  try {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      deliver_resource(shared, id, static_cast<const CUpti_ResourceData*>(data));
    } else if (is_call && id < kFirstDriverId) {
      deliver_call(shared, domain == CUPTI_CB_DOMAIN_DRIVER_API ? id + kFirstDriverId : id,
                   *static_cast<const CUpti_CallbackData*>(data));
    }
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  errno = saved_errno;
}

void subscribe(Subscription& shared) {
  if (shared.functions.empty()) shared.functions = list_functions();
  CUpti_SubscriberHandle handle = nullptr;
  GPUPROF_CALL(cupti(), cuptiSubscribe, &handle, deliver, &shared);
  shared.handle = handle;
  for (const CUpti_CallbackId id : kResourceCallbacks)
    GPUPROF_CALL(cupti(), cuptiEnableCallback, 1, handle, CUPTI_CB_DOMAIN_RESOURCE, id);
  other_subscriber().enable_again();
}

void set_listener(Subscription& shared, Role role, Listener* listener) {
  const unsigned bit = 1U << static_cast<unsigned>(role);
  shared.listeners[static_cast<size_t>(role)] = listener;
  for (const ApiFunction& function : shared.functions) {
    if (function.name.empty()) continue;
    const unsigned before = shared.roles_of_function[function.id];
    const unsigned after = listener != nullptr && listener->wants(function) ? before | bit : before & ~bit;
    shared.roles_of_function[function.id] = after;
    if ((before == 0) == (after == 0) ||
        other_subscriber().wants(domain_of(function.id), function.id % kFirstDriverId))
      continue;
    GPUPROF_CALL(cupti(), cuptiEnableCallback, after != 0 ? 1 : 0, shared.handle, domain_of(function.id),
                 function.id % kFirstDriverId);
  }
}

}  // namespace

void start_listening(Role role, Listener& listener) {
  Subscription& shared = subscription();
  const std::lock_guard lock(shared.mutex);
  if (shared.handle == nullptr) subscribe(shared);
  set_listener(shared, role, &listener);
}

bool is_listening(Role role) { return subscription().listeners[static_cast<size_t>(role)] != nullptr; }

uint32_t last_correlation() { return latest_correlation; }

void* subscriber_handle() { return subscription().handle; }

bool listens_to(uint32_t domain, uint32_t id) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return std::ranges::count(kResourceCallbacks, id) > 0;
  const bool is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  return (is_driver || domain == CUPTI_CB_DOMAIN_RUNTIME_API) && id < kFirstDriverId &&
         subscription().roles_of_function[is_driver ? id + kFirstDriverId : id] != 0;
}

uint32_t remembered_id_of_stream(Context context, void* stream, bool per_thread) {
  using Key = std::tuple<Context, void*, bool, uint64_t>;
  // A prime, as handles are aligned.
  thread_local std::array<std::pair<Key, uint32_t>, 7> recent{};
  const Key key{context, stream, per_thread, subscription().streams_and_contexts_created};
  auto& entry = recent[reinterpret_cast<uintptr_t>(stream) % recent.size()];
  if (entry.first != key) entry = {key, id_of_stream(context, stream, per_thread)};
  return entry.second;
}

void keep_loaded_cubins() { subscription().keeps_cubins = true; }

void stop_listening(Role role) {
  Subscription& shared = subscription();
  const std::lock_guard lock(shared.mutex);
  if (shared.handle == nullptr) return;
  set_listener(shared, role, nullptr);
  for (const Listener* listener : shared.listeners) {
    if (listener != nullptr) return;
  }
  GPUPROF_CALL(cupti(), cuptiUnsubscribe, shared.handle);
  shared.handle = nullptr;
}

void end_cupti_thread() {
  check(cupti().cuptiFinalize(), "cuptiFinalize");
  forget_activity_settings();
}

}  // namespace gpuprof::cuda
