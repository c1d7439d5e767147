#pragma once

#include <memory>

#include "common/settings.hpp"
#include "spooler/follower_process.hpp"

namespace gpuprof::spooler {

// One process's spool, or in the profile mode its follower. It has no name until it is placed in a folder.
class Recording {
 public:
  // `run_folder` may be empty.
  Recording(const Settings& settings, pid_t pid, const std::filesystem::path& run_folder);

  // Until close(). Whoever drains a ring shares it, and may do so a little longer.
  const std::shared_ptr<spool::Writer>& spool() const { return spool_; }
  const std::filesystem::path& path() const { return path_; }
  bool is_open() const { return spool_ != nullptr; }

  // With a rank, the spool is named for that.
  void place(const std::filesystem::path& run_folder, std::optional<uint32_t> rank = {});
  void withdraw();

  // Also tells the user if the spool or the profile has stopped.
  void flush();
  void close();

  bool has_ended = false;

 private:
  File nameless_file() const;

  const Settings& settings_;
  const pid_t pid_;
  std::filesystem::path path_;
  FollowerProcess follower_;
  std::shared_ptr<spool::Writer> spool_;
  bool told_of_file_ = false;
  bool told_of_follower_ = false;
};

}  // namespace gpuprof::spooler
