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
  if (jump_ && jump_->call.to == TailCall::To::kernel_stub && depth > jump_->depth && region.id == kHidden &&
      follow_jump())
    innermost_unless_user()->awaits_launch = true;
  const bool is_tail_called =
      jump_ && jump_->depth == depth && jump_->call.hash == region.hash && follow_jump();
  settle();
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
  if (jump_) end_at_jump();
  if (!unsettled_since_ && !frames_.empty() && frames_.back().depth == depth &&
      frames_.back().kind == Kind::function) [[likely]] {
    write_leave(frames_.back().region.id, time);
    frames_.pop_back();
    return leave_tail_callers(time);
  }
  settle_unless_recent(time);
  leave_frames_from_depth(depth + 1, time);
  const auto own = std::find_if(frames_.rbegin(), frames_.rend(),
                                [](const Frame& frame) { return frame.kind != Kind::user; });
  if (own != frames_.rend() && own->depth == depth) {
    unwind_to(frames_.rend() - own - 1, time, false);
    leave_tail_callers(time);
  } else {
    ++repairs_;
  }
}

void RegionStack::make_tail_call(const TailCall& call, uint64_t depth, uint64_t time) {
  if (jump_) end_at_jump();
  leave_frames_from_depth(depth + 1, time);
  jump_ = {call, depth, time};
  counts_at_jump_ = counts_;
}

RegionStack::Frame* RegionStack::innermost_unless_user() {
  const auto found = std::find_if(frames_.rbegin(), frames_.rend(),
                                  [](const Frame& frame) { return frame.kind != Kind::user; });
  return found != frames_.rend() ? &*found : nullptr;
}

bool RegionStack::follow_jump() {
  Frame* const own = innermost_unless_user();
  if (!jump_ || own == nullptr || own->depth != jump_->depth) return false;
  own->tail_call = jump_->call.site;
  jump_.reset();
  return true;
}

void RegionStack::end_at_jump() {
  const std::optional<Jump> jump = std::exchange(jump_, std::nullopt);
  if (!jump) return;
  counts_.swap(counts_at_jump_);
  leave_function(jump->depth, jump->time);
  counts_.swap(counts_at_jump_);
}

void RegionStack::leave_tail_callers(uint64_t time) {
  for (const Frame* caller = innermost_unless_user();
       caller != nullptr && caller->tail_call != 0 && !caller->awaits_launch;
       caller = innermost_unless_user())
    unwind_to(caller - frames_.data(), time, false);
}

uint64_t RegionStack::tail_call_inside(uint64_t function_hash) const {
  const auto inner = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind != Kind::user && (frame.region.id != kHidden || frame.region.hash == function_hash);
  });
  return inner != frames_.rend() && inner->region.id != kHidden ? inner->tail_call : 0;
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
void RegionStack::prepare_call(uint64_t call_key, std::span<const uint64_t> functions, uint64_t time) {
  const bool is_tail_called =
      jump_ && (jump_->call.call_key == call_key || jump_->call.to == TailCall::To::kernel_stub) &&
      follow_jump();
  settle();
  if (is_tail_called || (!frames_.empty() && frames_.back().awaits_launch)) return;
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
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    frame->awaits_launch = false;
    if (frame->region.id != kHidden) break;
  }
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

void RegionStack::leave_call(uint64_t time) {
  unwind_to(frames_.size() - 1, time, false);
  leave_tail_callers(time);
}

void RegionStack::enter_user_region(Region region, uint64_t time) {
  settle();
  push(region, depth(), Kind::user, false);
  unsettled_since_ = time;
}

void RegionStack::leave_user_region(Region region, uint64_t time) {
  // A function may end its own region by a tail call. NVTX's go through a pointer.
  const bool ends_by_jump =
      jump_ && !frames_.empty() && frames_.back().kind == Kind::user &&
      frames_.back().region.id == region.id &&
      (jump_->call.to == TailCall::To::annotation ||
       (jump_->call.to == TailCall::To::unknown && time <= jump_->time + kAtOnceNanoseconds)) &&
      follow_jump();
  settle();
  const auto own = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind == Kind::user && frame.region.id == region.id;
  });
  if (own == frames_.rend()) return;
  own->has_ended = true;
  unsettled_since_ = time;
  if (own == frames_.rbegin()) settle();
  if (ends_by_jump) leave_tail_callers(time);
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
  if (!jump_ && unsettled_since_ && time > *unsettled_since_ + kAtOnceNanoseconds) settle_now();
}

void RegionStack::settle_now() {
  end_at_jump();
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
  std::for_each(inner.rbegin(), inner.rend(),
                [&](const Frame& frame) { push(frame.region, frame.depth, frame.kind, false); });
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
