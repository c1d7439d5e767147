#include "spooler/throttle_review.hpp"

#include <unistd.h>

namespace gpuprof::spooler {
namespace {

// So at most this share of a run passes before a change is seen.
constexpr int kReviewsInRun = 20;
constexpr auto kShortestPeriod = std::chrono::milliseconds(50);

// The module may have been unloaded, and another may have its place.
void restore(const channel::RemovedHook& hook, const File& memory) {
  std::array<uint8_t, 5> code{};
  const auto address = static_cast<off_t>(hook.address);
  if (pread(memory.descriptor(), code.data(), code.size(), address) != std::ssize(code) ||
      code != hook.idle_code)
    return;
  // If this fails, the function stays unrecorded.
  [[maybe_unused]] const ssize_t written = pwrite(memory.descriptor(), &hook.opcode, 1, address);
}

}  // namespace

ThrottleReview::Clock::time_point ThrottleReview::keep_up(Receiver& receiver, const File* memory) {
  channel::ProcessBlock& block = receiver.block();
  const Clock::time_point now = Clock::now();
  if (first_ && now < due_) return due_;
  const bool is_first = !first_;
  first_ = first_.value_or(now);
  due_ = now + std::max<Clock::duration>((now - *first_) / kReviewsInRun, kShortestPeriod);
  if (is_first) return due_;
  for (size_t left = block.removed_hooks.size();
       memory != nullptr && left > 0 && block.hooks_restored < block.hooks_removed; --left)
    restore(block.removed_hooks[block.hooks_restored % block.removed_hooks.size()], *memory),
        ++block.hooks_restored;
  block.is_review_due = true;
  receiver.end_quick_skips();
  return due_;
}

}  // namespace gpuprof::spooler
