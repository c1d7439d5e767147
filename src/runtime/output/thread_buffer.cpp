#include "runtime/output/thread_buffer.hpp"

#include <algorithm>

#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {

ThreadBuffer::ThreadBuffer(ThreadBuffer* older_buffer) noexcept : older(older_buffer), ring{} {
  ring.older_ring = older != nullptr ? reinterpret_cast<channel::Address>(&older->ring) : 0;
  ring.cursor = reinterpret_cast<channel::Address>(&cursor);
  ring.quick_skips = reinterpret_cast<channel::Address>(&quick_skips);
}

void ThreadBuffer::begin(const spool::Thread& thread) noexcept {
  const std::lock_guard lock(throttle_mutex_);
  if (ring.segments_filled > 0 && gpuprof_skips_sites) skipped.fill(0);
  busy = fiber_frame = 0;
  stack_bottom = missed_frame = thread.stack_bottom;
  stack_top = thread.stack_top;
  pauses_caught_up = 0;
  stack_bytes = thread.stack_top - thread.stack_bottom;
  ring.team_joined = 0;
  has_missed_calls = count_of_pauses() > 0;
  cpu_event_set = -1;
  segments_scanned_ = first_segment_ = ring.segments_filled;
  open_segment();
  ring.thread = thread;
  ring.state = Ring::State::filling;
}

void ThreadBuffer::end() noexcept {
  const std::lock_guard lock(throttle_mutex_);
  throttle_.clear();
  ring.state = Ring::State::closed;
}

void ThreadBuffer::open_segment() noexcept {
  const size_t slot = ring.segments_filled % Ring::kSegments;
  const size_t records = is_large() ? Ring::kLargeSegment : Ring::kSmallSegment;
  spool::Record* const first = (is_large() ? large_ : small_.data()) + slot * records;
  ring.segments[slot] = Ring::pack_segment(reinterpret_cast<channel::Address>(first), is_large());
  segment_end_ = first + records;
  restore_limit();
  cursor.store(first, std::memory_order_release);
}

// A signal handler may come in between.
void ThreadBuffer::restore_limit() noexcept {
  limit = segment_end_;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (ring.deferred_count > 0 || has_missed_calls) limit = nullptr;
}

std::span<const spool::Record> ThreadBuffer::segment(uint64_t number) const noexcept {
  const uint64_t packed = ring.segments[number % Ring::kSegments];
  // NOLINTNEXTLINE(performance-no-int-to-ptr): another process reads it too.
  return {reinterpret_cast<const spool::Record*>(Ring::first_of(packed)), Ring::records_of(packed)};
}

void ThreadBuffer::apply(const ThrottleRule& rule, const spool::ClockSample& start) noexcept {
  const std::lock_guard lock(throttle_mutex_);
  throttle_.scan(segment(segments_scanned_++), rule, start);
}

void ThreadBuffer::next_segment(channel::Sender& spool) noexcept {
  const uint64_t number = ++ring.segments_filled;
  spool.wake_spooler();
  spool.await([&] { return number - ring.segments_drained < Ring::kSegments; });
  open_segment();
}

void ThreadBuffer::defer_into(std::span<spool::Record> room) noexcept {
  std::ranges::copy(deferred_.first(ring.deferred_count), room.begin());
  deferred_ = room;
  ring.deferred = reinterpret_cast<channel::Address>(room.data());
}

void ThreadBuffer::defer(const spool::Record& record) noexcept {
  deferred_[ring.deferred_count] = record;
  ++ring.deferred_count;
  limit = nullptr;
}

std::span<const spool::Record> ThreadBuffer::take_deferred() noexcept {
  return deferred_.first(ring.deferred_count.exchange(0));
}

bool ThreadBuffer::may_be_inside(uint64_t site) noexcept {
  const std::lock_guard lock(throttle_mutex_);
  if (ring.state != Ring::State::filling) return false;
  // The hook that is writing may hold an entry from before the function was throttled.
  if ((busy != 0 && throttles_seen != gpuprof_throttles) || ring.deferred_count > 0) return true;
  const spool::Record* const end = cursor.load(std::memory_order_acquire);
  const std::span open = segment(segments_scanned_);
  const bool is_in_open_segment =
      open.data() != nullptr && end > open.data() && end <= open.data() + open.size();
  return throttle_.is_inside(site, open.first(is_in_open_segment ? end - open.data() : 0));
}

}  // namespace gpuprof::runtime
