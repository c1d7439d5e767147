#include "decode/stacks.hpp"

#include <algorithm>
#include <utility>

namespace gpuprof::decode {
namespace {

// For the frames above a fiber's first that has hooks.
constexpr uint64_t kHeadroom = 4 << 10;

}  // namespace

std::vector<uint64_t> Stacks::declare(const Stretch& stack) {
  if (stack.kind == Kind::signal) signal_ = stack;
  std::vector<uint64_t> guessed;
  if (stack.kind == Kind::signal || stack.top <= stack.bottom) return guessed;
  for (auto next = fibers_.upper_bound(stack.bottom);
       next != fibers_.end() && next->second.stretch.bottom < stack.top; next = fibers_.erase(next)) {
    if (!next->second.is_declared) guessed.push_back(next->first);
  }
  fibers_[stack.top] = {stack, true};
  return guessed;
}

Stacks::Stretch Stacks::find(uint64_t address) {
  if (address >= signal_.bottom && address < signal_.top) return signal_;
  const auto above = fibers_.upper_bound(address);
  if (above != fibers_.end()) {
    auto& [stretch, is_declared] = above->second;
    if (!is_declared && address + spool::kLargestFiberFrame >= stretch.bottom)
      stretch.bottom = std::min(stretch.bottom, address);
    if (address >= stretch.bottom) return stretch;
  }
  if (address < own_.bottom || address >= own_.top) {
    const uint64_t top =
        std::min(address + kHeadroom, above != fibers_.end() ? above->second.stretch.bottom : UINT64_MAX);
    return (fibers_[top] = {{Kind::fiber, address, top}, false}).stretch;
  }
  return own_stretch_at(address, above);
}

uint64_t Stacks::split(uint64_t top, uint64_t last, uint64_t first) {
  const auto upper = fibers_.find(top);
  if (upper == fibers_.end() || upper->second.is_declared) return 0;
  const uint64_t bottom = std::exchange(upper->second.stretch.bottom, last);
  const uint64_t lower_top = std::min(first + kHeadroom, last);
  fibers_[lower_top] = {{Kind::fiber, std::min(bottom, first), lower_top}, false};
  return lower_top;
}

// A stack that was a function's array has gone with its frame. Without a bottom, those cannot be told.
Stacks::Stretch Stacks::own_stretch_at(uint64_t address, Fibers::iterator above) {
  const bool has_bottom = own_.bottom != 0;
  auto first_inside = fibers_.upper_bound(own_.bottom);
  // A stack that is mapped just below reaches in only with its headroom.
  if (first_inside != above && first_inside->second.stretch.bottom < own_.bottom) ++first_inside;
  const auto below = has_bottom ? fibers_.erase(first_inside, above) : above;
  if (has_bottom && signal_.top > own_.bottom && signal_.top <= address) signal_ = {};
  Stretch stretch = own_;
  if (below != fibers_.begin()) stretch.bottom = std::max(stretch.bottom, std::prev(below)->first);
  if (above != fibers_.end()) stretch.top = std::min(stretch.top, above->second.stretch.bottom);
  if (signal_.top <= address) stretch.bottom = std::max(stretch.bottom, signal_.top);
  if (signal_.top > address) stretch.top = std::min(stretch.top, signal_.bottom);
  return stretch;
}

}  // namespace gpuprof::decode
