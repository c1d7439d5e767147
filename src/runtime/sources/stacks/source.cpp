#include "runtime/sources/stacks/source.hpp"

#include <aio.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <system_error>

#include "common/file.hpp"
#include "common/signals.hpp"
#include "runtime/core/late_modules.hpp"
#include "runtime/hooks/greenlets.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/tail_calls.hpp"
#include "runtime/sources/stacks/own_stack.hpp"
#include "runtime/sources/stacks/signal.hpp"
#include "runtime/sources/stacks/thread_sampler.hpp"

// PAPI has a threads.h too, which hides the C library's.
extern "C" int thrd_create(pthread_t* thread, int (*body)(void*), void* argument);

namespace gpuprof::runtime {
namespace {

#if defined(__x86_64__)
constexpr bool kCanSample = true;
#else
constexpr bool kCanSample = false;
#endif

// Before Linux 5.10 a CPU timer may signal a thread inside a system call, which then fails with EINTR.
uint64_t nanoseconds_of_cpu_timer(uint64_t wanted) {
  utsname system{};
  std::pair<int, int> version;
  timespec tick{};
  if (uname(&system) != 0 || std::sscanf(system.release, "%d.%d", &version.first, &version.second) != 2 ||
      version < std::pair(5, 10) || clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
    return 0;
  return std::max<uint64_t>(wanted, tick.tv_nsec);
}

class StackSource final : public Source {
 public:
  StackSource(channel::Sender& spool, Recorder& recorder, uint32_t rate)
      : spool_(spool), recorder_(recorder), period_(1'000'000'000 / rate) {}

  void start() override {
    const auto on_thread_exit = [](void* sampler) { static_cast<ThreadSampler*>(sampler)->end(); };
    if (pthread_key_create(&thread_exit_key_, on_thread_exit) != 0 ||
        !take_sample_signal(ThreadSampler::take_sample))
      return spool_.add(spool::Loss{"stacks are not sampled: their signal cannot be handled"});
    instance = this;
    if (!look_up_for_walks())
      spool_.add(
          spool::Note{"stacks have the interpreter's frames in place of Python's, which need CPython 3.10 to "
                      "3.13 with its global lock"});
    start_process();
  }

  void* replacement_for(const Import& import) noexcept override {
    if (instance == nullptr) return nullptr;
    const std::string_view name = import.name;
    if (name == "pthread_create")
      return import.is_programs ? reinterpret_cast<void*>(create_sampled_thread)
                                : keeping<pthread_create>(pthread_create);
    if (name == "thrd_create") return keeping<thrd_create>(thrd_create);
    if (name == "timer_create") return keeping<timer_create>(timer_create);
    if (name == "aio_read" || name == "aio_read64") return keeping<aio_read>(aio_read);
    if (name == "aio_write" || name == "aio_write64") return keeping<aio_write>(aio_write);
    if (name == "sigqueue") return reinterpret_cast<void*>(queue_signal<sigqueue, pid_t>);
    if (name == "pthread_sigqueue") return reinterpret_cast<void*>(queue_signal<pthread_sigqueue, pthread_t>);
    return replacement_for_signals(import);
  }

  // A program may load an interpreter of its own.
  void library_loaded() noexcept override {
    channel::StackBlock* const block = stack_block;
    if (block == nullptr || block->python_version != 0) return;
    look_up_for_walks();
    describe_python(*block);
  }

  void threads_started() noexcept override { keep_sample_signal(); }

  void before_exec() noexcept override { hold_perf_events(); }
  void after_failed_exec() noexcept override {
    if (channel::StackBlock* const block = stack_block) --block->holds;
  }

  void stop_signals() noexcept override {
    channel::StackBlock* const block = stack_block;
    if (block == nullptr) return;
    if (is_recording()) spool_.count_loss("processes that were no longer sampled, as they reset signal 33");
    block->is_closed = true;
    for (ThreadSampler* each = newest_; each != nullptr; each = each->older) each->set_timer(0);
    hold_perf_events();
    stack_block = nullptr;
    leave_signals_alone();
  }

  void leave_to_parent() noexcept override {
    stack_block = nullptr;
    if (instance == nullptr) return;
    ThreadSampler::forget();
    pthread_setspecific(thread_exit_key_, nullptr);
    new (&mutex_) std::mutex;
    newest_ = nullptr;
    samplers_ = 0;
  }
  void go_on_in_child() override {
    if (instance != nullptr && is_recording() && has_sample_signal()) start_process();
  }

 private:
  static constexpr size_t kMaxSamplers = 1024;
  using State = channel::SampledThread::State;

  // A handler that calls exec may have signals waiting, which the mask lets through.
  void hold_perf_events() noexcept {
    constexpr int kMaxWaits = 200;
    channel::StackBlock* const block = stack_block;
    if (block == nullptr) return;
    ++block->holds;
    for (int waits = 0; waits < kMaxWaits; ++waits) {
      const uint32_t seen = block->answers.changes();
      if (block->perf_events == 0 || !spool_.takes_events()) break;
      block->work.wake();
      block->answers.wait(seen, std::chrono::milliseconds(10));
    }
    const SignalMask let_through(SIG_UNBLOCK, kSampleSignalBit);
  }

  // If the program fills the queue of real-time signals, a perf event sends SIGIO, which it may wait for
  // or handle. A timer has a place of its own there.
  template <auto kFunction, class Target>
  static int queue_signal(Target target, int signal, sigval value) {
    const channel::StackBlock* const block = stack_block;
    if (block != nullptr && block->holds == 0 && signal >= SIGRTMIN) {
      const int saved_errno = errno;
      instance->hold_perf_events();
      errno = saved_errno;
    }
    return kFunction(target, signal, value);
  }

  void start_process() {
    auto* const block =
        reinterpret_cast<channel::StackBlock*>(recorder_.allocate(sizeof(channel::StackBlock)));
    if (block == nullptr) return spool_.add(spool::Loss{"stacks are not sampled: there is no shared memory"});
    block->pid = getpid();
    block->period_nanoseconds = period_;
    block->timer_nanoseconds = nanoseconds_of_cpu_timer(period_);
    const TailCallTables tables = tail_call_tables();
    block->trampolines = {tables.trampolines, tables.trampolines + tables.bytes};
    block->tail_calls = tables.entries;
    block->greenlet_root = greenlet_root();
    block->place_of_set_up = place_of_set_up();
    describe_python(*block);
    // Where Yama lets only an ancestor look at a process. Elsewhere it fails, and is not needed.
    prctl(PR_SET_PTRACER, spool_.spooler().pid);
    {
      const std::lock_guard lock(spool_.mutex());
      spool_.post(channel::MessageKind::start_sampling,
                  object_bytes(reinterpret_cast<channel::Address>(block)));
    }
    spool_.wake_spooler();
    if (ThreadSampler* const sampler = take_sampler(*block)) begin_thread(*block, *sampler);
    stack_block = block;
  }

  ThreadSampler* take_sampler(channel::StackBlock& block) noexcept {
    for (ThreadSampler* each = newest_; each != nullptr; each = each->older) {
      if (State vacant = State::free; each->shared.state.compare_exchange_strong(vacant, State::starting))
        return each;
    }
    const SignalsBlocked blocked;
    const std::lock_guard lock(mutex_);
    auto* const sampler = reinterpret_cast<ThreadSampler*>(
        samplers_ < kMaxSamplers ? recorder_.allocate(sizeof(ThreadSampler)) : nullptr);
    if (sampler == nullptr)
      return spool_.count_loss("threads whose stacks were not sampled, as too many ran"), nullptr;
    ++samplers_;
    sampler->shared.state = State::starting;
    sampler->shared.older = block.newest_thread;
    sampler->older = newest_;
    block.newest_thread = reinterpret_cast<channel::Address>(&sampler->shared);
    return newest_ = sampler;
  }

  void begin_thread(const channel::StackBlock& block, ThreadSampler& sampler) noexcept {
    const int saved_errno = errno;
    if (!sampler.begin(block, recorder_.describe_this_thread())) {
      spool_.count_loss("threads whose stacks were not sampled, for want of memory");
    } else if (pthread_setspecific(thread_exit_key_, &sampler) != 0) {
      sampler.end();
    }
    errno = saved_errno;
  }

  static void* run_sampled_thread(void* given) {
    auto& sampler = *static_cast<ThreadSampler*>(given);
    void* (*const body)(void*) = sampler.body;
    void* const argument = sampler.argument;
    if (const channel::StackBlock* const block = stack_block) instance->begin_thread(*block, sampler);
    return body(argument);
  }

  static int create_sampled_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                                   void* argument) {
    const int saved_errno = errno;
    channel::StackBlock* const block = is_recording() ? stack_block.load() : nullptr;
    ThreadSampler* const sampler = block != nullptr ? instance->take_sampler(*block) : nullptr;
    errno = saved_errno;
    if (sampler != nullptr) {
      sampler->body = std::exchange(body, run_sampled_thread);
      sampler->argument = std::exchange(argument, sampler);
    }
    const int error = pthread_create(thread, attributes, body, argument);
    if (error != 0 && sampler != nullptr) sampler->shared.state = State::free;
    keep_sample_signal();
    return error;
  }

  // The function may start a thread, which is not sampled.
  template <auto kFunction, class... Arguments>
  static void* keeping(int (* /*like*/)(Arguments...)) {
    int (*const wrapper)(Arguments...) = [](Arguments... arguments) {
      const int result = kFunction(arguments...);
      keep_sample_signal();
      return result;
    };
    return reinterpret_cast<void*>(wrapper);
  }

  static inline StackSource* instance = nullptr;
  channel::Sender& spool_;
  Recorder& recorder_;
  const uint64_t period_;
  pthread_key_t thread_exit_key_{};
  std::mutex mutex_;
  std::atomic<ThreadSampler*> newest_ = nullptr;
  size_t samplers_ = 0;
};

class NoStackSource final : public Source {
 public:
  explicit NoStackSource(channel::Sender& spool) : spool_(spool) {}

  void start() override { spool_.add(spool::Note{"stacks are not sampled: that needs an x86-64 processor"}); }

 private:
  channel::Sender& spool_;
};

}  // namespace

std::unique_ptr<Source> make_stacks_source(channel::Sender& spool, Recorder& recorder, uint32_t rate) {
  if (!kCanSample) return std::make_unique<NoStackSource>(spool);
  return std::make_unique<StackSource>(spool, recorder, rate);
}

}  // namespace gpuprof::runtime
