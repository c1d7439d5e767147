#include "cuda/activity_buffers.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace gpuprof::cuda {

std::span<uint8_t> ActivityBuffers::take() noexcept {
  using namespace std::chrono_literals;
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  const auto lasted = now - std::exchange(last_taken_, now);
  const size_t wanted = std::clamp(lasted < 50ms && last_was_filled_ ? 2 * bytes_
                                   : lasted > 200ms                  ? bytes_ / 4
                                                                     : bytes_,
                                   kSmallest, kLargest);
  if (std::exchange(bytes_, wanted) != wanted) {
    while (spare_count_ > 0) std::free(spares_[--spare_count_]);
  }
  auto* buffer = spare_count_ > 0 ? spares_[--spare_count_] : static_cast<uint8_t*>(std::calloc(1, bytes_));
  if (buffer == nullptr) return {};
  try {
    return loans_.emplace_back(Loan{{buffer, bytes_}}).buffer;
  } catch (const std::bad_alloc&) {
    std::free(buffer);
    return {};
  }
}

std::vector<ActivityBuffers::Loan*> ActivityBuffers::loans() {
  const std::lock_guard lock(mutex_);
  std::vector<Loan*> all;
  for (Loan& loan : loans_) all.push_back(&loan);
  return all;
}

ActivityBuffers::Loan* ActivityBuffers::loan_of(const uint8_t* buffer) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(loans_, buffer, [](const Loan& loan) { return loan.buffer.data(); });
  return found != loans_.end() ? &*found : nullptr;
}

void ActivityBuffers::forget_loans() {
  const std::lock_guard lock(mutex_);
  loans_.clear();
}

void ActivityBuffers::give_back(Loan& loan, size_t used) noexcept {
  const std::span<uint8_t> buffer = loan.buffer;
  std::ranges::fill(buffer.first(std::min(used, buffer.size())), 0);
  const std::lock_guard lock(mutex_);
  loans_.erase(std::ranges::find(loans_, &loan, [](Loan& each) { return &each; }));
  last_was_filled_ = 2 * used > buffer.size();
  if (buffer.size() == bytes_ && spare_count_ < kMaxSpares) {
    spares_[spare_count_++] = buffer.data();
  } else {
    std::free(buffer.data());
  }
}

}  // namespace gpuprof::cuda
