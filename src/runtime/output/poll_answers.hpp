#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace gpuprof::runtime {

// What a thread's polls have found since its last other call. A loop that waits for several things keeps
// asking for those that have ended, and such a poll is as fruitless as one that fails.
class PollAnswers {
 public:
  // `question` is what the poll asks about. Returns whether the answer is new.
  bool add(uintptr_t question) {
    if (std::ranges::count(known(), question) != 0) return false;
    if (size_ < questions_.size()) questions_[size_++] = question;
    return true;
  }
  void remove(uintptr_t question) { size_ -= std::ranges::remove(known(), question).size(); }
  void clear() { size_ = 0; }

 private:
  std::span<uintptr_t> known() { return std::span(questions_).first(size_); }

  // It lies in zeroed memory.
  size_t size_;
  std::array<uintptr_t, 64> questions_;
};

}  // namespace gpuprof::runtime
