#include "runtime/sources/cuda/gpu_tracer.hpp"

#include <bit>
#include <chrono>
#include <utility>

#include "common/message.hpp"
#include "common/signals.hpp"
#include "cuda/error.hpp"
#include "cuda/graphs.hpp"
#include "cuda/module_traits.hpp"
#include "cuda/other_client.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {
namespace {

// A program that is killed loses about this much of the work that it has not waited for.
constexpr auto kPollingPeriod = std::chrono::milliseconds(250);
constexpr auto kMeasurementPeriod = std::chrono::milliseconds(100);
// Each costs a few milliseconds.
constexpr int kMaxPreparedForks = 256;

// The CUDA call that this thread is in. The driver calls that it makes in turn are not recorded.
[[gnu::tls_model("initial-exec")]] __thread const cuda::ApiFunction* outermost_call = nullptr;
[[gnu::tls_model("initial-exec")]] __thread bool outermost_is_recorded = false;
// The kernels, copies and memsets that it is sure to have issued so far.
[[gnu::tls_model("initial-exec")]] __thread uint32_t outermost_work = 0;

[[gnu::tls_model("initial-exec")]] constinit thread_local OpenCall open_poll;

std::atomic<channel::Sender*> spool_for_other_client = nullptr;

spool::CallOutcome outcome_of(const cuda::ApiFunction& outermost) {
  if (!outermost.issues_work()) return spool::CallOutcome::unknown;
  return outermost_work > 0 ? spool::CallOutcome::issued_work : spool::CallOutcome::issued_nothing;
}

bool is_fruitless(const cuda::ApiCall& call) {
  if (!call.function.polls) return true;
  const auto stream_or_event = reinterpret_cast<uintptr_t>(call.handle(0));
  // Each context has a stream 0.
  const uintptr_t question = stream_or_event + reinterpret_cast<uintptr_t>(call.context);
  if (!call.succeeded) forget_answer(question);
  return !call.succeeded || open_poll.repeats_answer(question);
}

}  // namespace

void GpuTracer::start() {
  try {
    cuda::require_driver();
    cuda::use_activity_clock(ticks);
    available_ = true;
    share_cupti();
    cuda::start_listening(cuda::Role::tracer, *this);
    watch_.prepare(true);
    remark_at_end("no GPU in this trace: the program did not call CUDA");
  } catch (const cuda::Error& error) {
    if (available_ && error.fault() == cuda::Fault::busy) return start_without_callbacks();
    available_ = false;
    if (error.fault() == cuda::Fault::no_driver) {
      spool_.add(spool::Note{std::string("no GPU in this trace: ") + error.what()});
    } else {
      spool_.add(spool::Loss{"no GPU in this trace: " + error.with_remedy()});
    }
  }
}

void GpuTracer::remark_at_end(const char* note) {
  spool_.add_at_end(channel::ClosingRemark::gpu,
                    note != nullptr ? std::optional<spool::Packet>(spool::Note{note}) : std::nullopt);
}

// Nothing may start CUDA meanwhile. A child that is forked while another thread does could not use it anyway.
void GpuTracer::before_fork() {
  fork_is_prepared_ = is_recording() && available_ && has_callbacks_ && !saw_driver_ && !saw_call_ &&
                      forks_prepared_++ < kMaxPreparedForks && !is_another_thread_awake();
  try {
    if (!fork_is_prepared_) return;
    cuda::stop_listening(cuda::Role::tracer);
    cuda::end_cupti_thread();
  } catch (const cuda::Error& error) {
    lose("CUDA calls after a fork may be missing", error);
  }
}

bool GpuTracer::listen_after_fork() {
  if (!std::exchange(fork_is_prepared_, false)) return false;
  try {
    const StartingOwnThreads own;
    cuda::start_listening(cuda::Role::tracer, *this);
    return true;
  } catch (const cuda::Error& error) {
    lose("CUDA calls after a fork are missing", error);
    return false;
  }
}

void GpuTracer::go_on_in_child() { is_for_this_process_ = listen_after_fork(); }

void GpuTracer::share_cupti() {
  spool_for_other_client = &spool_;
  try {
    cuda::share_cupti([] {
      const std::string text =
          "the program's own profiler gets no GPU records, as it gave CUPTI its buffers before gpuprof was "
          "loaded; start it after the first CUDA call, or link the program with gpucc";
      tell_user("warning: " + text);
      spool_for_other_client.load()->add(spool::Note{text, 0, true});
    });
  } catch (const cuda::Error& error) {
    spool_.add(
        spool::Note{std::string("a profiler of the program's own cannot share CUPTI: ") + error.what()});
  }
}

void GpuTracer::start_without_callbacks() {
  has_callbacks_ = false;
  watch_.prepare(false);
  spool_.add(
      spool::Loss{"another tool holds CUPTI's callbacks, so kernels and copies are recorded without the CUDA "
                  "calls that issued them"});
  follow_peer_copies();
  start_activity();
  go_first_at_exit();
}

template <class Step>
void GpuTracer::try_once(std::once_flag& tried, const char* loss, Step step) {
  std::call_once(tried, [&] {
    const StartUpScope set_up(StartUp::set_up);
    try {
      step();
    } catch (const std::runtime_error& error) {
      lose(loss, error);
    }
  });
}

void GpuTracer::follow_peer_copies() {
  try_once(peer_copies_followed_, "copies between contexts are missing", cuda::follow_peer_copies);
}

void GpuTracer::follow_managed_memory() {
  try_once(managed_memory_followed_, "the faults and migrations of managed memory are missing",
           cuda::follow_managed_memory);
}

// Put off until the program turns to CUDA: it starts a thread, which a CPU-only or forking program is spared.
void GpuTracer::start_activity() {
  try_once(activity_started_, "kernels and copies are missing", [this] {
    const StartingOwnThreads own;
    cuda::start_activity(cuda::Role::tracer, *this);
    flusher_.start();
    poll_in_background();
  });
}

void GpuTracer::poll_in_background() {
  background_thread([this] {
    while (is_recording()) {
      std::this_thread::sleep_for(kPollingPeriod);
      save();
      if (!spool_.takes_events()) stop_hooks();
    }
  }).detach();
}

void GpuTracer::save() { flusher_.flush(cuda::Flush::finished_work); }

void GpuTracer::before_abrupt_exit() noexcept {
  if (is_recording()) flusher_.flush_before_death();
}

void GpuTracer::save_waited_work() noexcept {
  if (is_recording()) flusher_.flush_by_thread();
}

bool GpuTracer::flush(cuda::Flush what, bool expects_work) {
  const std::lock_guard lock(poll_mutex_);
  if (!polling_ || (!saw_context_ && has_callbacks_)) return false;
  try {
    const bool holds_more = cuda::flush_activity(what);
    if (const bool got_work = got_work_.exchange(false); got_work || expects_work) is_starved_ = !got_work;
    declare_missing_work(what);
    return holds_more;
  } catch (const std::exception& error) {
    polling_ = false;
    lose("GPU records may be missing", error);
    return false;
  }
}

void GpuTracer::reclaim_records() {
  try {
    if (!cuda::reclaim_activity()) return;
    spool_.add(spool::Loss{"another client of CUPTI took the GPU's records for a time"});
  } catch (const cuda::Error& error) {
    lose("GPU records may be missing", error);
  }
  is_starved_ = false;
}

void GpuTracer::declare_missing_work(cuda::Flush after) {
  if (const uint64_t kernels = after == cuda::Flush::everything ? graph_kernels_.take_missing() : 0)
    spool_.add(spool::Loss{"kernels of graphs that were not recorded", kernels});
  if (const uint64_t runs = launching_runs_.exchange(0); runs > 0)
    spool_.add(spool::Loss{
        "CUPTI does not record what kernels launch; runs of kernels that can launch others", runs});
}

// On the thread that saves the spool, a counted kernel that hangs would stop the saving.
void GpuTracer::poll_measurements_in_background() {
  if (!watch_.is_watching() || std::exchange(polls_measurements_, true)) return;
  const StartingOwnThreads own;
  background_thread([this] {
    try {
      for (uint64_t polls = 1; watch_.poll(); ++polls) {
        // CUPTI sets more of itself up as it is first asked for samples.
        if (std::has_single_bit(polls)) go_first_at_exit();
        std::this_thread::sleep_for(kMeasurementPeriod);
      }
    } catch (const std::exception& error) {
      lose("GPU measurements may be missing", error);
    }
  }).detach();
}

bool GpuTracer::wants(const cuda::ApiFunction& function) const {
  return function.effect != cuda::Effect::lookup;
}

void GpuTracer::call_entered(const cuda::ApiCall& call) {
  if (!is_recording()) return;
  start_up_.call_entered(call, outermost_call == nullptr);
  if (call.function.effect == cuda::Effect::finds_code) return;
  // The first launch may be the call that initialises CUDA, which is done by the time it reaches the driver.
  if (call.kernel_name != nullptr) watch_.start();
  if (call.function.reaches_peers) follow_peer_copies();
  if (has_managed_variables_.load(std::memory_order_relaxed) && call.function.issues_work())
    follow_managed_memory();
  if (call.function.is_driver && call.function.effect == cuda::Effect::launches_graph) {
    try {
      const uint32_t kernels = cuda::begin_graph_launch(call, ticks());
      if (hooks_are_on()) graph_kernels_.expect(call.correlation, kernels);
    } catch (const cuda::Error& error) {
      lose("a graph's work may not be tied to its launch", error);
    }
  }
  if (outermost_call != nullptr) return;
  if (const std::thread::id exiting = exiting_thread_;
      exiting != std::thread::id() && exiting != std::this_thread::get_id()) {
    std::this_thread::sleep_until(others_wait_until_.load());
  }
  const cuda::ApiFunction& function = call.function;
  if (is_starved_.load(std::memory_order_relaxed) && function.issues_work()) reclaim_records();
  outermost_call = &function;
  outermost_work = 0;
  outermost_is_recorded = hooks_are_on();
  if (!named_[function.id].load(std::memory_order_relaxed) && !named_[function.id].exchange(true)) {
    spool_.add(spool::CallName{function.id, function.name, function.is_driver, function.issues_work()});
    if (!saw_call_.exchange(true) && !saw_context_)
      remark_at_end("no GPU in this trace: the program called CUDA but got no context on a GPU");
    start_activity();
  }
  if (!outermost_is_recorded) return skipped_.skip(call.correlation);
  skipped_.note_recorded_call();
  const bool may_join_polls = function.polls || (function.selects_context && is_run_open());
  open_poll = may_join_polls ? OpenCall::enter_poll(function.id) : OpenCall();
  if (may_join_polls) return;
  if (!function.selects_context) forget_answers();
  call_stacks_.enter(function, call.correlation);
}

// The runtime does all its work through the driver, and does not call it for a copy of nothing.
void GpuTracer::note_driver_call(const cuda::ApiCall& call) {
  const cuda::ApiFunction& function = call.function;
  try {
    if (function.effect == cuda::Effect::launches_graph) {
      if (!call.succeeded || call.was_captured) graph_kernels_.cancel(call.correlation);
      // The bodies of conditional nodes may add more.
      flusher_.note_work(1);
      outermost_work += cuda::end_graph_launch(call);
    } else if (function.issues_work() && call.succeeded && !call.was_captured) {
      const bool is_empty =
          function.is_empty != nullptr && call.arguments != nullptr && function.is_empty(call.arguments);
      outermost_work += is_empty ? 0 : 1;
    } else if (function.changes_graph()) {
      cuda::note_graph_change(call);
    }
  } catch (const cuda::Error& error) {
    lose("a graph's work may not be tied to its launch", error);
  }
}

void GpuTracer::call_left(const cuda::ApiCall& call) {
  if (is_recording()) {
    start_up_.call_left(call, outermost_call == &call.function || outermost_call == nullptr);
    if (call.function.is_driver) note_driver_call(call);
  }
  if (outermost_call != &call.function) return;
  outermost_call = nullptr;
  if (!is_recording()) return;
  if (outermost_work > 0) flusher_.note_work(outermost_work);
  if (call.function.finds_work_done && call.succeeded) flusher_.after_wait();
  if (outermost_is_recorded && open_poll.start() != 0 && is_fruitless(call)) {
    open_poll.leave_fruitless_poll();
  } else if (outermost_is_recorded) {
    open_poll.write_enter();
    if (hooks_are_on()) waits_.note(call);
    append_even_if_paused(spool::RecordKind::call_leave, static_cast<uint64_t>(outcome_of(call.function)));
  }
  if (call.function.effect == cuda::Effect::allocates_managed ||
      has_managed_variables_.load(std::memory_order_relaxed))
    follow_managed_memory();
  if (has_new_context_.load(std::memory_order_relaxed)) note_new_contexts();
  // Exit handlers that run after ours may still issue work, and no later chance comes to collect it.
  if (call.function.issues_work() && exiting_thread_.load() == std::this_thread::get_id()) {
    collect_outstanding_work();
  }
}

void GpuTracer::driver_initialised() {
  saw_driver_ = true;
  if (is_recording()) {
    start_up_.driver_initialised();
    start_activity();
    start_up_.driver_is_ready();
  } else if (runtime::is_recording()) {
    spool_.add(spool::Loss{"the GPU work of this forked process, as CUPTI would hang in it"});
  }
}

void GpuTracer::context_created(cuda::Context context) {
  if (!is_recording()) return;
  start_up_.context_created(outermost_call != nullptr);
  const std::lock_guard lock(contexts_mutex_);
  contexts_.insert(context);
  if (!saw_context_.exchange(true)) remark_at_end(nullptr);
  has_new_context_ = true;
}

void GpuTracer::module_loaded(std::string_view cubin) {
  if (!is_recording()) return;
  const cuda::ModuleTraits traits = cuda::traits_of(cubin);
  StartUpCallbacks::module_loaded(outermost_call != nullptr);
  if (traits.has_managed_variables) has_managed_variables_ = true;
  const std::lock_guard lock(launching_kernels_mutex_);
  launching_kernels_.insert(traits.launching_kernels.begin(), traits.launching_kernels.end());
}

// Not done as the context is created, because the driver is then in the middle of a call.
void GpuTracer::note_new_contexts() {
  const StartUpScope set_up(StartUp::set_up);
  const std::lock_guard lock(contexts_mutex_);
  if (!has_new_context_.exchange(false)) return;
  if (contexts_.size() > 1 || cuda::count_devices() > 1) follow_peer_copies();
  for (const cuda::Context context : contexts_) {
    const uint32_t device = cuda::device_of(context);
    if (!described_devices_.insert(device).second) continue;
    describe_gpu(spool_, device);
    watch_.add_gpu(device);
  }
  go_first_at_exit();
  poll_measurements_in_background();
}

// CUPTI waits for the context's work and completes its records by itself.
void GpuTracer::context_ending(cuda::Context context) {
  if (!is_recording()) return;
  const std::lock_guard lock(contexts_mutex_);
  contexts_.erase(context);
  spool_.add(events::MemoryChange{ticks(), cuda::device_of(context), cuda::id_of(context),
                                  events::MemoryChange::kAll, true});
}

void GpuTracer::work_done(const events::GpuWork& work, const char* kernel_name) {
  got_work_.store(true, std::memory_order_relaxed);
  graph_kernels_.note(work);
  const bool is_managed = work.stream == events::kManagedMemoryStream;
  if (!is_recording() || (is_managed ? !hooks_are_on() : skipped_.contains(work.correlation))) return;
  events::GpuWork named = work;
  if (kernel_name != nullptr) {
    watch_.take_probed_counts();
    std::string_view name = kernel_name;
    if (const auto twin = events::TwinName::parse(name)) name = twin->kernel;
    auto known = kernels_.find(name);
    if (known == kernels_.end()) {
      const std::lock_guard lock(launching_kernels_mutex_);
      const KnownKernel kernel{static_cast<uint32_t>(kernels_.size()),
                               launching_kernels_.contains(kernel_name)};
      known = kernels_.emplace(name, kernel).first;
      spool_.add(spool::KernelName{kernel.id, known->first});
    }
    named.name = known->second.id;
    if (known->second.launches_work && !work.has_its_children) ++launching_runs_;
  }
  spool_.add(named);
}

void GpuTracer::records_dropped(uint64_t count) {
  if (is_recording()) spool_.add(spool::Loss{"GPU records that CUPTI dropped", count});
}

void GpuTracer::context_described(const events::GpuContext& context) {
  if (is_recording()) spool_.add(context);
}

void GpuTracer::memory_changed(const events::MemoryChange& change) {
  if (is_recording()) spool_.add(change);
}

void GpuTracer::kernel_timing_changed(cuda::KernelTiming timing) {
  if (!is_recording()) return;
  const bool is_serialised = timing == cuda::KernelTiming::serial_records;
  if (std::exchange(is_serialised_, is_serialised) != is_serialised)
    spool_.add(spool::Serialisation{ticks(), is_serialised});
  if (timing == cuda::KernelTiming::events)
    spool_.add(
        spool::Note{"while the hardware counted, kernels were timed by CUDA events, which adds a few "
                    "microseconds to each"});
}

void GpuTracer::lose(const std::string& what, const std::exception& cause) {
  spool_.add(spool::Loss{what + ": " + cause.what()});
}

}  // namespace gpuprof::runtime
