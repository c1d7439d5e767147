#include "decode/sample_estimator.hpp"

#include <algorithm>
#include <utility>

namespace gpuprof::decode {

using events::elapsed;

void SampleEstimator::Edge::offer(const SampledFrames& sampled, uint64_t past, uint64_t half_period) {
  if (past == 0) return;
  owed += past;
  if (frames && owed < half_period) return;
  owed = elapsed(half_period, owed);
  frames = sampled;
}

void SampleEstimator::begin_gap(uint64_t kind, uint64_t time) {
  in_calls_ += elapsed(std::max(end_, last_ ? last_->time : 0), time);
  kind_ = kind;
  start_ = time;
  is_in_gap_ = true;
  is_sampled_ = false;
}

bool SampleEstimator::end_gap(uint64_t time) {
  is_in_gap_ = false;
  end_ = time;
  const auto found = memories_.find(kind_);
  if (found == memories_.end()) return false;
  Memory& memory = found->second;
  const uint64_t half = half_period();
  if (!is_sampled_) {
    const std::optional<SampledFrames>& frames = memory.head.frames ? memory.head.frames : memory.tail.frames;
    // A long one without a sample was spent in a way that others say nothing of.
    if (!frames || elapsed(start_, time) > 16 * half) return false;
    show_(*frames, start_);
    return true;
  }
  const uint64_t reach = last_->time + half;
  if (time > reach && memory.tail.frames && !last_->is_blocked())
    show_(*memory.tail.frames, std::max(reach, time - half));
  memory.tail.offer(last_->frames, elapsed(time, reach), half);
  return true;
}

void SampleEstimator::add(const Sample& sample) {
  const bool has_stack = (sample.flags & (spool::Sample::kBegins | spool::Sample::kEnds)) == 0;
  if (is_in_gap(sample.time) && has_stack) {
    place(sample);
  } else if (is_sampled_ && is_in_gap_) {
    // The thread ends. It has run since it was last blocked.
    const Memory& memory = memories_.at(kind_);
    if (last_->is_blocked() && memory.running)
      show_(*memory.running, sample.time - std::min(elapsed(last_->cpu_time, sample.cpu_time),
                                                    elapsed(last_->time, sample.time)));
    return;
  }
  last_ = sample;
  in_calls_ = 0;
}

// The thread's CPU time tells how much of the time since the last sample it has spent otherwise than now.
// Some of that may have been inside calls.
uint64_t SampleEstimator::time_in_other_state(const Sample& sample, uint64_t from) const {
  constexpr uint64_t kShortest = 5000;
  const bool was_blocked = last_ && (last_->is_blocked() || (sample.flags & spool::Sample::kHasBlocked) != 0);
  if (!last_ || (!sample.is_blocked() && !was_blocked)) return 0;
  const uint64_t whole = elapsed(last_->time, sample.time);
  const uint64_t running = std::min(elapsed(last_->cpu_time, sample.cpu_time), whole);
  const uint64_t other = elapsed(in_calls_, sample.is_blocked() ? running : whole - running);
  const uint64_t here = elapsed(from, sample.time);
  const auto share =
      static_cast<uint64_t>(__uint128_t{other} * here / std::max<uint64_t>(elapsed(in_calls_, whole), 1));
  return share >= kShortest ? std::min(share, here) : 0;
}

SampledFrames SampleEstimator::other_state(const Sample& sample, const Memory& memory) const {
  if (const auto& known = sample.is_blocked() ? memory.running : memory.blocked) return *known;
  SampledFrames frames = sample.frames;
  if (sample.is_blocked()) return frames.pop_back(), frames;
  // All that is known is which callers it has not left.
  if (is_sampled_) frames.erase(std::ranges::mismatch(frames, last_->frames).in1, frames.end());
  if (!frames.empty() && frames.size() == sample.frames.size()) frames.pop_back();
  frames.push_back(regions_.blocked(spool::Sample::kBlocked));
  return frames;
}

void SampleEstimator::place(const Sample& sample) {
  constexpr size_t kMaxKinds = 1U << 15U;
  if (memories_.size() == kMaxKinds && !is_sampled_) memories_.clear();
  Memory& memory = memories_[kind_];
  const uint64_t half = half_period();
  uint64_t from = is_sampled_ ? std::max(start_, last_->time) : start_;
  const uint64_t other = time_in_other_state(sample, from);
  const uint64_t own = elapsed(from, sample.time) - other;
  if (!is_sampled_) {
    if (own > half && other == 0 && memory.head.frames && !sample.is_blocked()) {
      show_(*memory.head.frames, from);
      from += std::min(half, own - half);
    }
    memory.head.offer(sample.frames, elapsed(sample.time, start_ + half), half);
  } else if (last_->is_blocked() == sample.is_blocked()) {
    // A long time in the kernel ends with a sample.
    from += sample.is_blocked() || own < 4 * half ? own / 2 : half;
  }
  if (other > 0 && (!is_sampled_ || last_->is_blocked() == sample.is_blocked()))
    show_(other_state(sample, memory), from);
  show_(sample.frames, from + other);
  (sample.is_blocked() ? memory.blocked : memory.running) = sample.frames;
  is_sampled_ = true;
}

}  // namespace gpuprof::decode
