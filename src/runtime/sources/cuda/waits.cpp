#include "runtime/sources/cuda/waits.hpp"

#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

using cuda::Effect;
using spool::Record;

std::optional<Waits::Target> Waits::note(const cuda::ApiCall& call) {
  if (!call.function.concerns_waiting() || call.context == nullptr || !call.succeeded) return {};
  const std::optional<Target> target = target_of(call);
  if (target) append(spool::RecordKind::wait, target->scope, target->correlation);
  return target;
}

std::optional<Waits::Target> Waits::target_of(const cuda::ApiCall& call) {
  const Effect effect = call.function.effect;
  const auto stream_scope = [&](size_t argument) {
    return Record::stream_scope(
        ids_.of_stream(call.context, call.handle(argument), call.function.uses_per_thread_stream));
  };
  if (effect == Effect::waits_for_context)
    return Target{Record::context_scope(ids_.of_context(call.context)), call.correlation};
  if (effect == Effect::waits_for_stream) return Target{stream_scope(0), call.correlation};

  const std::lock_guard lock(mutex_);
  const void* const event = call.handle(effect == Effect::makes_stream_wait ? 1 : 0);
  if (effect == Effect::records_event) {
    events_[event] = {stream_scope(1), call.correlation};
  } else if (effect == Effect::destroys_event) {
    events_.erase(event);
  } else if (const auto recorded = events_.find(event); recorded != events_.end()) {
    return recorded->second;
  }
  return {};
}

}  // namespace gpuprof::runtime
