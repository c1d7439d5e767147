#include "cuda/other_subscriber.hpp"

#include "cuda/callbacks.hpp"

namespace gpuprof::cuda {
namespace {

CUpti_SubscriberHandle our_handle() { return static_cast<CUpti_SubscriberHandle>(subscriber_handle()); }

}  // namespace

OtherSubscriber& other_subscriber() {
  static constinit OtherSubscriber subscriber;
  return subscriber;
}

CUptiResult OtherSubscriber::subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                                       void* data) {
  if (handle == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (is_subscribed_.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  data_ = data;
  callback_ = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(this);
  return CUPTI_SUCCESS;
}

CUptiResult OtherSubscriber::unsubscribe() {
  if (!is_subscribed_) return CUPTI_ERROR_INVALID_PARAMETER;
  callback_ = nullptr;
  const CUptiResult result = enable_all_domains(false);
  is_subscribed_ = false;
  return result;
}

CUptiResult OtherSubscriber::enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain >= kDomains || id >= kIds) return CUPTI_ERROR_INVALID_PARAMETER;
  const CUptiResult result =
      cupti().cuptiEnableCallback(enable || listens_to(domain, id) ? 1 : 0, our_handle(), domain, id);
  if (result == CUPTI_SUCCESS || !enable) wanted_[domain][id] = enable;
  return result;
}

CUptiResult OtherSubscriber::enable_domain(bool enable, CUpti_CallbackDomain domain) {
  if (domain >= kDomains) return CUPTI_ERROR_INVALID_PARAMETER;
  if (enable) {
    const CUptiResult result = cupti().cuptiEnableDomain(1, our_handle(), domain);
    if (result != CUPTI_SUCCESS) return result;
    for (std::atomic<bool>& wanted : wanted_[domain]) wanted = true;
    return result;
  }
  // One at a time, so that ours never lapse. CUPTI refuses the ids that it does not have.
  for (CUpti_CallbackId id = 0; id < kIds; ++id) {
    const CUptiResult result = wanted_[domain][id] ? enable_callback(false, domain, id) : CUPTI_SUCCESS;
    if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_INVALID_PARAMETER) return result;
  }
  return CUPTI_SUCCESS;
}

CUptiResult OtherSubscriber::enable_all_domains(bool enable) {
  CUptiResult result = enable ? cupti().cuptiEnableAllDomains(1, our_handle()) : CUPTI_SUCCESS;
  for (uint32_t domain = 1; domain < kDomains && result == CUPTI_SUCCESS; ++domain) {
    if (enable) {
      for (std::atomic<bool>& wanted : wanted_[domain]) wanted = true;
    } else {
      result = enable_domain(false, static_cast<CUpti_CallbackDomain>(domain));
    }
  }
  return result;
}

void OtherSubscriber::call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) const {
  if (const CUpti_CallbackFunc callback = callback_) callback(data_, domain, id, data);
}

void OtherSubscriber::enable_again() {
  if (!is_subscribed_) return;
  for (uint32_t number = 1; number < kDomains; ++number) {
    const auto domain = static_cast<CUpti_CallbackDomain>(number);
    for (CUpti_CallbackId id = 0; id < kIds; ++id) {
      const CUptiResult result = wanted_[domain][id] ? enable_callback(true, domain, id) : CUPTI_SUCCESS;
      if (result != CUPTI_ERROR_INVALID_PARAMETER) check(result, "cuptiEnableCallback");
    }
  }
}

}  // namespace gpuprof::cuda
