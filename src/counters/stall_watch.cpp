#include "counters/stall_watch.hpp"

#include <algorithm>
#include <utility>

#include "common/demangle.hpp"
#include "common/message.hpp"
#include "common/signals.hpp"

namespace gpuprof::counters {
namespace {

constexpr auto kLongWait = std::chrono::seconds(5);
constexpr auto kWatchPeriod = std::chrono::milliseconds(500);

}  // namespace

void StallWatch::begin_wait(const char* kernel) {
  const std::lock_guard lock(mutex_);
  waits_[std::this_thread::get_id()] = std::chrono::steady_clock::now();
  if (kernel != nullptr) last_kernel_ = kernel;
  if (!std::exchange(has_thread_, true)) background_thread([this] { watch(); }).detach();
}

void StallWatch::end_wait() {
  const std::lock_guard lock(mutex_);
  waits_.erase(std::this_thread::get_id());
}

// Once it has spoken, no thread takes its place.
void StallWatch::watch() {
  const auto is_long = [](const auto& wait) {
    return std::chrono::steady_clock::now() - wait.second > kLongWait;
  };
  std::unique_lock lock(mutex_);
  while (std::ranges::none_of(waits_, is_long) || !is_to_blame_()) {
    lock.unlock();
    std::this_thread::sleep_for(kWatchPeriod);
    lock.lock();
    if (!waits_.empty()) continue;
    has_thread_ = false;
    return;
  }
  tell_user("the program has waited " + std::to_string(kLongWait.count()) + " s for the GPU" +
            (last_kernel_.empty() ? "" : ", since it launched " + demangled(last_kernel_)) +
            ". Kernels run one at a time while they are counted like this, so one that waits for another "
            "kernel or for the host never ends. Count such kernels with :mode=probed after the event's name, "
            "in a program built by gpucc --gpucc-probe=counts. A kernel that is merely long will go on.");
}

}  // namespace gpuprof::counters
