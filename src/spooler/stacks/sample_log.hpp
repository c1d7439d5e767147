#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "spool/records.hpp"

namespace gpuprof::spooler {

// Turns one thread's samples into records, in which each stack is told by how it differs from the last.
class SampleLog {
 public:
  // `frames` are the innermost first, and `flags` are a spool::Sample's.
  void add(uint64_t ticks, uint64_t cpu_nanoseconds, uint64_t flags, std::span<const uint64_t> frames) {
    using spool::Record, spool::RecordKind;
    add_repeat();
    ticks = last_ticks_ = std::max(ticks, last_ticks_);
    const size_t kept =
        std::mismatch(last_.begin(), last_.end(), frames.rbegin(), frames.rend()).first - last_.begin();
    if (kept != last_.size() || kept != frames.size())
      records_.push_back({ticks, Record::pack(RecordKind::stack_base, kept), 0});
    last_.assign(frames.rbegin(), frames.rend());
    for (const uint64_t frame : std::span(last_).subspan(kept))
      records_.push_back({ticks, Record::pack(RecordKind::stack_frame, frame), 0});
    last_sample_ = {ticks, Record::pack(RecordKind::sample, flags), cpu_nanoseconds};
    records_.push_back(last_sample_);
  }

  // The last sample still holds. Only the latest of these is kept.
  void repeat(uint64_t ticks) { repeated_until_ = ticks; }

  size_t size() const { return records_.size(); }
  std::vector<spool::Record> take() {
    add_repeat();
    return std::exchange(records_, {});
  }

 private:
  void add_repeat() {
    if (const std::optional<uint64_t> ticks = std::exchange(repeated_until_, std::nullopt);
        ticks > last_ticks_)
      records_.push_back({last_ticks_ = *ticks, last_sample_.kind_and_subject, last_sample_.detail});
  }

  std::vector<spool::Record> records_;
  // The outermost first.
  std::vector<uint64_t> last_;
  spool::Record last_sample_{};
  uint64_t last_ticks_ = 0;
  std::optional<uint64_t> repeated_until_;
};

}  // namespace gpuprof::spooler
