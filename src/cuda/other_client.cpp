#include "cuda/other_client.hpp"

#include <vector>

#include "common/message.hpp"
#include "cuda/activity.hpp"
#include "cuda/activity_records.hpp"
#include "cuda/other_activity.hpp"
#include "cuda/other_subscriber.hpp"
#include "cuda/redirection.hpp"

namespace gpuprof::cuda {
namespace {

// CUPTI's own functions, beside those in cupti(). They can be looked up only before they are redirected.
struct ReplacedApi {
  Library library;
  GPUPROF_FUNCTION(cuptiGetCallbackState);
  GPUPROF_FUNCTION(cuptiGetTimestamp);
  GPUPROF_FUNCTION(cuptiActivityFlush);
  GPUPROF_FUNCTION(cuptiActivityEnableAndDump);
  GPUPROF_FUNCTION(cuptiActivityEnableContext);
  GPUPROF_FUNCTION(cuptiActivityDisableContext);
};

const ReplacedApi& replaced() {
  static const auto* api = new ReplacedApi{cupti().library};
  return *api;
}

// CUPTI 13 has it. Its last argument only names the subscribers.
using SubscribeV2 = CUptiResult(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, void*);
SubscribeV2* real_subscribe_v2 = nullptr;

std::atomic<void (*)()> report_earlier_client = nullptr;
std::atomic<bool> client_has_registered = false;

// The replacements. The client is written in C, or expects no exception.
namespace shared_cupti {

template <class Body>
CUptiResult guarded(Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    tell_user(std::string("the program's own use of CUPTI failed: ") + error.what());
    return CUPTI_ERROR_UNKNOWN;
  }
}

CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  return subscriber_handle() != nullptr ? other_subscriber().subscribe(handle, callback, data)
                                        : cupti().cuptiSubscribe(handle, callback, data);
}

CUptiResult subscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                         void* names) {
  return subscriber_handle() != nullptr ? other_subscriber().subscribe(handle, callback, data)
                                        : real_subscribe_v2(handle, callback, data, names);
}

CUptiResult unsubscribe(CUpti_SubscriberHandle handle) {
  return other_subscriber().has(handle) ? other_subscriber().unsubscribe() : cupti().cuptiUnsubscribe(handle);
}

CUptiResult enable_callback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                            CUpti_CallbackId id) {
  return other_subscriber().has(handle) ? other_subscriber().enable_callback(enable != 0, domain, id)
                                        : cupti().cuptiEnableCallback(enable, handle, domain, id);
}

CUptiResult enable_domain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  return other_subscriber().has(handle) ? other_subscriber().enable_domain(enable != 0, domain)
                                        : cupti().cuptiEnableDomain(enable, handle, domain);
}

CUptiResult enable_all_domains(uint32_t enable, CUpti_SubscriberHandle handle) {
  return other_subscriber().has(handle) ? other_subscriber().enable_all_domains(enable != 0)
                                        : cupti().cuptiEnableAllDomains(enable, handle);
}

CUptiResult get_callback_state(uint32_t* enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                               CUpti_CallbackId id) {
  if (!other_subscriber().has(handle)) return replaced().cuptiGetCallbackState(enable, handle, domain, id);
  if (enable == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *enable = other_subscriber().wants(domain, id) ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                               CUpti_BuffersCallbackCompleteFunc complete) {
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  client_has_registered = true;
  return guarded([&] { return other_activity().set_callbacks(request, complete), CUPTI_SUCCESS; });
}

CUptiResult register_clock(CUpti_TimestampCallbackFunc clock) {
  if (clock == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  return guarded([&] { return other_activity().set_clock(clock), CUPTI_SUCCESS; });
}

CUptiResult get_timestamp(uint64_t* timestamp) {
  if (timestamp == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  return guarded([&] { return *timestamp = other_activity().now(), CUPTI_SUCCESS; });
}

CUptiResult enable(CUpti_ActivityKind kind) {
  return guarded([&] {
    const auto result = static_cast<CUptiResult>(enable_for_other_client(kind, true));
    if (result == CUPTI_SUCCESS) other_activity().enable(kind);
    return result;
  });
}

CUptiResult disable(CUpti_ActivityKind kind) {
  return guarded([&] {
    other_activity().disable(kind);
    return static_cast<CUptiResult>(enable_for_other_client(kind, false));
  });
}

CUptiResult enable_and_dump(CUpti_ActivityKind kind) {
  const CUptiResult result = enable(kind);
  return result == CUPTI_SUCCESS ? replaced().cuptiActivityEnableAndDump(kind) : result;
}

// We need our kinds in every context, so the client gets them for all.
CUptiResult enable_context(CUcontext context, CUpti_ActivityKind kind) {
  return is_translated(kind) ? enable(kind) : replaced().cuptiActivityEnableContext(context, kind);
}

CUptiResult disable_context(CUcontext context, CUpti_ActivityKind kind) {
  return is_translated(kind) ? disable(kind) : replaced().cuptiActivityDisableContext(context, kind);
}

CUptiResult flush_all(uint32_t flags) {
  return guarded([&] {
    if (!client_has_registered) {
      if (void (*const report)() = report_earlier_client.exchange(nullptr)) report();
      return CUPTI_SUCCESS;
    }
    flush_activity((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0 ? Flush::everything
                                                                   : Flush::finished_work);
    other_activity().hand_over();
    return CUPTI_SUCCESS;
  });
}

CUptiResult flush(CUcontext /*context*/, uint32_t /*stream*/, uint32_t flags) { return flush_all(flags); }

CUptiResult finalize() {
  return guarded([] {
    flush_activity(Flush::finished_work);
    other_activity().reset();
    disable_all_for_other_client();
    const CUptiResult result = other_subscriber().unsubscribe();
    // It may have had no subscription.
    return result == CUPTI_ERROR_INVALID_PARAMETER ? CUPTI_SUCCESS : result;
  });
}

}  // namespace shared_cupti

template <class Function>
Redirection replace(Function* function, Function* replacement) {
  return {reinterpret_cast<void*>(function), reinterpret_cast<void*>(replacement)};
}

}  // namespace

void share_cupti(void (*on_earlier_client)()) {
  // A forked child has the redirections already.
  report_earlier_client = on_earlier_client;
  static std::atomic<bool> is_shared = false;
  if (is_shared.exchange(true)) return;
  const CuptiApi& real = cupti();
  std::vector<Redirection> redirections = {
      replace(real.cuptiSubscribe, shared_cupti::subscribe),
      replace(real.cuptiUnsubscribe, shared_cupti::unsubscribe),
      replace(real.cuptiEnableCallback, shared_cupti::enable_callback),
      replace(real.cuptiEnableDomain, shared_cupti::enable_domain),
      replace(real.cuptiEnableAllDomains, shared_cupti::enable_all_domains),
      replace(replaced().cuptiGetCallbackState, shared_cupti::get_callback_state),
      replace(real.cuptiActivityRegisterCallbacks, shared_cupti::register_callbacks),
      replace(real.cuptiActivityRegisterTimestampCallback, shared_cupti::register_clock),
      replace(replaced().cuptiGetTimestamp, shared_cupti::get_timestamp),
      replace(real.cuptiActivityEnable, shared_cupti::enable),
      replace(real.cuptiActivityDisable, shared_cupti::disable),
      replace(replaced().cuptiActivityEnableAndDump, shared_cupti::enable_and_dump),
      replace(replaced().cuptiActivityEnableContext, shared_cupti::enable_context),
      replace(replaced().cuptiActivityDisableContext, shared_cupti::disable_context),
      replace(real.cuptiActivityFlushAll, shared_cupti::flush_all),
      replace(replaced().cuptiActivityFlush, shared_cupti::flush),
      replace(real.cuptiFinalize, shared_cupti::finalize)};
  if (real.library.has("cuptiSubscribe_v2")) {
    real_subscribe_v2 = real.library.function<SubscribeV2>("cuptiSubscribe_v2");
    redirections.push_back(replace(real_subscribe_v2, shared_cupti::subscribe_v2));
  }
  redirect(redirections);
}

}  // namespace gpuprof::cuda
