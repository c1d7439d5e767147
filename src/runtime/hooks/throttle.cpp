#include "runtime/hooks/throttle.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "channel/clock.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {

using spool::Record;
using spool::RecordKind;

// A function that is recorded again need not prove itself at full length.
constexpr uint64_t kCallsOfReview = 100;

void Throttle::scan(std::span<const Record> records, const ThrottleRule& rule,
                    const spool::ClockSample& start) noexcept {
  if (table_size_ == 0 && !grow()) return;
  const spool::ClockSample now = channel::sample_clock();
  // In whole numbers, as the program may trap inexact results.
  const auto max_ticks =
      static_cast<uint64_t>(__uint128_t{rule.nanoseconds_per_call} * (now.ticks - start.ticks) /
                            std::max<uint64_t>(now.nanoseconds - start.nanoseconds, 1));
  for (const Record& record : records) {
    switch (record.kind()) {
      case RecordKind::function_enter:
        // A function that has made a tail call is timed until its callee begins, or until that returns.
        if (depth_ > 0 && calls_[depth_ - 1].is_tail_caller) leave(record, rule.calls, max_ticks);
        abandon_frames_below(record.detail + 1);
        enter(record.subject(), record);
        break;
      case RecordKind::named_enter:
        abandon_in_frame(record);
        enter(record.function(), record);
        break;
      case RecordKind::function_leave:
        if (record.subject() > Record::kTailCallsReturned) {
          abandon_frames_below(record.detail);
          if (depth_ > 0 && calls_[depth_ - 1].frame == record.detail)
            calls_[depth_ - 1].is_tail_caller = true;
          break;
        }
        [[fallthrough]];
      case RecordKind::named_leave:
        leave(record, rule.calls, max_ticks);
        break;
      default:
        break;
    }
  }
}

bool Throttle::is_inside(uint64_t site, std::span<const Record> later) const noexcept {
  // That of the outermost open call.
  uint64_t frame = 0;
  for (size_t place = depth_; place > 0; --place) {
    if (calls_[place - 1].function->site == site) frame = calls_[place - 1].frame;
  }
  for (const Record& record : later) {
    const bool enters = record.kind() == RecordKind::function_enter;
    if ((enters || record.kind() == RecordKind::function_leave) && record.detail >= frame)
      frame = enters && record.subject() == site ? record.detail : 0;
  }
  return frame != 0;
}

void Throttle::clear() noexcept {
  if (table_size_ > 0) munmap(calls_, mapped_bytes());
  *this = {};
}

bool Throttle::grow() noexcept {
  Throttle grown = *this;
  grown.table_size_ = std::max(2 * table_size_, kFirstTableSize);
  void* const memory =
      mmap(nullptr, grown.mapped_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  grown.calls_ = static_cast<Call*>(memory);
  grown.functions_ = reinterpret_cast<Function*>(grown.calls_ + kMaxDepth);
  for (const Function& function : std::span(functions_, table_size_)) {
    if (function.site != 0) *grown.slot_of(function.site) = function;
  }
  for (size_t place = 0; place < depth_; ++place) {
    grown.calls_[place] = calls_[place];
    grown.calls_[place].function = grown.slot_of(calls_[place].function->site);
  }
  clear();
  *this = grown;
  return true;
}

Throttle::Function* Throttle::slot_of(uint64_t site) noexcept {
  for (size_t place = site / 16;; ++place) {
    Function& function = functions_[place & (table_size_ - 1)];
    if (function.site == site || function.site == 0) return &function;
  }
}

Throttle::Function* Throttle::function_at(uint64_t site) noexcept {
  Function* function = slot_of(site);
  if (function->site == site) return function;
  if (function_count_ == kMaxFunctions || (4 * function_count_ >= 3 * table_size_ && !grow())) return nullptr;
  ++function_count_;
  function = slot_of(site);
  function->site = site;
  return function;
}

void Throttle::enter(uint64_t site, const Record& record) noexcept {
  Function* const function = function_at(site);
  if (function == nullptr) return;
  ++function->calls;
  if (depth_ == kMaxDepth) return;
  ++function->open_calls;
  calls_[depth_++] = {record.detail, record.time, function, record.activation(), false};
}

void Throttle::leave(const Record& record, uint64_t max_calls, uint64_t max_ticks) noexcept {
  abandon_frames_below(record.detail);
  while (record.kind() == RecordKind::named_leave && depth_ > 1 &&
         calls_[depth_ - 2].frame == record.detail && calls_[depth_ - 1].function->site != record.function())
    --calls_[--depth_].function->open_calls;
  if (depth_ == 0 || calls_[depth_ - 1].frame != record.detail) return;
  const Call& call = calls_[--depth_];
  Function& function = *call.function;
  if (--function.open_calls > 0) return;
  function.inclusive_ticks += record.time - call.start;
  if (function.calls > (function.was_throttled ? std::min(max_calls, kCallsOfReview) : max_calls) &&
      function.inclusive_ticks < __uint128_t{max_ticks} * function.calls) {
    throttle(function.site);
    function.was_throttled = true;
    function.calls = function.inclusive_ticks = 0;
  }
}

void Throttle::abandon_in_frame(const Record& record) noexcept {
  abandon_frames_below(record.detail);
  size_t live = depth_;
  for (size_t place = depth_; place > 0 && calls_[place - 1].frame == record.detail; --place) {
    const Call& call = calls_[place - 1];
    if (call.activation != record.activation() || call.function->site == record.function()) live = place - 1;
  }
  while (depth_ > live) --calls_[--depth_].function->open_calls;
}

void Throttle::abandon_frames_below(uint64_t frame) noexcept {
  while (depth_ > 0 && calls_[depth_ - 1].frame < frame) --calls_[--depth_].function->open_calls;
}

}  // namespace gpuprof::runtime
