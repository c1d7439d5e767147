#pragma once

#include <algorithm>
#include <span>

#include "channel/stacks/walk.hpp"
#include "runtime/sources/stacks/known_path.hpp"

namespace gpuprof::runtime {

// The callers that calls have in common which come from too many paths to tell apart. It must lie in zeroed
// memory.
class SharedPath {
 public:
  const channel::Stack& stack() const { return stack_; }
  uint64_t hash() const { return path_.hash; }

  // Whether they are the callers of this frame too. Only the thread's own stack is sure to be still there.
  bool is_above(channel::Address frame, channel::AddressRange own_stack, uint64_t now) const {
    return now < ends_at_ && own_stack.holds(frame) && own_stack.holds(path_.start) && frame < lowest_word_ &&
           path_.is_current(path_.start);
  }

  // Keeps what it has in common with another walk. After `lifetime` it begins anew, so that the callers of
  // one phase do not shorten the next one's.
  void narrow(const KnownPath& path, const channel::Stack& stack, uint64_t now, uint64_t lifetime) {
    std::span frames =
        std::span(stack.frames).first(stack.size).last(std::min(stack.size, stack.frames.size() - 1));
    if (now < ends_at_) {
      const auto callers = std::span(stack_.frames).first(stack_.size).subspan(1);
      frames =
          frames.last(std::mismatch(frames.rbegin(), frames.rend(), callers.rbegin(), callers.rend()).first -
                      frames.rbegin());
      stack_.is_whole &= stack.is_whole;
    } else {
      ends_at_ = now + lifetime;
      stack_.is_whole = stack.is_whole;
    }
    stack_.frames[0] = spool::StackFrame::kSeveralPaths;
    std::ranges::copy(frames, stack_.frames.begin() + 1);
    stack_.size = frames.size() + 1;
    keep_outer_words(path, stack.size - frames.size());
    path_.hash = hash_of_path(stack_);
  }

  void end() { ends_at_ = 0; }

 private:
  void keep_outer_words(const KnownPath& path, size_t inner_frames) {
    path_.start = path.start;
    path_.size = 0;
    lowest_word_ = UINT64_MAX;
    for (size_t i = 0; i < path.size; ++i) {
      if (path.inner_frames[i] < inner_frames) continue;
      path_.words[path_.size++] = path.words[i];
      if (path.inner_frames[i] != KnownPath::kOfPython)
        lowest_word_ = std::min(lowest_word_, path.words[i].address);
    }
  }

  uint64_t ends_at_;
  channel::Address lowest_word_;
  KnownPath path_;
  channel::Stack stack_;
};

}  // namespace gpuprof::runtime
