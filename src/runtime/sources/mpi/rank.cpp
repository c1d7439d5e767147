// What a rank records. job.cpp has what the ranks do together.

#include "runtime/sources/mpi/rank.hpp"

#include "common/file.hpp"
#include "common/message.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/stacks/call_path.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::runtime::rank {
namespace {

using spool::Record;
using spool::RecordKind;

// A call reads the clock twice, however many events it has: they lie at its start or at its end.
struct CallTimes {
  uint64_t start;
  // 0 until an event needs it.
  uint64_t end;
  // Of a call that tests for something.
  OpenCall poll{};
  bool is_fruitless = false;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local CallTimes call_times{};

// As append(), for several records of a known time. False if they need the slow path.
template <size_t kRoom>
[[gnu::always_inline]] inline bool append_at_once(const auto& fill) noexcept {
  HookState* const state = gpuprof_hook_state;
  if (state == nullptr || state->busy.load(std::memory_order_relaxed) != 0) return false;
  mark_busy(*state, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  Record* slot = state->cursor.load(std::memory_order_relaxed);
  const bool has_room = state->limit - slot >= static_cast<ptrdiff_t>(kRoom);
  if (has_room) [[likely]] {
    fill([&](const Record& record) { *slot++ = record; });
    state->cursor.store(slot, std::memory_order_release);
  }
  mark_busy(*state, 0);
  return has_room;
}

// The CPU's counters are read on the slow path.
[[gnu::always_inline]] inline void append_edge(uint64_t time, RecordKind kind, uint64_t subject) noexcept {
  const uint8_t mode = gpuprof_hook_mode.load(std::memory_order_relaxed);
  if (mode > GPUPROF_HOOKS_OFF && mode != GPUPROF_HOOKS_COUNTING) tell_stack_before(kind, time);
  if (mode == GPUPROF_HOOKS_COUNTING || mode <= GPUPROF_HOOKS_OFF || !append_at_once<1>([&](const auto& add) {
        add({time, Record::pack(kind, subject), 0});
      }))
    append_even_if_paused(kind, subject, 0, mode == GPUPROF_HOOKS_COUNTING ? 0 : time);
}

uint64_t end_of_call() noexcept { return call_times.end != 0 ? call_times.end : call_times.end = ticks(); }

[[gnu::always_inline]] inline bool enter_at_once(uint32_t id) noexcept {
  // An event of a call that began during a pause would have no call around it.
  call_times = {hooks_are_on() ? ticks() : 0, 0};
  if (call_times.start == 0) return false;
  const bool has_waited = record_call_path(call_times.start);
  append_edge(call_times.start, RecordKind::call_enter, id);
  if (has_waited) call_times.start = note_wait_for_rules(call_times.start);
  return true;
}

template <class Make>
void add_packet(Make make) noexcept {
  try {
    if (is_recording()) current_session()->spool().add(make());
  } catch (const std::exception& error) {
    tell_user(std::string("an event was not recorded: ") + error.what());
  }
}

}  // namespace

void name_call(uint32_t id, const char* name, events::RegionRole role) noexcept {
  add_packet([&] {
    return spool::CallName{.id = id, .name = name, .paradigm = events::Paradigm::mpi, .role = role};
  });
}

bool enter_call(uint32_t id) noexcept {
  forget_answers();
  return enter_at_once(id);
}

bool enter_poll(uint32_t id) noexcept {
  const OpenCall poll = hooks_are_on() ? OpenCall::enter_poll(id) : OpenCall();
  call_times = {poll.start(), 0, poll};
  return call_times.start != 0;
}

bool enter_look_up(uint32_t id) noexcept {
  if (!is_run_open()) return enter_at_once(id);
  return call_times.is_fruitless = enter_poll(id);
}

bool is_polling() noexcept { return is_run_open(); }

bool note_fruitless_poll() noexcept {
  call_times.is_fruitless = call_times.poll.start() != 0;
  return call_times.poll.is_written();
}

void leave_call() noexcept {
  if (OpenCall& poll = call_times.poll; poll.start() != 0) {
    if (call_times.is_fruitless || poll.repeats_answer(poll.call())) return poll.leave_fruitless_poll();
    poll.write_enter();
  }
  append_edge(end_of_call(), RecordKind::call_leave, 0);
}

void read_end_of_call_again() noexcept { call_times.end = 0; }

void record(const spool::MpiEvent& event) noexcept {
  if (call_times.start == 0 || !hooks_are_on()) return;
  if (call_times.poll.start() != 0 && !call_times.is_fruitless)
    call_times.poll.write_enter(), forget_answers();
  const uint64_t time = event.starts() ? call_times.start : end_of_call();
  const auto fill = [&](const auto& add) {
    const uint64_t operand =
        Record::pack(RecordKind::mpi_operand, uint64_t{event.communicator} << 32U | event.peer);
    if (event.has_sent()) add({time, operand, event.sent});
    if (event.has_received()) add({time, operand, event.received});
    add({time, Record::pack(RecordKind::mpi_event, static_cast<uint64_t>(event.action) << 32U | event.tag),
         event.request});
  };
  if (!append_at_once<3>(fill))
    fill([](const Record& record) { append(record.kind(), record.subject(), record.detail, record.time); });
}

void attach(events::AttributeValue attribute) noexcept {
  if (call_times.start != 0) append_even_if_paused(RecordKind::attribute, attribute.id, attribute.value);
}

uint32_t id_of_text(const char* text) noexcept {
  return is_recording() ? runtime::id_of_text(current_session()->spool(), text) : 0;
}

void describe(const spool::Window& window) noexcept {
  add_packet([&] { return window; });
}

void describe(const spool::RankGroup& group) noexcept {
  add_packet([&] { return group; });
}

void describe(const spool::Communicator& communicator) noexcept {
  add_packet([&] { return communicator; });
}

// It is saved at once, as without it the times of a rank that is killed early would mean nothing.
void describe(const spool::ClockOffset& offset) noexcept {
  add_packet([&] { return offset; });
  if (is_recording()) current_session()->spool().ask(channel::MessageKind::save);
}

void count_loss(const char* what) noexcept {
  if (is_recording()) current_session()->spool().count_loss(what);
}

spool::ClockOffset read_clock() {
  const spool::ClockSample now = channel::sample_clock();
  return {.ticks = now.ticks, .nanoseconds = now.nanoseconds};
}

// A time namespace shifts the monotonic clock, and not the time-stamp counter.
std::string clock_identity() {
  const bool is_tsc = current_session() != nullptr && current_session()->clock_is_tsc();
  return is_tsc ? spool::host_name() + contents_or_empty("/proc/sys/kernel/random/boot_id")
                : channel::monotonic_clock_identity();
}

}  // namespace gpuprof::runtime::rank
