#include "counters/papi/sampled_counters.hpp"

#include "common/message.hpp"

namespace gpuprof::counters {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeriod = 500us;
constexpr uint32_t kCapacity = 64;
// For a sample to get from the GPU's units to its buffer.
constexpr auto kDelivery = 100us;

}  // namespace

void SampledCounters::add(Meter& meter) {
  const std::lock_guard lock(mutex_);
  std::vector<Meter*> all = meters_;
  all.push_back(&meter);
  const cuda::Configuration wanted = shared_configuration(all);
  drain_up_to_now();
  if (sampler_ == nullptr || wanted.metrics != metrics_) {
    sampler_.reset();
    try {
      sampler_ = std::make_unique<cuda::PmSampler>(meter.device, wanted, kPeriod, kCapacity);
    } catch (...) {
      for (Meter* other : meters_) other->failure = std::current_exception();
      throw;
    }
    metrics_ = wanted.metrics;
  }
  meters_ = std::move(all);
}

void SampledCounters::remove(Meter& meter) {
  const std::lock_guard lock(mutex_);
  std::erase(meters_, &meter);
}

std::vector<double> SampledCounters::read(Meter& meter) {
  const std::lock_guard lock(mutex_);
  drain_up_to_now();
  if (meter.failure) std::rethrow_exception(meter.failure);
  return meter.sum.evaluate(meter.catalogue->metrics(), meter.configuration.metrics);
}

void SampledCounters::reset(Meter& meter) {
  const std::lock_guard lock(mutex_);
  drain_up_to_now();
  meter.sum.clear();
  meter.failure = nullptr;
  if (sampler_ != nullptr) return;
  const cuda::Configuration wanted = shared_configuration(meters_);
  sampler_ = std::make_unique<cuda::PmSampler>(meter.device, wanted, kPeriod, kCapacity);
  metrics_ = wanted.metrics;
}

void SampledCounters::drain() {
  const std::lock_guard lock(mutex_);
  drain_locked();
}

void SampledCounters::release_if_idle() {
  const std::lock_guard lock(mutex_);
  if (meters_.empty()) sampler_.reset();
}

bool SampledCounters::is_running() const {
  const std::lock_guard lock(mutex_);
  return !meters_.empty();
}

bool SampledCounters::has_sampler() const {
  const std::lock_guard lock(mutex_);
  return sampler_ != nullptr;
}

void SampledCounters::drain_locked() {
  if (sampler_ == nullptr) return;
  try {
    const bool is_whole = sampler_->drain([&](const cuda::Image& counts, size_t index) {
      for (Meter* meter : meters_) meter->sum.add(counts, index);
    });
    if (!is_whole && !meters_.empty())
      tell_user("warning: the process was held up and samples were lost, so sampled counts may be too low");
  } catch (const std::exception&) {
    for (Meter* meter : meters_) meter->failure = std::current_exception();
    sampler_.reset();
  }
}

// The sample that holds this moment ends within a period.
void SampledCounters::drain_up_to_now() {
  if (sampler_ == nullptr) return;
  std::this_thread::sleep_for(sampler_->longest_period() + kDelivery);
  drain_locked();
}

}  // namespace gpuprof::counters
