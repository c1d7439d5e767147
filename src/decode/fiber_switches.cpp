// The part of RegionStack that follows a thread from one stack to another.

#include <algorithm>
#include <utility>

#include "decode/region_stack.hpp"

namespace gpuprof::decode {

// A fiber that went on in a pause was known only by its frames, which it keeps.
void RegionStack::declare_stack(const Stacks::Stretch& stack, uint64_t time) {
  for (const uint64_t guessed : stacks_.declare(stack)) {
    take_from_its_thread(guessed, time);
    if (auto frames = fibers_.suspended.extract(guessed))
      fibers_.suspended[find_stack_of(frames.mapped())] = std::move(frames.mapped());
  }
  stretch_ = {};
}

// A stack is forgotten while it has no open calls, and grows from the outermost frame down.
uint64_t RegionStack::find_stack_of(std::span<const Frame> frames) {
  const uint64_t top = stacks_.find(address_at(frames.back().depth)).top;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) stacks_.find(address_at(frame->depth));
  return top;
}

// That need not have had a record since it switched.
void RegionStack::take_from_its_thread(uint64_t fiber, uint64_t time) {
  if (const auto last = fibers_.running.find(fiber); last != fibers_.running.end()) {
    RegionStack& other = *last->second;
    other.stretch_ = {};
    other.suspend_fiber(time);
  }
}

void RegionStack::switch_stack(uint64_t address, uint64_t time) {
  stretch_ = stacks_.find(address);
  if (stretch_.kind == Stacks::Kind::signal) return;
  const uint64_t fiber = stretch_.kind == Stacks::Kind::fiber ? stretch_.top : greenlet_.number;
  if (fiber != 0) stretch_.kind = Stacks::Kind::fiber;
  switch_fiber(fiber, time);
}

// It is a fiber that has the thread's own stack, and its number is too small to be the top of another.
void RegionStack::switch_greenlet(uint64_t number, uint64_t top, uint64_t time) {
  greenlet_ = {number, top};
  stretch_ = {};
  switch_fiber(number, time);
}

void RegionStack::switch_fiber(uint64_t fiber, uint64_t time) {
  if (fiber == fiber_) return;
  // Memory that is no longer a stack may become another.
  if (const uint64_t earlier = fiber_; !suspend_fiber(time)) fibers_.stacks.erase(earlier);
  if (fiber == 0) return;
  take_from_its_thread(fiber, time);
  fibers_.running[fiber_ = fiber] = this;
  if (const auto waiting = fibers_.suspended.extract(fiber_)) push_again(waiting.mapped(), time);
  flush();
}

bool RegionStack::suspend_fiber(uint64_t time) {
  flush();
  std::vector<Frame> interrupted;
  leave_frames_from_depth(depth_on(Stacks::Kind::signal, UINT64_MAX), time);
  while (depth() >= depth_on(Stacks::Kind::fiber, UINT64_MAX)) interrupted.push_back(interrupt(time));
  const uint64_t fiber = std::exchange(fiber_, 0);
  fibers_.running.erase(fiber);
  flush();
  if (interrupted.empty()) return false;
  fibers_.suspended[fiber] = std::move(interrupted);
  return true;
}

// Small stacks lie as close together as a large frame is long, but a fiber's frames end below its
// neighbour's. Code without unwind tables seems to end them too, so the root must be one that fibers are
// known to have.
void RegionStack::begin_fiber_if_first(uint64_t depth, uint64_t time) {
  const auto [root, top] = std::exchange(noted_root_, {});
  if (!is_on_fiber(depth)) return;
  const uint64_t frame = address_at(depth);
  const bool has_caller = is_on_fiber(this->depth());
  // The last frame that is another's, if one is taken to be on this stack.
  const uint64_t above = has_caller ? address_at(this->depth()) : fiber_ - Stacks::kLeastGap;
  if (top >= frame && !has_caller) fibers_.roots.insert(root);
  // The runtime notes no root close to the thread's last entry, as that is on the same stack.
  const bool is_new = top >= frame ? top < above && fibers_.roots.contains(root)
                                   : frame - last_entry_.frame + Stacks::kLeastGap < 2 * Stacks::kLeastGap &&
                                         last_entry_.fiber <= above;
  if (is_new && stacks_.split(fiber_, above, frame) != 0) switch_stack(frame, time);
  last_entry_ = {frame, fiber_};
}

// If a fiber goes on far above frames that have not ended, those were another fiber's.
void RegionStack::set_neighbour_aside(uint64_t depth, uint64_t time) {
  const size_t place = first_from_depth(depth + Stacks::kLeastGap);
  if (place == frames_.size() || !is_on_fiber(frames_[place - 1].depth) ||
      !is_on_fiber(frames_[place].depth) ||
      frames_[place].depth < frames_[place - 1].depth + Stacks::kLeastGap)
    return;
  const uint64_t top = stacks_.split(fiber_, address_at(std::max(frames_[place - 1].depth, depth)),
                                     address_at(frames_[place].depth));
  if (top == 0) return;
  flush();
  while (frames_.size() > place) fibers_.suspended[top].push_back(interrupt(time));
  stretch_ = {};
}

// A context may be a copy of the one that was left, so frames give way only to a coroutine that is known to
// be another: one that begins above them, or was displaced itself.
void RegionStack::bring_in_context(uint64_t from, uint64_t to, uint64_t stack_pointer) {
  const auto begins_anew = [stack_pointer](const std::vector<Frame>& frames) {
    return stack_pointer >= address_at(frames.back().depth);
  };
  if (fiber_ != 0) fibers_.contexts[fiber_] = from;
  auto own = fibers_.displaced.extract(to);
  if (own && begins_anew(own.mapped())) own = {};
  if (own) find_stack_of(own.mapped());
  const Stacks::Stretch stack = stacks_.find(stack_pointer);
  if (stack.kind != Stacks::Kind::fiber || stack.top == fiber_) return;
  const uint64_t last = std::exchange(fibers_.contexts[stack.top], to);
  if (const auto waiting = fibers_.suspended.find(stack.top);
      waiting != fibers_.suspended.end() &&
      (own || (last != 0 && last != to && begins_anew(waiting->second))))
    fibers_.displaced[last] = std::move(fibers_.suspended.extract(waiting).mapped());
  if (own) fibers_.suspended[stack.top] = std::move(own.mapped());
}

}  // namespace gpuprof::decode
