#include "decode/stacks.hpp"

#include <algorithm>

namespace gpuprof::decode {
namespace {

// A frame further than this below a fiber's others begins another fiber.
constexpr uint64_t kLargestFrame = 32 << 10;
// For the frames above a fiber's first that has hooks.
constexpr uint64_t kHeadroom = 4 << 10;

}  // namespace

void Stacks::declare(const Stretch& stack) {
  // A thread has one for signals.
  if (stack.kind == Kind::signal)
    std::erase_if(others_, [](const auto& entry) { return entry.second.stretch.kind == Kind::signal; });
  if (stack.top <= stack.bottom) return;
  for (auto next = others_.upper_bound(stack.bottom);
       next != others_.end() && next->second.stretch.bottom < stack.top;)
    next = others_.erase(next);
  others_[stack.top] = {stack, true};
}

Stacks::Stretch Stacks::find(uint64_t address) {
  const auto above = others_.upper_bound(address);
  if (above != others_.end()) {
    auto& [stretch, is_declared] = above->second;
    if (!is_declared && address + kLargestFrame >= stretch.bottom)
      stretch.bottom = std::min(stretch.bottom, address);
    if (address >= stretch.bottom) return stretch;
  }
  if (address < own_.bottom || address >= own_.top) {
    const uint64_t top =
        std::min(address + kHeadroom, above != others_.end() ? above->second.stretch.bottom : UINT64_MAX);
    return (others_[top] = {{Kind::fiber, address, top}, false}).stretch;
  }
  // A stack that was a function's array has gone with its frame. Without a bottom, those cannot be told.
  const auto below = own_.bottom != 0 ? others_.erase(others_.upper_bound(own_.bottom), above) : above;
  return {Kind::thread,
          below != others_.begin() ? std::max(own_.bottom, std::prev(below)->first) : own_.bottom,
          above != others_.end() ? std::min(own_.top, above->second.stretch.bottom) : own_.top};
}

}  // namespace gpuprof::decode
