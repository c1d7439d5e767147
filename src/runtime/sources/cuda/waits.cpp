#include "runtime/sources/cuda/waits.hpp"

#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

using cuda::Effect;
using spool::Record;

std::optional<Waits::Target> Waits::note(const cuda::ApiCall& call) {
  if (!call.function.concerns_waiting() || call.context == nullptr || !call.succeeded) return {};
  const std::optional<Target> target = target_of(call);
  if (!target) return {};
  append(spool::RecordKind::wait, target->scope, target->correlation);
  if (call.function.effect == Effect::makes_stream_wait)
    append(spool::RecordKind::waiting_stream, scope_of_stream(call, 0));
  return target;
}

uint64_t Waits::scope_of_stream(const cuda::ApiCall& call, size_t argument) const {
  return Record::stream_scope(
      ids_.of_stream(call.context, call.handle(argument), call.function.uses_per_thread_stream));
}

std::optional<Waits::Target> Waits::target_of(const cuda::ApiCall& call) {
  const Effect effect = call.function.effect;
  if (effect == Effect::waits_for_context)
    return Target{Record::context_scope(ids_.of_context(call.context)), call.correlation};
  if (effect == Effect::waits_for_stream) return Target{scope_of_stream(call, 0), call.correlation};

  const std::lock_guard lock(mutex_);
  const void* const event = call.handle(effect == Effect::makes_stream_wait ? 1 : 0);
  if (effect == Effect::records_event) {
    events_[event] = {scope_of_stream(call, 1), call.correlation};
  } else if (effect == Effect::destroys_event) {
    events_.erase(event);
  } else if (const auto recorded = events_.find(event); recorded != events_.end()) {
    return recorded->second;
  }
  return {};
}

}  // namespace gpuprof::runtime
