#include "runtime/output/calls.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/signals.hpp"
#include "runtime/sources/stacks/call_path.hpp"

namespace gpuprof::runtime {
namespace {

using channel::ticks_in;
using spool::Record;
using spool::RecordKind;

// Between those of CUDA's functions and MPI's, and above those of the program's own names.
constexpr uint32_t kFirstDeclaredCall = 1U << 22U;
constexpr uint32_t kFirstText = 1U << 24U;
constexpr size_t kMaxTexts = 50'000;

// A run ends at a longer pause, and before its visits are further than the second from where they belong.
constexpr uint64_t kLongestPauseMicroseconds = 20;
constexpr uint64_t kMostSkippedMicroseconds = 1000;

// A text's place gives its id.
std::array<std::atomic<uint64_t>, 65'536> hashes_of_texts{};
size_t text_count = 0;

// Null while a signal handler has interrupted a hook.
ThreadBuffer* idle_buffer() {
  auto* const buffer = static_cast<ThreadBuffer*>(gpuprof_hook_state);
  return buffer != nullptr && buffer->busy.load(std::memory_order_relaxed) == 0 ? buffer : nullptr;
}

bool follows_closely(const channel::CallRun& run, uint64_t start) {
  return run.size != 0 && events::elapsed(run.last_end, start) <= ticks_in(kLongestPauseMicroseconds);
}

// False if the call must begin a run of its own.
bool join(channel::CallRun& run, OpenCall::Part part, uint64_t start, bool is_poll) {
  OpenCall::Part* const same = run.find(part);
  if (same == nullptr || run.skipped > ticks_in(kMostSkippedMicroseconds)) return false;
  const uint64_t pause = events::elapsed(std::exchange(run.last_end, start + part.ticks), start);
  (is_poll && pause <= ticks_in(1) ? part.ticks : run.skipped) += pause;
  ++same->count;
  same->ticks += part.ticks;
  same->sum.value += part.sum.value;
  return true;
}

}  // namespace

uint32_t declare_call(channel::Sender& spool, std::string name, events::Paradigm paradigm,
                      events::RegionRole role) {
  return declare_call(spool, {.name = std::move(name), .paradigm = paradigm, .role = role});
}

uint32_t declare_call(channel::Sender& spool, spool::CallName call) {
  static std::atomic<uint32_t> next = kFirstDeclaredCall;
  const uint32_t id = call.id = next++;
  spool.add(std::move(call));
  return id;
}

events::AttributeId declare_attribute(channel::Sender& spool, events::Attribute attribute) {
  static std::atomic<uint32_t> next = spool::AttributeName::kFirstId;
  const uint32_t id = next++;
  spool.add(spool::AttributeName{id, std::move(attribute)});
  return id;
}

uint32_t id_of_text(channel::Sender& spool, std::string_view text) noexcept {
  constexpr uint32_t kUnknown = kFirstText + hashes_of_texts.size();
  const uint64_t hash = hash_of(text) | 1U;
  const auto place_of_hash = [hash] {
    size_t place = (hash >> 1U) % hashes_of_texts.size();
    while (hashes_of_texts[place] != 0 && hashes_of_texts[place] != hash)
      place = (place + 1) % hashes_of_texts.size();
    return place;
  };
  if (const size_t place = place_of_hash(); hashes_of_texts[place] == hash) return kFirstText + place;
  // A signal handler may have interrupted the lock's holder.
  const SignalsBlocked blocked;
  std::unique_lock lock(spool.mutex(), std::defer_lock);
  for (int tries = 0; tries < 100'000 && !lock.try_lock(); ++tries) sched_yield();
  if (!lock || text_count == kMaxTexts) return kUnknown;
  const size_t place = place_of_hash();
  const auto id = static_cast<uint32_t>(kFirstText + place);
  spool.post(channel::MessageKind::text, object_bytes(id), std::as_bytes(std::span(text)));
  text_count += hashes_of_texts[place].exchange(hash) == 0 ? 1 : 0;
  return id;
}

uint64_t cpu_nanoseconds_of_thread() noexcept {
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return uint64_t{1'000'000'000} * time.tv_sec + time.tv_nsec;
}

bool is_run_open() noexcept {
  const ThreadBuffer* const buffer = idle_buffer();
  return buffer != nullptr && buffer->ring.run.size != 0;
}

void forget_answer(uintptr_t question) noexcept {
  if (ThreadBuffer* const buffer = idle_buffer()) buffer->poll_answers.remove(question);
}

OpenCall OpenCall::enter_later(uint32_t call) noexcept {
  OpenCall open;
  open.call_ = call;
  open.is_written_ = false;
  open.start_ = ticks();
  return open;
}

OpenCall OpenCall::enter(uint32_t call) noexcept {
  OpenCall open = enter_later(call);
  open.write_unless_in_run();
  return open;
}

OpenCall OpenCall::enter_poll(uint32_t call) noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local uint64_t last_reading = 0;
  OpenCall open = enter_later(call);
  const ThreadBuffer* const buffer = idle_buffer();
  // Samples tell it too.
  const bool is_due = buffer != nullptr && stack_block.load(std::memory_order_relaxed) == nullptr &&
                      events::elapsed(std::max(buffer->ring.run.last_end, last_reading), open.start_) >
                          ticks_in(kLongestPauseMicroseconds);
  if (const uint64_t used = is_due ? cpu_nanoseconds_of_thread() : 0) {
    last_reading = open.start_;
    append(RecordKind::attribute, events::kCpuTime.id, used, open.start_);
  }
  open.write_unless_in_run();
  return open;
}

void OpenCall::write_unless_in_run() noexcept {
  if (is_run_open())
    is_in_call_of_run.store(true, std::memory_order_relaxed);
  else if (write_enter())
    start_ = note_wait_for_rules(start_);
}

bool OpenCall::write_enter(bool shares_path) noexcept {
  if (std::exchange(is_written_, true)) return false;
  is_in_call_of_run.store(false, std::memory_order_relaxed);
  const bool has_waited = record_call_path(start_, shares_path);
  append_even_if_paused(RecordKind::call_enter, call_, 0, start_);
  return has_waited;
}

void OpenCall::leave(std::span<const events::AttributeValue> attributes) noexcept {
  uint64_t end = ticks();
  if (write_enter()) end = note_wait_for_rules(end);
  for (const auto& [id, value] : attributes) {
    if (id != 0) append_even_if_paused(RecordKind::attribute, id, value, end);
  }
  append_even_if_paused(RecordKind::call_leave, 0, 0, end);
}

bool OpenCall::repeats_answer(uintptr_t question) const noexcept {
  ThreadBuffer* const buffer = idle_buffer();
  return buffer != nullptr && !buffer->poll_answers.add(question) && !is_written_;
}

// A run is changed only while the thread is marked as busy, or a signal handler's hook could end it
// meanwhile.
void OpenCall::leave_in_run(Part part, bool is_poll) noexcept {
  ThreadBuffer* const buffer = hooks_are_on() ? idle_buffer() : nullptr;
  if (buffer == nullptr) return leave(std::array{part.text, part.sum});
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  channel::CallRun& run = buffer->ring.run;
  part.ticks = events::elapsed(start_, ticks());
  const PathHash path = hash_of_call_path();
  // Sharing a path gains nothing while other records, such as hooks', keep ending the runs. A call that has
  // its whole stack recorded instead must not be joined by those that share.
  constexpr uint64_t kLeastCallsToShare = 8;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local uint64_t calls_in_a_row = 0;
  calls_in_a_row = is_written_ ? 0 : calls_in_a_row + 1;
  const bool stands_alone = path.is_shared && calls_in_a_row < kLeastCallsToShare;
  part.path = stands_alone ? 0 : path.value;
  mark_busy(*buffer, frame);
  const uint32_t known_parts = !is_written_ && follows_closely(run, start_) ? run.size : 0;
  const bool has_joined = known_parts != 0 && !stands_alone && join(run, part, start_, is_poll);
  mark_busy(*buffer, 0);
  if (has_joined) return is_in_call_of_run.store(false, std::memory_order_relaxed);
  write_enter(path.is_shared && !stands_alone);
  // A callback or a signal handler inside this call may have left one of its own.
  if (run.size > 0) return leave(std::array{part.text, part.sum});
  mark_busy(*buffer, frame);
  run.begin(part, start_, known_parts);
  buffer->limit = nullptr;
  mark_busy(*buffer, 0);
}

bool OpenCall::count_in_run(Part part) noexcept {
  ThreadBuffer* const buffer = idle_buffer();
  if (buffer == nullptr || buffer->ring.run.size == 0) return false;
  part.path = hash_of_call_path().value;
  mark_busy(*buffer, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  Part* const same = buffer->ring.run.find(part);
  if (same != nullptr) ++same->count, same->sum.value += part.sum.value;
  mark_busy(*buffer, 0);
  return same != nullptr;
}

}  // namespace gpuprof::runtime
