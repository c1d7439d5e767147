// What runs in the handler makes its system calls itself, as a sanitizer may stand in for the C library.
#include "runtime/sources/stacks/thread_sampler.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <utility>

#include "common/signals.hpp"
#include "runtime/core/sandbox.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/stacks/own_stack.hpp"
#include "runtime/sources/stacks/signal.hpp"

namespace gpuprof::runtime {
namespace {

using SamplerState = channel::SampledThread::State;

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadSampler* this_sampler = nullptr;

// How often it has given up its processor of its own accord.
long blocks_of_thread() {
  rusage usage;
  return syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

}  // namespace

bool ThreadSampler::begin(const channel::StackBlock& block, const spool::Thread& thread) noexcept {
  if (stack == nullptr) stack = signal_stack() != nullptr ? signal_stack() : make_signal_stack();
  if (!use_signal_stack(stack)) return shared.state = SamplerState::free, false;
  shared.thread = thread;
  shared.stack = frames_of(thread);
  shared.self = pthread_self();
  shared.begin_ticks = ticks();
  shared.begin_cpu_nanoseconds = last_cpu_nanoseconds_ = cpu_nanoseconds_of_thread();
  last_away_nanoseconds_ = rests_until_ = 0;
  shared.has_perf_event = shared.has_called = is_timer_slow_ = false;
  shared.written = shared.read = 0;
  this_sampler = this;

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kLibrarySignal;
  event._sigev_un._tid = static_cast<pid_t>(thread.tid);
  if (int timer = 0;
      block.timer_nanoseconds != 0 && syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0)
    timer_ = timer;
  set_timer(block.period_nanoseconds);
  shared.state = SamplerState::running;
  return true;
}

void ThreadSampler::end() noexcept {
  if (std::exchange(this_sampler, nullptr) != this || is_sandboxed) return;
  if (const std::optional<int> timer = std::exchange(timer_, std::nullopt)) syscall(SYS_timer_delete, *timer);
  give_up_signal_stack();
  shared.end_ticks = ticks();
  shared.end_cpu_nanoseconds = cpu_nanoseconds_of_thread();
  SamplerState unseen = SamplerState::running;
  if (shared.written != 0 || !shared.state.compare_exchange_strong(unseen, SamplerState::free))
    shared.state = SamplerState::ended;
}

void ThreadSampler::forget() noexcept { this_sampler = nullptr; }

void ThreadSampler::note_call() noexcept {
  if (this_sampler != nullptr) this_sampler->shared.has_called = true;
}

void ThreadSampler::set_timer(uint64_t nanoseconds) const {
  const timespec period{static_cast<time_t>(nanoseconds / 1'000'000'000),
                        static_cast<long>(nanoseconds % 1'000'000'000)};
  const itimerspec times{period, period};
  if (const std::optional<int> timer = timer_) syscall(SYS_timer_settime, *timer, 0, &times, nullptr);
}

void ThreadSampler::take_sample(const siginfo_t& signal, const ucontext_t& context) noexcept {
  ThreadSampler* const sampler = this_sampler;
  channel::StackBlock* const block = stack_block;
  if (sampler == nullptr || block == nullptr) return;
  const int saved_errno = errno;
  sampler->shared.was_signalled.store(true, std::memory_order_relaxed);
  current_session()->pauses().pause_if_left_behind();
  if (block->is_closed) {
    sampler->set_timer(0);
  } else if (const uint64_t cpu = cpu_nanoseconds_of_thread();
             hooks_are_on() && !is_in_call_of_run &&
             sampler->is_due(*block, signal.si_code == SI_TIMER, cpu)) {
    const uint64_t start = channel::monotonic_nanoseconds();
    sampler->sample(*block, context, cpu);
    sampler->rest(cpu, channel::monotonic_nanoseconds() - start);
  }
  errno = saved_errno;
}

// The clocks count the handler's time too, so samples that take a period would leave the program none.
void ThreadSampler::rest(uint64_t cpu_before, uint64_t took) {
  constexpr uint64_t kSlowSample = 100'000;
  constexpr uint64_t kRestsPerSlowSample = 20;
  const uint64_t cost = took < kSlowSample ? took : cpu_nanoseconds_of_thread() - cpu_before;
  rests_until_ = cpu_before + cost * (cost < kSlowSample ? 2 : kRestsPerSlowSample);
}

// Beside a perf event the timer only finds the end of a long time in the kernel.
bool ThreadSampler::is_due(const channel::StackBlock& block, bool is_of_timer, uint64_t cpu_nanoseconds) {
  const uint64_t since_last = cpu_nanoseconds - last_cpu_nanoseconds_;
  const bool has_perf_event = shared.has_perf_event;
  if (std::exchange(is_timer_slow_, has_perf_event) != has_perf_event)
    set_timer(block.period_nanoseconds * (has_perf_event ? 4 : 1));
  // Signals that were held back come all at once.
  return cpu_nanoseconds >= rests_until_ &&
         since_last >=
             (is_of_timer && has_perf_event ? 2 * block.period_nanoseconds : block.period_nanoseconds / 8);
}

void ThreadSampler::sample(channel::StackBlock& block, [[maybe_unused]] const ucontext_t& context,
                           uint64_t cpu_nanoseconds) {
  const uint64_t now = ticks();
  channel::StackStart start{0, 0, 0, shared.stack, 0};
#if defined(__x86_64__)
  const greg_t* const registers = context.uc_mcontext.gregs;
  start.instruction = registers[REG_RIP];
  start.stack_pointer = registers[REG_RSP];
  start.frame_pointer = registers[REG_RBP];
  // A function that aligns its stack keeps the old pointer in a register that calls preserve.
  for (const int kept : {REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15}) {
    const channel::Address value = registers[kept];
    if (value > start.stack_pointer + start.kSmallFrame && (start.frame_end == 0 || value < start.frame_end))
      start.frame_end = value;
  }
#endif
  // A thread that has had its processor all the time cannot have blocked, which saves a system call.
  constexpr uint64_t kShortestBlock = 5000;
  const uint64_t away = channel::monotonic_nanoseconds() - cpu_nanoseconds;
  const long blocks =
      away < std::exchange(last_away_nanoseconds_, away) + kShortestBlock ? last_blocks_ : blocks_of_thread();
  const uint32_t waits = waits_for_rules();
  // Before its first sample it may have waited for the spooler too.
  const bool has_blocked = waits == last_waits_ && shared.written != 0 && blocks != last_blocks_;
  channel::Stack found;
  channel::StackCopy* const copy = walk_interrupted_stack(block, start, found);
  if (copy != nullptr) found.size = 1, found.frames[0] = copy - block.copies.data();
  last_waits_ = waits_for_rules();
  last_blocks_ = last_waits_ != waits ? blocks_of_thread() : blocks;
  last_cpu_nanoseconds_ = cpu_nanoseconds;

  uint64_t next = shared.written;
  const uint64_t used = next - shared.read + shared.kHeaderWords + found.size;
  if (used > shared.ring.size()) {
    if (copy != nullptr) copy->is_taken = false;
    return current_session()->spool().count_loss("samples of stacks for which the spooler was too slow");
  }
  const auto put = [&](uint64_t word) { shared.ring[next++ % shared.ring.size()] = word; };
  put(now);
  put(cpu_nanoseconds);
  put((copy != nullptr  ? shared.kIsCopied
       : found.is_whole ? 0
                        : spool::Sample::kIncomplete) |
      (has_blocked ? spool::Sample::kHasBlocked : 0));
  put(found.size);
  for (size_t i = 0; i < found.size; ++i) put(found.frames[i]);
  const bool is_first = shared.written.exchange(next) == 0;
  if (is_first || used > shared.ring.size() / 4) block.work.wake();
}

}  // namespace gpuprof::runtime
