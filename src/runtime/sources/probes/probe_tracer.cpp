#include "runtime/sources/probes/probe_tracer.hpp"

#include <utility>

#include "common/text.hpp"
#include "counters/probed/probed_counters.hpp"
#include "cuda/error.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {
namespace {

using spool::RecordKind;

// No work has the id 0.
constexpr Waits::Ids kDriverIds = {
    [](cuda::Context /*current*/) { return cuda::id_of_current_context().value_or(0); },
    [](cuda::Context /*current*/, void* stream, bool per_thread) {
      return cuda::id_of_live_stream(cuda::plain_stream(stream, per_thread)).value_or(0);
    }};

bool is_launch(Concern concern) {
  return concern == Concern::launches || concern == Concern::launches_cooperatively ||
         concern == Concern::launches_with_configuration || concern == Concern::launches_graph;
}

struct LaunchRequest {
  // A kernel or an executable graph.
  void* subject;
  cuda::LaunchConfiguration configuration;
  void* const* arguments;
};

LaunchRequest request_of(const WrappedCall& call) {
  const Concern concern = call.description().concern;
  if (concern == Concern::launches_graph) return {call.pointer(0), {{}, {}, 0, call.pointer(1)}, nullptr};
  if (concern == Concern::launches_with_configuration) {
    const auto* configuration = call.pointer<cuda::LaunchConfiguration>(0);
    return configuration != nullptr ? LaunchRequest{call.pointer(1), *configuration, call.pointer<void*>(2)}
                                    : LaunchRequest();
  }
  return {call.pointer(0),
          {call.extent(1), call.extent(3), call.words()[6], call.pointer(7)},
          call.pointer<void*>(5)};
}

}  // namespace

ProbeTracer::ProbeTracer(channel::Sender& spool, Labels& labels, const std::string& selection)
    : spool_(spool),
      labels_(labels),
      call_stacks_(spool),
      waits_(kDriverIds),
      kernels_(spool, selection),
      contexts_(spool, kernels_, next_call_) {}

void ProbeTracer::start() {
  counters::ProbedCounters::instance().refuse(std::make_exception_ptr(
      cuda::Error(cuda::Fault::unsupported, "kernels cannot count themselves while they time themselves",
                  "Set GPUPROF_KERNEL_TIMER=cupti.")));
  try {
    cuda::require_driver();
  } catch (const cuda::Error& error) {
    return spool_.add(spool::Note{std::string("no GPU in this trace: ") + error.what()});
  }
  try {
    cuda::require_driver_for_probes();
    is_available_ = true;
    spool_.add_at_end(channel::ClosingRemark::gpu, spool::Note{events::kSelfTimedNote});
  } catch (const cuda::Error& error) {
    spool_.add(
        spool::Loss{std::string("no GPU in this trace: probes need a driver for CUDA 12.4 or newer (") +
                    error.what() + "); set GPUPROF_KERNEL_TIMER=cupti"});
  }
}

uint32_t ProbeTracer::id_of_stream(void* stream) { return kDriverIds.of_stream(nullptr, stream, false); }

[[gnu::flatten]] void ProbeTracer::handle(WrappedCall& call) {
  if (!is_recording() || !is_available_) return;
  uint32_t correlation = next_call_++;
  if (correlation == 0) correlation = next_call_++;
  const bool is_recorded = enter(call.description(), correlation);
  try {
    serve(call, correlation, is_recorded);
  } catch (const cuda::Error& error) {
    spool_.add(spool::Loss{std::string("calls in which probes failed (") + error.what() + ")", 1});
  }
  call.make();
  if (!is_recorded) return;
  // A launch that is not timed has been declared.
  const auto outcome = static_cast<uint64_t>(call.is_timed() ? spool::CallOutcome::issued_work
                                                             : spool::CallOutcome::issued_nothing);
  append_even_if_paused(RecordKind::call_leave, outcome);
}

void ProbeTracer::name(const WrappedFunction& function) {
  if (named_[function.api.id].exchange(true)) return;
  spool_.add(spool::CallName{function.api.id, function.api.name, false, is_launch(function.concern)});
  saw_call_ = true;
}

bool ProbeTracer::enter(const WrappedFunction& function, uint32_t correlation) {
  if (function.is_hidden) return false;
  if (!named_[function.api.id].load(std::memory_order_relaxed)) name(function);
  if (!hooks_are_on()) return false;
  call_stacks_.enter(function.api, correlation);
  return true;
}

void ProbeTracer::serve(WrappedCall& call, uint32_t correlation, bool is_recorded) {
  const auto& [api, concern, is_hidden] = call.description();
  if (is_launch(concern)) return launch(call, correlation, is_recorded);
  if (api.effect == cuda::Effect::waits_for_stream && wait_for_known_stream(call, correlation)) return;
  serve_rare(call, correlation);
}

// All that can be is done before the wait, while the GPU is still busy and the time is free.
bool ProbeTracer::wait_for_known_stream(WrappedCall& call, uint32_t correlation) {
  TimedContext* const context = contexts_.current();
  if (context == nullptr) return false;
  const std::optional<uint32_t> stream = cuda::id_of_live_stream(
      cuda::plain_stream(call.pointer(0), call.description().api.uses_per_thread_stream));
  if (!stream) return false;
  ThreadQueue& queue = context->collector().lane_of_this_thread();
  queue.prepare_for_wait();
  // The call's end is the time of its leave, and nothing reads that of a wait.
  const uint64_t since = ticks();
  if (call.make() != 0) return true;
  const stamps::Wait wait{spool::Record::stream_scope(*stream), correlation};
  append(RecordKind::wait, wait.scope, wait.call, since);
  queue.add(wait);
  contexts_.after_wait();
  return true;
}

void ProbeTracer::serve_rare(WrappedCall& call, uint32_t correlation) {
  const auto& [api, concern, is_hidden] = call.description();
  if (concern == Concern::unloads_code) return kernels_.forget_handles();
  if (concern == Concern::resets_device) {
    // It resets the thread's GPU even if the thread has no context yet.
    if (contexts_.were_any() && !cuda::id_of_current_context() && call.function().bind_context() != 0) return;
    if (TimedContext* context = contexts_.current()) contexts_.end({context});
    return;
  }
  // Before the call, as another thread may be given the same handle after it.
  if (concern == Concern::destroys_graph) {
    for (TimedContext* context : contexts_.all()) context->forget_graph(call.pointer(0));
    return;
  }
  if (make_with_start_up(call) != 0) return;
  if (concern == Concern::copies_bytes || concern == Concern::copies_symbol)
    return note_copy(call, correlation);
  if (api.concerns_waiting()) return note_wait(api, call.words(), correlation);
  if (concern != Concern::none) adjust_twins(call);
}

int ProbeTracer::make_with_start_up(WrappedCall& call) {
  const Concern concern = call.description().concern;
  const uint64_t since = ticks();
  const int status = contexts_.with_start_up([&] { return call.make(); });
  if (concern == Concern::loads_kernel || concern == Concern::sets_attribute ||
      concern == Concern::sets_cache_preference)
    note_start_up(StartUp::module_loading, since);
  return status;
}

void ProbeTracer::launch(WrappedCall& call, uint32_t correlation, bool is_recorded) {
  const char* const untimed = launch_timed(call, correlation, is_recorded);
  if (untimed != nullptr && is_recorded && call.make() == 0) spool_.count_loss(untimed);
}

const char* ProbeTracer::launch_timed(WrappedCall& call, uint32_t correlation, bool is_recorded) {
  LaunchRequest request = request_of(call);
  if (call.description().concern == Concern::launches_cooperatively) request.configuration.make_cooperative();
  void*& stream = request.configuration.stream;
  stream = cuda::plain_stream(stream, call.description().api.uses_per_thread_stream);
  const auto [context, stream_id] = contexts_.destination(stream, call.function());
  // A captured kernel gets its twin when its graph is instantiated.
  if (!stream_id) return nullptr;
  if (context == nullptr)
    return "launches in a context that is not a primary one, has ended, or could not be set up";

  // A twin is loaded whenever its kernel is, as a later load might wait for a kernel that waits for it.
  const bool is_graph = call.description().concern == Concern::launches_graph;
  const ProbedKernels::Kernel* kernel =
      is_graph ? nullptr : kernels_.of_handle(context->id(), request.subject, call.function());
  if (!is_recorded || cuda::is_listening(cuda::Role::counters)) {
    if (is_graph) context->let_graph_pass(request.subject, stream, *stream_id, call);
    return "launches that were not timed so that PAPI's counts are exact; set GPUPROF_KERNEL_TIMER=cupti";
  }
  PendingLaunch launch{*stream_id, correlation};
  if (is_graph) return context->launch_graph(launch, request.subject, stream, call);
  if (kernel == nullptr) return "launches of kernels that have no probes";
  const char* const untimed =
      context->launch_kernel(launch, *kernel, request.configuration, request.arguments);
  if (untimed != nullptr) return untimed;
  call.note_made_by_twin();
  call.note_timed();
  return nullptr;
}

// After a call that has loaded or changed a kernel or an executable graph.
void ProbeTracer::adjust_twins(WrappedCall& call) {
  TimedContext* const context = contexts_.current_or_new(call.function());
  if (context == nullptr) return;
  const Concern concern = call.description().concern;
  if (concern == Concern::instantiates_graph)
    return context->time_graph(*call.pointer<void*>(0), call.pointer(1));
  if (concern == Concern::updates_graph) return context->time_graph(call.pointer(0), call.pointer(1));

  const auto* node = concern == Concern::updates_node ? call.pointer<cuda::KernelNode>(2) : nullptr;
  const void* handle =
      node != nullptr ? node->kernel : call.pointer(concern == Concern::loads_kernel ? 1 : 0);
  const ProbedKernels::Kernel* kernel = kernels_.of_handle(context->id(), handle, call.function());
  if (kernel == nullptr || concern == Concern::loads_kernel) return;
  if (node != nullptr) {
    context->time_node(call.pointer(0), call.pointer(1), *node, *kernel);
  } else if (concern == Concern::sets_attribute) {
    cuda::set_attribute(kernel->twin, call.integer(1), call.integer(2));
  } else {
    cuda::set_cache_preference(kernel->twin, call.integer(1));
  }
}

void ProbeTracer::note_copy(const WrappedCall& call, uint32_t correlation) {
  // By cudaMemcpyKind.
  constexpr std::array kCounters = {"Bytes copied host to host", "Bytes copied host to device",
                                    "Bytes copied device to host", "Bytes copied device to device",
                                    "Bytes copied in a direction left to CUDA"};
  constexpr size_t kToHost = 2;
  const auto& [api, concern, is_hidden] = call.description();
  const size_t kind = call.integer(concern == Concern::copies_symbol ? 4 : 3);
  if (kind >= kCounters.size()) return;
  append(RecordKind::user_counter, labels_.id_of(spool::LabelKind::counter, "", kCounters[kind]),
         std::bit_cast<uint64_t>(static_cast<double>(call.words()[2])));
  if (kind != kToHost || api.name.ends_with("Async") || call.words()[2] == 0) return;
  const cuda::ApiFunction as_wait{.name = "",
                                  .effect = cuda::Effect::waits_for_stream,
                                  .uses_per_thread_stream = contains(call.function().name, "_ptds")};
  const void* const default_stream = nullptr;
  note_wait(as_wait, &default_stream, correlation);
}

void ProbeTracer::note_wait(const cuda::ApiFunction& function, const void* handles, uint32_t correlation) {
  TimedContext* const context = contexts_.current();
  if (context == nullptr) return;
  const auto target = waits_.note({function, correlation, context->handle(), true, handles});
  if (!target || function.effect == cuda::Effect::makes_stream_wait) return;
  context->note_wait({target->scope, target->correlation});
  contexts_.after_wait();
}

}  // namespace gpuprof::runtime
