#include "trace/merge/region_stack.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gpuprof::trace {
namespace {

// A function that returns this soon after a region's begin or end only wrapped it. The first use of a name
// takes microseconds.
constexpr uint64_t kAtOnceNanoseconds = 50'000;

}  // namespace

void RegionStack::enter_function(Region region, uint64_t depth, bool continues_caller, uint64_t time) {
  settle();
  const Frame* const caller = innermost_unless_user();
  const bool is_tail_called = caller != nullptr && caller->depth == depth && caller->tail_call != 0;
  if (is_tail_called) {
    const size_t same = continues_caller ? frames_.size() : find_function(region.hash, depth);
    if (same < frames_.size()) unwind_to(same, time, false);
    settle();
  } else if (!frames_.empty() && frames_.back().depth >= depth) [[unlikely]] {
    leave_frames_from_depth(depth, time);
    settle();
  }
  if (continues_caller && !frames_.empty() && frames_.back().region.hash == region.hash) region.id = kHidden;
  write_enter(region.id, time);
  push(region, depth, Kind::function, true);
}

void RegionStack::leave_function(uint64_t depth, uint64_t time) {
  if (!unsettled_since_ && !frames_.empty() && frames_.back().depth == depth &&
      frames_.back().kind == Kind::function) [[likely]] {
    write_leave(frames_.back().region.id, time);
    return frames_.pop_back();
  }
  settle_unless_recent(time);
  leave_frames_from_depth(depth + 1, time);
  if (const Frame* own = innermost_unless_user(); own != nullptr && own->depth == depth) {
    unwind_to(own - frames_.data(), time, false);
  } else {
    ++repairs_;
  }
}

void RegionStack::make_tail_call(uint64_t jump, uint64_t depth, uint64_t time) {
  leave_frames_from_depth(depth + 1, time);
  if (Frame* own = innermost_unless_user(); own != nullptr && own->depth == depth) {
    own->tail_call = jump;
  } else {
    ++repairs_;
  }
}

void RegionStack::return_from_tail_calls(uint64_t depth, uint64_t time) {
  settle_unless_recent(time);
  leave_frames_from_depth(depth + 1, time);
  for (const Frame* own = innermost_unless_user(); own != nullptr && own->depth == depth;
       own = innermost_unless_user())
    unwind_to(own - frames_.data(), time, false);
}

RegionStack::Frame* RegionStack::innermost_unless_user() {
  const auto found = std::find_if(frames_.rbegin(), frames_.rend(),
                                  [](const Frame& frame) { return frame.kind != Kind::user; });
  return found != frames_.rend() ? &*found : nullptr;
}

uint64_t RegionStack::tail_call_inside(uint64_t function_hash) const {
  const auto is_that = [&](const Frame& frame) { return frame.region.hash == function_hash; };
  const auto inner = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind != Kind::user && (frame.region.id != kHidden || is_that(frame));
  });
  if (inner == frames_.rend() || inner->region.id == kHidden || inner->tail_call == 0) return 0;
  // A function without hooks has that line, and lies further in.
  return std::any_of(inner, frames_.rend(), is_that) ? inner->tail_call : 0;
}

void RegionStack::enter_named_function(Region region, uint64_t depth, uint8_t activation, uint64_t time) {
  settle();
  if (!frames_.empty() && frames_.back().depth >= depth) {
    leave_frames_from_depth(depth + 1, time);
    const auto outer = std::find_if(frames_.rbegin(), frames_.rend(),
                                    [](const Frame& frame) { return frame.kind != Kind::user; });
    if (outer != frames_.rend() && outer->depth == depth && outer->activation != activation)
      leave_frames_from_depth(depth, time);
    // The same call again, after an exception ended the last.
    if (const size_t same = find_function(region.hash, depth); same < frames_.size())
      unwind_to(same, time, true);
    settle();
  }
  write_enter(region.id, time);
  push(region, depth, Kind::function, true);
  frames_.back().activation = activation;
}

void RegionStack::leave_named_function(Region region, uint64_t depth, uint64_t time) {
  const size_t own = find_function(region.hash, depth);
  if (own == frames_.size()) {
    ++repairs_;
    return leave_frames_from_depth(depth + 1, time);
  }
  for (size_t inner = own + 1; inner < frames_.size(); ++inner) {
    if (frames_[inner].kind != Kind::user) unwind_to(inner, time, true);
  }
  leave_function(depth, time);
}

size_t RegionStack::find_function(uint64_t hash, uint64_t depth) const {
  for (size_t place = frames_.size(); place > 0 && frames_[place - 1].depth >= depth; --place) {
    const Frame& frame = frames_[place - 1];
    if (frame.kind == Kind::function && frame.depth == depth && frame.region.hash == hash) return place - 1;
  }
  return frames_.size();
}

// A launch may directly follow a caught exception, and has no frame of its own to show it.
void RegionStack::prepare_call(std::span<const uint64_t> functions, uint64_t time) {
  settle();
  // An MPI call that is open is making this one, though it is not among the functions.
  if (functions.empty() || (!frames_.empty() && frames_.back().kind == Kind::call)) return;
  const auto live = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind == Kind::function && std::ranges::find(functions, frame.region.hash) != functions.end();
  });
  if (live == frames_.rend() || live->depth == depth()) return;
  leave_frames_from_depth(live->depth + 1, time);
  settle();
}

// Any function that the call calls lies deeper than this.
void RegionStack::enter_call(Region region, uint64_t time) {
  write_enter(region.id, time);
  push(region, depth() + 1, Kind::call, true);
}

bool RegionStack::prepare_to_leave_call(uint64_t time) {
  settle();
  const auto call = std::find_if(frames_.rbegin(), frames_.rend(),
                                 [](const Frame& frame) { return frame.kind == Kind::call; });
  if (call == frames_.rend()) {
    ++repairs_;
    return false;
  }
  for (auto inner = call - frames_.rbegin(); inner > 0; --inner, ++repairs_) {
    write_leave(frames_.back().region.id, time);
    frames_.pop_back();
  }
  return true;
}

void RegionStack::leave_call(uint64_t time) { unwind_to(frames_.size() - 1, time, false); }

void RegionStack::enter_user_region(Region region, uint64_t time) {
  settle();
  push(region, depth(), Kind::user, false);
  unsettled_since_ = time;
}

void RegionStack::leave_user_region(Region region, uint64_t time) {
  settle();
  const auto own = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind == Kind::user && frame.region.id == region.id;
  });
  if (own == frames_.rend()) return;
  own->has_ended = true;
  unsettled_since_ = time;
  if (own == frames_.rbegin()) settle();
}

void RegionStack::visit(uint32_t region, uint64_t start, uint64_t end) {
  settle();
  write_enter(region, start);
  write_leave(region, end);
}

void RegionStack::leave_all(uint64_t time, bool is_repair) {
  settle();
  for (; !frames_.empty(); frames_.pop_back()) {
    write_leave(frames_.back().region.id, time);
    repairs_ += is_repair && frames_.back().region.id != kHidden ? 1 : 0;
  }
}

void RegionStack::set_count(uint32_t metric, size_t members, size_t index, uint64_t value) {
  count_metric_ = metric;
  counts_.resize(members);
  if (index < members) counts_[index] = std::max(counts_[index], value);
}

void RegionStack::push(Region region, uint64_t depth, Kind kind, bool is_entered) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  const uint64_t outer = path_hash();
  frames_.push_back({depth,
                     region.id == kHidden ? outer : std::rotl((outer ^ region.hash) * kOddMultiplier, 29),
                     region, kind, is_entered});
}

void RegionStack::leave_frames_from_depth(uint64_t depth, uint64_t time) {
  size_t size = frames_.size();
  while (size > 0 && frames_[size - 1].depth >= depth) --size;
  if (size < frames_.size()) unwind_to(size, time, true);
}

// The user's regions among those frames go on outside them.
void RegionStack::unwind_to(size_t size, uint64_t time, bool is_repair) {
  std::vector<Region> going_on;
  for (; frames_.size() > size || (!frames_.empty() && frames_.back().has_ended); frames_.pop_back()) {
    const Frame& frame = frames_.back();
    if (frame.is_entered) write_leave(frame.region.id, time);
    if (frame.kind != Kind::user) {
      repairs_ += is_repair && frame.region.id != kHidden ? 1 : 0;
    } else if (!frame.has_ended) {
      going_on.push_back(frame.region);
      splits_ += frame.is_entered ? 1 : 0;
    }
  }
  std::for_each(going_on.rbegin(), going_on.rend(),
                [&](Region region) { push(region, depth(), Kind::user, false); });
  if (!going_on.empty() || unsettled_since_) unsettled_since_ = time;
}

void RegionStack::settle_unless_recent(uint64_t time) {
  if (unsettled_since_ && time > *unsettled_since_ + kAtOnceNanoseconds) settle_now();
}

void RegionStack::settle_now() {
  if (!unsettled_since_) return;
  const uint64_t time = *std::exchange(unsettled_since_, std::nullopt);
  const size_t first_ended = std::ranges::find(frames_, true, &Frame::has_ended) - frames_.begin();
  std::vector<Frame> inner;
  for (; frames_.size() > first_ended; frames_.pop_back()) {
    const Frame& frame = frames_.back();
    if (frame.is_entered) write_leave(frame.region.id, time);
    if (!frame.has_ended) inner.push_back(frame);
    splits_ += !frame.has_ended && frame.is_entered && frame.region.id != kHidden ? 1 : 0;
  }
  std::for_each(inner.rbegin(), inner.rend(), [&](const Frame& frame) {
    push(frame.region, frame.depth, frame.kind, false);
    frames_.back().activation = frame.activation;
    frames_.back().tail_call = frame.tail_call;
  });
  for (Frame& frame : frames_) {
    if (!std::exchange(frame.is_entered, true)) write_enter(frame.region.id, time);
  }
}

void RegionStack::write_enter(uint32_t region, uint64_t time) {
  if (region == kHidden) return;
  if (!counts_.empty()) output_.counts(time, count_metric_, counts_);
  output_.enter(time, region);
}

void RegionStack::write_leave(uint32_t region, uint64_t time) {
  if (region == kHidden) return;
  if (!counts_.empty()) output_.counts(time, count_metric_, counts_);
  output_.leave(time, region);
}

}  // namespace gpuprof::trace
