#include "runtime/thread_buffer.hpp"

#include <sys/mman.h>

#include <new>

#include "runtime/sites.hpp"

namespace gpuprof::runtime {

ThreadBuffer::ThreadBuffer(const spool::Thread& thread) noexcept : HookState{}, thread_(thread) {
  cursor = segment(0);
  limit = segment(0) + kSegmentRecords;
}

ThreadBuffer* ThreadBuffer::create(const spool::Thread& thread, bool touches_pages) noexcept {
  void* memory = mmap(nullptr, sizeof(ThreadBuffer), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (touches_pages ? MAP_POPULATE : 0), -1, 0);
  return memory == MAP_FAILED ? nullptr : new (memory) ThreadBuffer(thread);
}

void ThreadBuffer::destroy() noexcept {
  this->~ThreadBuffer();
  munmap(this, sizeof(ThreadBuffer));
}

void ThreadBuffer::apply(const ThrottleRule& rule, const spool::ClockSample& start) noexcept {
  const std::lock_guard lock(throttle_mutex_);
  throttle_.scan({segment(segments_scanned_++), kSegmentRecords}, rule, start);
}

bool ThreadBuffer::may_be_inside(uint64_t site) noexcept {
  // The hook that is writing may hold an entry from before the function was throttled.
  if (busy != 0 && throttles_seen != gpuprof_throttles) return true;
  const std::lock_guard lock(throttle_mutex_);
  const spool::Record* const open = segment(segments_scanned_);
  const spool::Record* const end = cursor.load(std::memory_order_acquire);
  const bool is_in_open_segment = end > open && end <= open + kSegmentRecords;
  return throttle_.is_inside(site, {open, is_in_open_segment ? end : open});
}

void ThreadBuffer::next_segment(spool::Writer& spool) noexcept {
  const uint64_t number = ++segments_filled_;
  if (number - segments_drained_ >= kSegments) drain(spool, Drain::full_segments);
  limit = segment(number) + kSegmentRecords;
  cursor.store(segment(number), std::memory_order_release);
}

void ThreadBuffer::drain(spool::Writer& spool, Drain what) noexcept {
  const std::lock_guard lock(drain_mutex_);
  const auto write_up_to = [&](size_t end) {
    spool.write_records(thread_.index,
                        {segment(segments_drained_) + records_drained_, end - records_drained_},
                        scratch_.data());
    records_drained_ = end;
  };
  // Read first: a later cursor could belong to a segment that this call does not reach.
  const spool::Record* const end = cursor.load(std::memory_order_acquire);
  for (const uint64_t filled = segments_filled_; segments_drained_ < filled; ++segments_drained_) {
    write_up_to(kSegmentRecords);
    records_drained_ = 0;
  }
  if (what == Drain::full_segments) return;
  // A cursor outside the open segment lies in one that has just been written whole.
  const spool::Record* const open = segment(segments_drained_);
  if (end > open + records_drained_ && end <= open + kSegmentRecords) write_up_to(end - open);
}

}  // namespace gpuprof::runtime
