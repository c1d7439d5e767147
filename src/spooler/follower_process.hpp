#pragma once

#include "spool/writer.hpp"

namespace gpuprof::spooler {

// `gpuprof follow`, as the spooler's child.
class FollowerProcess final : public spool::Follower {
 public:
  File start(const File* spool) override;
  // It has no hold on the program's standard error, which may have to end before it does.
  void pass_on_messages();
  // Once it has ended.
  void close_messages();

 private:
  std::optional<File> messages_;
  uint64_t passed_on_ = 0;
};

}  // namespace gpuprof::spooler
