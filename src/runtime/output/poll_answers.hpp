#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpuprof::runtime {

// What a thread's polls have found since its last other call. A loop that waits for several things keeps
// asking for those that have ended, and such a poll is as fruitless as one that fails.
class PollAnswers {
 public:
  // `question` is what the poll asks about. Returns whether the answer is new.
  bool add(uintptr_t question) {
    if (std::count(questions_.begin(), questions_.begin() + size_, question) != 0) return false;
    if (size_ < questions_.size()) questions_[size_++] = question;
    return true;
  }
  void remove(uintptr_t question) {
    size_ = std::remove(questions_.begin(), questions_.begin() + size_, question) - questions_.begin();
  }
  void clear() { size_ = 0; }

 private:
  // It lies in zeroed memory.
  size_t size_;
  std::array<uintptr_t, 64> questions_;
};

}  // namespace gpuprof::runtime
