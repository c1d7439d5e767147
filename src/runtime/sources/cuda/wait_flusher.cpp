#include "runtime/sources/cuda/wait_flusher.hpp"

#include "common/signals.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/sources/cuda/gpu_recorder.hpp"

namespace gpuprof::runtime {
namespace {

// Flushes may take one part in this many of the time, and the share of four seconds may be saved up.
constexpr int kTimePerFlushTime = 400;
constexpr auto kSavedTime = std::chrono::seconds(4);
constexpr auto kLongestDelay = std::chrono::milliseconds(20);
constexpr auto kQuietTime = std::chrono::milliseconds(1);

}  // namespace

void WaitFlusher::start() {
  is_worker_ = is_worker();
  const StartingOwnThreads own;
  background_thread([this] { serve(); }).detach();
  has_thread_ = true;
  spool_.ask(channel::MessageKind::take_notices);
}

void WaitFlusher::after_wait() {
  requests().hold_if_doomed();
  const uint32_t backlog = backlog_;
  if (backlog == 0) return;
  if (is_worker_) return flush(cuda::Flush::finished_work);
  if (is_requested_) return has_waited_again_.store(true, std::memory_order_relaxed);
  const Clock::time_point now = Clock::now();
  if ((backlog & ~kFlushing) <= kMaxQuickBacklog &&
      now >= within_budget_from_.load(std::memory_order_relaxed)) {
    flush(cuda::Flush::finished_work);
    within_budget_from_ =
        std::max(within_budget_from_.load(), now - kSavedTime) + kTimePerFlushTime * (Clock::now() - now);
  } else if (has_thread_ && !is_requested_.exchange(true)) {
    requests().wake();
  }
}

void WaitFlusher::flush(cuda::Flush what) {
  const SignalsBlocked blocked;
  const std::lock_guard lock(flush_mutex_);
  const bool holds_more = flush_(what, backlog_.exchange(kFlushing) > 0);
  backlog_ -= kFlushing - (holds_more ? 1 : 0);
}

void WaitFlusher::serve() {
  for (;;) {
    requests().sleep(std::chrono::hours(1), [&] { return is_requested_.load(); });
    for (const auto latest = Clock::now() + kLongestDelay; !requests().is_open() && Clock::now() < latest;) {
      requests().sleep(kQuietTime);
      if (!has_waited_again_.exchange(false)) break;
    }
    is_requested_ = false;
    // CUPTI completes records in order, so only a forced flush gets those behind a kernel that still runs.
    requests().answer_with([&](bool /*is_awaited*/) {
      flush(cuda::Flush::finished_work);
      if (is_dying_ || requests().is_doomed()) flush(cuda::Flush::everything);
    });
  }
}

void WaitFlusher::flush_by_thread() noexcept {
  if (has_thread_ && backlog_ != 0) requests().ask();
}

void WaitFlusher::flush_before_death() noexcept {
  is_dying_ = true;
  if (has_thread_) requests().ask();
}

}  // namespace gpuprof::runtime
