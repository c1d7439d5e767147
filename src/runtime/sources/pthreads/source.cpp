// Records which thread creates and joins which. OpenMP's workers belong to their teams instead.

#include "runtime/core/source.hpp"

#include <pthread.h>

#include <array>
#include <atomic>

#include "common/text.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/constructs/address_table.hpp"
#include "runtime/sources/pthreads/waits.hpp"

namespace gpuprof::runtime {
namespace pthreads {
namespace {

using Body = void* (*)(void*);

// What a thread needs until it runs. Freeing memory there would give it an arena of malloc's.
struct Start {
  std::atomic<bool> is_taken;
  Body body;
  void* argument;
  uint64_t sequence;
};

std::array<Start, 1024> starts;
std::atomic<uint64_t> created_threads = 0;
// By pthread_t, which is used again as its stack is.
AddressTable<14> sequences;
uint32_t create_id = 0;
uint32_t join_id = 0;
// Another source's, if that has one.
int (*next_create)(pthread_t*, const pthread_attr_t*, Body, void*) = nullptr;

Start* take_start(uint64_t first) {
  for (size_t i = 0; i < starts.size(); ++i) {
    if (Start& start = starts[(first + i) % starts.size()]; !start.is_taken.exchange(true)) return &start;
  }
  return nullptr;
}

void* run_thread(void* given) {
  auto& start = *static_cast<Start*>(given);
  const Body body = start.body;
  void* const argument = start.argument;
  if (auto* const slot = sequences.slot_of(pthread_self())) slot->value = start.sequence;
  Recorder::set_sequence_of_this_thread(start.sequence);
  // One that was made in a pause may never have anything to show.
  const bool is_recorded = start.sequence != 0;
  start.is_taken = false;
  if (is_recorded) register_this_thread();
  return body(argument);
}

void record_tie(bool is_creation, uint64_t sequence) {
  append_even_if_paused(spool::RecordKind::thread_tie, is_creation ? 1 : 0, sequence);
}

int create(pthread_t* thread, const pthread_attr_t* attributes, Body body, void* argument) {
  const uint64_t sequence = ++created_threads;
  Start* const start = is_recording() ? take_start(sequence) : nullptr;
  if (start == nullptr) return next_create(thread, attributes, body, argument);
  const bool is_recorded = hooks_are_on();
  start->body = body;
  start->argument = argument;
  start->sequence = is_recorded ? sequence : 0;
  OpenCall call = is_recorded ? OpenCall::enter_later(create_id) : OpenCall();
  call.write_enter();
  // The thread may begin before the call returns.
  if (is_recorded) record_tie(true, sequence);
  const int error = next_create(thread, attributes, run_thread, start);
  if (error != 0) start->is_taken = false;
  if (is_recorded) call.leave();
  return error;
}

// The sequence is read afterwards, as the thread may not have run yet.
template <auto kJoin, bool kBlocks, class... Rest>
int join(pthread_t thread, void** result, Rest... rest) {
  if (!hooks_are_on()) return kJoin(thread, result, rest...);
  const auto* const slot = sequences.slot_of(thread);
  OpenCall call = OpenCall::enter_later(join_id);
  if (kBlocks) call.write_enter();
  const int error = kJoin(thread, result, rest...);
  if (!kBlocks && error != 0) return error;
  const uint64_t sequence = slot != nullptr && error == 0 ? slot->value.load() : 0;
  call.write_enter();
  if (sequence != 0) record_tie(false, sequence);
  call.leave();
  return error;
}

class PthreadSource final : public Source {
 public:
  explicit PthreadSource(channel::Sender& spool) {
    create_id =
        declare_call(spool, "pthread_create", events::Paradigm::pthread, events::RegionRole::thread_create);
    join_id = declare_call(spool, "pthread_join", events::Paradigm::pthread, events::RegionRole::thread_wait);
    declare_waits(spool);
  }

  void* replacement_for(const Import& import) noexcept override {
    if (!starts_with_any(import.name, {"pthread_", "sem_", "syscall"}) || !import.is_programs ||
        import.module == nullptr ||
        starts_with_any(import.library, {"libgomp", "libomp", "libiomp", "libnvomp"}))
      return nullptr;
    if (void* const wait = current_session()->is_sampled() ? nullptr : replacement_for_waits(import))
      return wait;
    if (import.name == "pthread_create") {
      void* const other = current_session()->replacement_for(import, this);
      next_create = other != nullptr ? reinterpret_cast<decltype(next_create)>(other) : pthread_create;
      return reinterpret_cast<void*>(create);
    }
    if (import.name == "pthread_join") return reinterpret_cast<void*>(join<pthread_join, true>);
    if (import.name == "pthread_tryjoin_np") return reinterpret_cast<void*>(join<pthread_tryjoin_np, false>);
    return import.name == "pthread_timedjoin_np"
               ? reinterpret_cast<void*>(join<pthread_timedjoin_np, true, const timespec*>)
               : nullptr;
  }
};

}  // namespace
}  // namespace pthreads

std::unique_ptr<Source> make_pthreads_source(channel::Sender& spool) {
  return std::make_unique<pthreads::PthreadSource>(spool);
}

}  // namespace gpuprof::runtime
