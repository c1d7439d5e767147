#include "runtime/wait_flusher.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "common/signals.hpp"
#include "runtime/threads.hpp"

namespace gpuprof::runtime {
namespace {

// Flushes may take one part in this many of the time, and the share of four seconds may be saved up.
constexpr int kTimePerFlushTime = 400;
constexpr auto kSavedTime = std::chrono::seconds(4);
constexpr auto kFlushDelay = std::chrono::milliseconds(20);

// The workers of a pool are forked from it, or are started as the same interpreter.
bool parent_is_same_program() {
  std::error_code unknown;
  return std::filesystem::equivalent("/proc/self/exe", "/proc/" + std::to_string(getppid()) + "/exe",
                                     unknown);
}

}  // namespace

void WaitFlusher::start() {
  is_worker_ = parent_is_same_program();
  if (sem_init(&requests_, 0, 0) != 0) throw std::system_error(errno, std::generic_category(), "sem_init");
  const StartingOwnThreads own;
  background_thread([this] { serve(); }).detach();
  has_thread_ = true;
}

void WaitFlusher::after_wait() {
  const uint32_t backlog = backlog_;
  if (backlog == 0) return;
  if (is_worker_) return flush(cuda::Flush::finished_work);
  if (is_requested_) return;
  const Clock::time_point now = Clock::now();
  if ((backlog & ~kFlushing) <= kMaxQuickBacklog &&
      now >= within_budget_from_.load(std::memory_order_relaxed)) {
    flush(cuda::Flush::finished_work);
    within_budget_from_ =
        std::max(within_budget_from_.load(), now - kSavedTime) + kTimePerFlushTime * (Clock::now() - now);
  } else if (has_thread_ && !is_requested_.exchange(true)) {
    if (sem_post(&requests_) != 0) is_requested_ = false;
  }
}

void WaitFlusher::flush(cuda::Flush what) {
  const SignalsBlocked blocked;
  const std::lock_guard lock(flush_mutex_);
  const bool holds_more = flush_(what, backlog_.exchange(kFlushing) > 0);
  backlog_ -= kFlushing - (holds_more ? 1 : 0);
}

void WaitFlusher::serve() {
  while (!is_dying_) {
    if (sem_wait(&requests_) != 0) continue;
    if (!is_dying_) std::this_thread::sleep_for(kFlushDelay);
    is_requested_ = false;
    flush(cuda::Flush::finished_work);
  }
  // CUPTI completes records in order, so only this gets those behind a kernel that still runs.
  flush(cuda::Flush::everything);
  has_flushed_for_death_ = true;
}

// The caller may have interrupted the holder of a lock that the flush needs.
void WaitFlusher::flush_before_death() noexcept {
  if (!has_thread_) return;
  is_dying_ = true;
  if (sem_post(&requests_) != 0) return;
  constexpr timespec kPause{0, 200'000};
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  while (!has_flushed_for_death_ && Clock::now() < deadline) nanosleep(&kPause, nullptr);
}

}  // namespace gpuprof::runtime
