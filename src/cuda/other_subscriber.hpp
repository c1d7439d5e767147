// The callbacks of another CUPTI client, which rides on our subscription.
#pragma once

#include <array>
#include <atomic>

#include "cuda/vendor.hpp"

namespace gpuprof::cuda {

// Each function with a result answers as CUPTI's of that name would.
class OtherSubscriber {
 public:
  CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data);
  CUptiResult unsubscribe();
  CUptiResult enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id);
  CUptiResult enable_domain(bool enable, CUpti_CallbackDomain domain);
  CUptiResult enable_all_domains(bool enable);

  bool has(CUpti_SubscriberHandle handle) const { return static_cast<void*>(handle) == this; }
  bool wants(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
    return callback_.load(std::memory_order_acquire) != nullptr && domain < kDomains && id < kIds &&
           wanted_[domain][id].load(std::memory_order_relaxed);
  }
  void call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) const;
  // For a new subscription of ours.
  void enable_again();

 private:
  static constexpr uint32_t kDomains = 16;
  static constexpr uint32_t kIds = 2048;

  std::atomic<bool> is_subscribed_ = false;
  std::atomic<CUpti_CallbackFunc> callback_ = nullptr;
  std::atomic<void*> data_ = nullptr;
  std::array<std::array<std::atomic<bool>, kIds>, kDomains> wanted_{};
};

OtherSubscriber& other_subscriber();

}  // namespace gpuprof::cuda
