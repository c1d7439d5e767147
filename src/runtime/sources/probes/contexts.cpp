#include "runtime/sources/probes/contexts.hpp"

#include <cstdlib>
#include <utility>

#include "common/signals.hpp"
#include "cuda/error.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/cuda/gpu_recorder.hpp"

namespace gpuprof::runtime {
namespace {

// The ring holds about 90 ms of the launches that take the most room.
constexpr auto kLookingPeriod = std::chrono::milliseconds(20);

std::atomic<TimedContexts*> contexts_for_exit = nullptr;
pid_t process_of_contexts = 0;

}  // namespace

TimedContext* TimedContexts::current() {
  const std::optional<uint32_t> id = were_any_ ? cuda::id_of_current_context() : std::nullopt;
  if (!id) return nullptr;
  TimedContext* const newest = newest_;
  return newest != nullptr && newest->id() == *id ? newest : with_id(*id);
}

TimedContext* TimedContexts::with_id(uint32_t id) {
  const std::lock_guard lock(mutex_);
  const auto known = contexts_.find(id);
  return known != contexts_.end() ? known->second : nullptr;
}

TimedContext* TimedContexts::current_or_new(const gpuprof_cuda_function& caller) {
  if (TimedContext* known = current()) return known;
  std::optional<uint32_t> id = cuda::id_of_current_context();
  if (!id && with_start_up(caller.bind_context) == 0) id = cuda::id_of_current_context();
  if (!id) return nullptr;

  const StartUpScope scope(StartUp::set_up);
  const std::lock_guard setting_up(setting_up_mutex_);
  std::unique_lock lock(mutex_);
  if (const auto [entry, is_new] = contexts_.try_emplace(*id); !is_new || has_ended_) return entry->second;
  lock.unlock();
  std::unique_ptr<TimedContext> context = set_up(*id);
  if (!context) return nullptr;
  if (!were_any_.exchange(true)) start_collecting();
  lock.lock();
  return newest_ = contexts_[*id] = owned_.emplace_back(std::move(context)).get();
}

// A context that another thread was the first to see may still have been waited for.
void TimedContexts::note_any_start_up(std::optional<uint32_t> earlier_context, uint64_t since) {
  bool has_started = take_start_of_driver() >= since;
  if (const std::optional<uint32_t> context = cuda::id_of_current_context();
      context && context != earlier_context) {
    const std::lock_guard lock(mutex_);
    has_started |= ticks_of_contexts_.try_emplace(*context, ticks()).first->second >= since;
  }
  if (has_started) note_start_up(StartUp::cuda, since);
}

// A stream ends with its context. So a known one shows that there was no reset, which saves a question.
TimedContexts::Destination TimedContexts::destination(void* stream, const gpuprof_cuda_function& caller) {
  if (TimedContext* const newest = newest_; newest != nullptr && cuda::is_current(newest->handle())) {
    const std::optional<uint32_t> id = cuda::id_of_live_stream(stream);
    if (id && newest->knows_stream(*id)) [[likely]]
      return {newest, id};
  }
  return look_up_destination(stream, caller);
}

TimedContexts::Destination TimedContexts::look_up_destination(void* stream,
                                                              const gpuprof_cuda_function& caller) {
  TimedContext* const known = current();
  if (known == nullptr && !cuda::id_of_current_context() && with_start_up(caller.bind_context) != 0)
    return {};
  const std::optional<uint32_t> id = cuda::id_of_live_stream(stream);
  return {known != nullptr || !id ? known : current_or_new(caller), id};
}

// Only a primary context's end can be seen coming.
std::unique_ptr<TimedContext> TimedContexts::set_up(uint32_t id) {
  const std::optional<uint32_t> device = cuda::device_if_primary();
  if (!device) return nullptr;
  const events::GpuContext description{
      id, *device, cuda::id_of_live_stream(cuda::plain_stream(nullptr, false)).value_or(UINT32_MAX)};
  auto context = std::make_unique<TimedContext>(spool_, kernels_, description, next_call_, epoch_);
  describe_gpu(spool_, *device);
  spool_.add(description);
  return context;
}

std::vector<TimedContext*> TimedContexts::all() {
  const std::lock_guard lock(mutex_);
  std::vector<TimedContext*> live;
  for (const auto& [id, context] : contexts_) {
    if (context != nullptr) live.push_back(context);
  }
  return live;
}

// The handler is registered after CUDA's own, and so runs before them. The contexts are no forked child's.
void TimedContexts::start_collecting() {
  contexts_for_exit = this;
  process_of_contexts = getpid();
  spool_.add_at_end(channel::ClosingRemark::gpu, spool::Note{events::kSelfTimedNote, 0, true});
  const auto at_exit = [] {
    if (is_recording() && getpid() == process_of_contexts) contexts_for_exit.load()->end_all();
  };
  if (std::atexit(at_exit) != 0) spool_.add(spool::Loss{"the last kernels may be missing: atexit failed"});
  const StartingOwnThreads own;
  background_thread([this] {
    for (; is_recording(); requests().sleep(kLookingPeriod))
      requests().answer_with([this](bool is_awaited) { look(is_awaited); });
  }).detach();
  is_worker_ = is_worker();
  spool_.ask(channel::MessageKind::take_notices);
}

void TimedContexts::look(bool must_collect) {
  const std::lock_guard lock(collecting_mutex_);
  for (TimedContext* context : all()) {
    // Queues that are emptied often stay small, and a new page costs the program a fault.
    context->collector().gather();
    if (must_collect || context->collector().is_due()) collect(*context, false);
  }
}

void TimedContexts::save_waited_work() noexcept {
  if (were_any_ && is_recording() && getpid() == process_of_contexts) requests().ask();
}

void TimedContexts::collect(TimedContext& context, bool is_last) {
  try {
    const cuda::ContextScope scope(context.handle());
    if (cuda::id_of_current_context() != context.id()) return give_up(context, "their context was reset");
    context.collector().collect(is_last);
  } catch (const std::exception& error) {
    give_up(context, error.what());
  }
}

void TimedContexts::give_up(TimedContext& context, const std::string& why) {
  if (const uint64_t launches = context.collector().abandon())
    spool_.add(spool::Loss{"launches whose stamps were not read, as " + why, launches});
  const std::lock_guard lock(mutex_);
  contexts_[context.id()] = nullptr;
  if (newest_ == &context) newest_ = nullptr;
}

void TimedContexts::drain(TimedContext& context) {
  const char* why_left = "they came as their context ended, or its clock could not be read";
  try {
    const uint32_t call = next_call_++;
    cuda::synchronise(context.handle());
    context.note_wait({spool::Record::context_scope(context.id()), call});
  } catch (const cuda::Error&) {
    why_left = "a kernel faulted or a capture was open";
  }
  const std::lock_guard lock(collecting_mutex_);
  if (!is_recording() || std::ranges::count(all(), &context) == 0) return;
  collect(context, true);
  give_up(context, why_left);
}

void TimedContexts::end(const std::vector<TimedContext*>& contexts) {
  const bool has_ended = wait_with_timeout([this, contexts] {
    for (TimedContext* context : contexts) drain(*context);
  });
  if (has_ended) return;
  // The collecting thread must keep out of a context that is going.
  const std::unique_lock lock(collecting_mutex_, std::chrono::seconds(1));
  if (!lock)
    return spool_.add(spool::Loss{"the last launches, as the GPU did not answer when their context ended"});
  for (TimedContext* context : contexts)
    give_up(*context, "the GPU was still busy 10 s after their context was to end");
}

void TimedContexts::end_all() {
  if (const std::lock_guard lock(mutex_); std::exchange(has_ended_, true) || !were_any_) return;
  const StartUpScope scope(StartUp::set_up);
  end(all());
}

}  // namespace gpuprof::runtime
