#include "decode/region_stack.hpp"

#include <algorithm>
#include <utility>

namespace gpuprof::decode {
namespace {

// A function that returns this soon after a region's begin or end only wrapped it. The first use of a name
// takes microseconds.
constexpr uint64_t kAtOnceNanoseconds = 50'000;

}  // namespace

void RegionStack::enter_function_slowly(Region region, uint64_t depth, bool continues_caller, uint64_t time) {
  flush();
  if (fiber_ != 0) begin_fiber_if_first(depth, time);
  if (owner().depth != depth || owner().tail_call == 0) {
    leave_frames_from_depth(depth, time);
  } else if (!continues_caller) {
    unwind_to(find_function(region.hash, depth), time, false);
  }
  flush();
  if (continues_caller && frames_.back().region.hash == region.hash) region.id = kHidden;
  enter(push(region, depth, Kind::function), time);
}

// A function that was entered before a fork, or while it was throttled, has no frame here.
void RegionStack::leave_function_slowly(uint64_t depth, uint64_t time) {
  flush_unless_recent(time);
  leave_frames_from_depth(depth + 1, time);
  if (owner().depth == depth) unwind_to(frames_.back().owner, time, false);
}

void RegionStack::make_tail_call(uint64_t jump, uint64_t frame, uint64_t time) {
  const uint64_t depth = depth_of(frame, time);
  leave_frames_from_depth(depth + 1, time);
  if (owner().depth == depth) owner().tail_call = jump;
}

void RegionStack::return_from_tail_calls(uint64_t frame, uint64_t time) {
  const uint64_t depth = depth_of(frame, time);
  flush_unless_recent(time);
  leave_frames_from_depth(depth + 1, time);
  unwind_to(first_from_depth(depth), time, false);
}

uint64_t RegionStack::tail_call_inside(uint64_t function_hash) const {
  const auto is_that = [&](const Frame& frame) { return frame.region.hash == function_hash; };
  const auto inner = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind != Kind::user && (frame.region.id != kHidden || is_that(frame));
  });
  if (inner == frames_.rend() || inner->region.id == kHidden || inner->tail_call == 0) return 0;
  // Otherwise a function without hooks has that line, and lies further in.
  return std::any_of(inner, frames_.rend(), is_that) ? inner->tail_call : 0;
}

void RegionStack::enter_named_function(Region region, uint64_t frame, uint8_t activation, uint64_t time) {
  const uint64_t depth = depth_of(frame, time);
  flush();
  if (fiber_ != 0) begin_fiber_if_first(depth, time);
  if (this->depth() >= depth) {
    leave_frames_from_depth(depth + 1, time);
    if (owner().activation != activation && owner().tail_call == 0) leave_frames_from_depth(depth, time);
    // The same call again, after an exception ended the last.
    unwind_to(find_function(region.hash, depth), time, true);
    flush();
  }
  enter(push(region, depth, Kind::function), time);
  frames_.back().activation = activation;
}

void RegionStack::leave_named_function(Region region, uint64_t frame, uint64_t time) {
  const uint64_t depth = depth_of(frame, time);
  const size_t own = find_function(region.hash, depth);
  if (own == frames_.size()) return leave_frames_from_depth(depth + 1, time);
  for (size_t inner = own + 1; inner < frames_.size(); ++inner) {
    if (frames_[inner].kind != Kind::user) unwind_to(inner, time, true);
  }
  leave_function(frame, time);
}

size_t RegionStack::find_function(uint64_t hash, uint64_t depth) const {
  for (size_t place = frames_.back().owner; frames_[place].depth >= depth; place = frames_[place - 1].owner) {
    const Frame& frame = frames_[place];
    if (frame.kind == Kind::function && frame.depth == depth && frame.region.hash == hash) return place;
  }
  return frames_.size();
}

size_t RegionStack::first_from_depth(uint64_t depth) const {
  size_t size = frames_.size();
  while (size > 1 && frames_[size - 1].depth >= depth) --size;
  return size;
}

// A call that is open lies just inside its function, and may well be the one that catches.
void RegionStack::resume(uint64_t stack_pointer, uint64_t time) {
  if (const auto [from, to] = std::exchange(noted_switch_, {}); to != 0)
    bring_in_context(from, to, stack_pointer);
  const uint64_t depth = depth_of(stack_pointer, time);
  flush_unless_recent(time);
  unwind_to(first_from_depth(depth + 1), time, false);
}

// The frames that hooks in C made before the pause are not found on a stack, and neither is one that made a
// tail call.
void RegionStack::catch_up(std::span<const OpenFunction> functions, uint64_t time) {
  flush();
  const auto has_ended = [&](const Frame& each) {
    return each.kind == Kind::function && each.activation == 0 && each.tail_call == 0 &&
           each.depth >= depth_on(stretch_.kind, functions.front().frame) &&
           std::ranges::none_of(functions, [&](const OpenFunction& open) {
             return depth_on(stretch_.kind, open.frame) == each.depth;
           });
  };
  const auto leave_ended = [&] {
    while (has_ended(owner())) unwind_to(frames_.back().owner, time, false);
  };
  while (!functions.empty() && greenlet_.top != 0 && functions.front().frame > greenlet_.top)
    functions = functions.subspan(1);
  for (const auto& [region, frame, activation] : functions) {
    const uint64_t depth = depth_of(frame, time);
    if (fiber_ != 0) begin_fiber_if_first(depth, time);
    const size_t first = first_from_depth(depth);
    const auto is_same = [&, hash = region.hash](const Frame& each) {
      return each.depth == depth && each.region.hash == hash;
    };
    if (std::any_of(frames_.begin() + static_cast<ptrdiff_t>(first), frames_.end(), is_same)) continue;
    unwind_to(first, time, false);
    leave_ended();
    flush();
    enter(push(region, depth, Kind::function), time);
    frames_.back().activation = activation;
  }
  if (!functions.empty()) leave_ended();
}

// A launch may directly follow an exception that was caught unseen, and has no frame of its own to show it.
void RegionStack::prepare_call(std::span<const uint64_t> functions, uint64_t time) {
  flush();
  // An MPI call or a construct that is open is making this one, though it is not among the functions.
  if (functions.empty() || (frames_.size() > 1 && owner().kind == Kind::call)) return;
  const auto live = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind == Kind::function && std::ranges::find(functions, frame.region.hash) != functions.end();
  });
  if (live == frames_.rend()) return;
  leave_frames_from_depth(live->depth + 1, time);
  flush();
}

// Any function that the call calls lies deeper than this.
void RegionStack::enter_call(Region region, uint64_t time, events::Attributes attributes) {
  enter(push(region, depth() + 1, Kind::call), time, attributes);
}

void RegionStack::leave_call(uint64_t time, events::Attributes attributes) {
  flush();
  size_t call = frames_.back().owner;
  while (frames_[call].kind != Kind::call) call = frames_[call - 1].owner;
  if (call == 0) return;
  for (; frames_.size() > call + 1; ++repairs_) pop(time);
  if (attributes.empty()) return pop(time);
  if (!counts_.empty()) write_counts(time);
  output_.add({time, events::Leave{frames_.back().region.id}, attributes});
  frames_.pop_back();
}

void RegionStack::leave_construct(Region region, uint64_t time) {
  flush();
  size_t call = frames_.back().owner;
  while (call != 0 && (frames_[call].kind != Kind::call || frames_[call].region.id != region.id))
    call = frames_[call - 1].owner;
  if (call == 0) return;
  if (call + 1 == frames_.size()) return pop(time);
  unwind_to(call, time, false);
  flush();
}

void RegionStack::enter_user_region(Region region, uint64_t time) {
  flush();
  push(region, depth(), Kind::user);
  put_off(frames_.size() - 1, time);
}

void RegionStack::leave_user_region(Region region, uint64_t time, events::Attributes attributes) {
  flush();
  const auto own = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
    return frame.kind == Kind::user && frame.region.id == region.id;
  });
  if (own != frames_.rend()) {
    own->has_ended = true;
    ended_with_.assign(attributes.begin(), attributes.end());
    put_off(frames_.rend() - own - 1, time);
    if (own == frames_.rbegin()) flush();
  } else if (const auto open = open_ranges_.find(region.id);
             open != open_ranges_.end() && !open->second.empty()) {
    ranges_({time, open->second.back(), region.id, false});
    open->second.pop_back();
  }
}

void RegionStack::visit(uint32_t region, uint64_t start, uint64_t end) {
  flush();
  enter(push({region}, depth(), Kind::user), start);
  pop(end);
}

void RegionStack::leave_all(uint64_t time, bool thread_ends) {
  if (thread_ends && fiber_ != 0) suspend_fiber(time), stretch_ = {};
  flush();
  fibers_.running.erase(std::exchange(fiber_, 0));
  for (; frames_.size() > 1; pop(time))
    repairs_ += thread_ends && frames_.back().region.id != kHidden ? 1 : 0;
  for (const auto& [region, numbers] : std::exchange(open_ranges_, {})) {
    for (const uint64_t number : numbers) ranges_({time, number, region, false});
  }
}

void RegionStack::set_count(uint32_t metric, size_t members, size_t index, uint64_t value) {
  count_metric_ = metric;
  counts_.resize(members);
  if (index < members) counts_[index] = std::max(std::get<uint64_t>(counts_[index]), value);
}

void RegionStack::end_piece(Frame& frame, uint64_t time, bool is_last) {
  if (!std::exchange(frame.is_entered, false) || frame.region.id == kHidden) return;
  if (!counts_.empty()) write_counts(time);
  if (frame.has_ended && !frame.is_split && !ended_with_.empty())
    return output_.add({time, events::Leave{frame.region.id}, ended_with_}), ended_with_.clear();
  if (is_last && !frame.is_split) return output_.leave(time, frame.region.id);
  frame.earlier_pieces += time - std::min(time, frame.entered_at);
  const std::array attributes = {events::kCalls(std::exchange(frame.is_split, true) ? 0 : 1),
                                 events::kWholeTime(is_last ? frame.earlier_pieces : 0)};
  output_.add({time, events::Leave{frame.region.id}, attributes});
}

RegionStack::Frame RegionStack::interrupt(uint64_t time) {
  end_piece(frames_.back(), time, false);
  const Frame frame = frames_.back();
  frames_.pop_back();
  return frame;
}

void RegionStack::push_again(std::span<const Frame> frames, uint64_t time) {
  if (!frames.empty()) put_off(frames_.size(), time);
  for (auto old = frames.rbegin(); old != frames.rend(); ++old) {
    Frame& frame = push(old->region, old->kind == Kind::user ? depth() : old->depth, old->kind);
    frame.tail_call = old->tail_call;
    frame.earlier_pieces = old->earlier_pieces;
    frame.is_split = old->is_split;
    frame.activation = old->activation;
  }
}

// Regions that end in the order in which they began would otherwise each be split by every earlier one.
void RegionStack::go_on_after_crossing(std::vector<Frame>& frames, uint64_t time) {
  if (std::ranges::count(frames, Kind::user, &Frame::kind) > std::ptrdiff_t{kMaxSplitRegions}) {
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      if (frame->kind != Kind::user) continue;
      open_ranges_[frame->region.id].push_back(++range_count_);
      ranges_({time, range_count_, frame->region.id, true,
               frame->is_split ? std::optional(frame->earlier_pieces) : std::nullopt});
    }
    std::erase_if(frames, [](const Frame& frame) { return frame.kind == Kind::user; });
  }
  push_again(frames, time);
}

// The user's regions among those frames go on outside them.
void RegionStack::unwind_to(size_t size, uint64_t time, bool is_repair) {
  if (size >= frames_.size()) return;
  std::vector<Frame> going_on;
  while (frames_.size() > size || frames_.back().has_ended) {
    const Frame& frame = frames_.back();
    if (frame.kind == Kind::user && !frame.has_ended) {
      splits_ += frame.is_entered ? 1 : 0;
      going_on.push_back(interrupt(time));
    } else {
      // A function may end with a jump to the end of a critical section, which is then still open.
      const bool is_function = frame.kind != Kind::user && frame.kind != Kind::call;
      repairs_ += is_repair && is_function && frame.region.id != kHidden ? 1 : 0;
      pop(time);
    }
  }
  if (pending_since_) pending_since_ = time;
  go_on_after_crossing(going_on, time);
}

void RegionStack::put_off(size_t place, uint64_t time) {
  first_pending_ = std::min(first_pending_, place);
  pending_since_ = time;
}

void RegionStack::flush_unless_recent(uint64_t time) {
  if (pending_since_ && time > *pending_since_ + kAtOnceNanoseconds) flush_now();
}

void RegionStack::flush_now() {
  const uint64_t time = pending_since_.value_or(0);
  size_t first_ended = first_pending_;
  while (first_ended < frames_.size() && !frames_[first_ended].has_ended) ++first_ended;
  std::vector<Frame> inner;
  while (frames_.size() > first_ended) {
    if (const Frame& frame = frames_.back(); frame.has_ended) {
      pop(time);
    } else {
      splits_ += frame.is_entered && frame.region.id != kHidden ? 1 : 0;
      inner.push_back(interrupt(time));
    }
  }
  go_on_after_crossing(inner, time);
  for (size_t place = std::exchange(first_pending_, SIZE_MAX); place < frames_.size(); ++place) {
    if (!frames_[place].is_entered) enter(frames_[place], time);
  }
  pending_since_.reset();
}

}  // namespace gpuprof::decode
