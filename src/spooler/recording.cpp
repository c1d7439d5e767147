#include "spooler/recording.hpp"

#include <utility>

#include "common/message.hpp"
#include "spool/job_folder.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::spooler {

namespace fs = std::filesystem;

Recording::Recording(const Settings& settings, pid_t pid, const fs::path& run_folder)
    : settings_(settings), pid_(pid) {
  std::optional<File> file;
  if (settings.mode == Mode::trace)
    file.emplace(run_folder.empty() ? nameless_file() : spool::create_spool(run_folder, pid));
  if (file && !run_folder.empty()) path_ = file->path();
  spool_ = std::make_shared<spool::Writer>(std::move(file), settings.max_size, &follower_);
  if (!run_folder.empty()) spool_->add(spool::RunFolder{run_folder});
}

File Recording::nameless_file() const {
  std::error_code shown_below;
  if (!settings_.spool_dir.empty()) fs::create_directories(settings_.spool_dir, shown_below);
  try {
    return File::temporary(settings_.spool_dir.empty() ? temporary_folder() : fs::path(settings_.spool_dir));
  } catch (const std::system_error&) {
    // Batch systems pass on a TMPDIR that only the submitting host has.
    return File::temporary("/tmp");
  }
}

void Recording::place(const fs::path& run_folder, std::optional<uint32_t> rank) {
  if (settings_.mode == Mode::trace) {
    File file =
        rank ? spool::create_rank_spool(spool::rank_spool_path(run_folder, {*rank, spool::host_name()}),
                                        settings_.spool_dir)
             : spool::create_spool(run_folder, pid_);
    path_ = rank ? spool::rank_spool_path(run_folder, {*rank, spool::host_name()}) : file.path();
    spool_->move_to(std::move(file));
  }
  spool_->add(spool::RunFolder{run_folder});
  spool_->flush();
}

void Recording::withdraw() {
  spool_->add(spool::RunFolder{""});
  // The follower then has taken its profile out of the folder.
  spool_->flush();
  spool_->have_profile_saved();
  if (path_.empty()) return;
  spool_->move_to(nameless_file());
  spool::remove_spool(std::exchange(path_, {}));
}

void Recording::flush() {
  spool_->flush();
  follower_.pass_on_messages();
  const std::string of_file = spool_->stop_reason();
  if (!of_file.empty() && !std::exchange(told_of_file_, true)) {
    const std::string message = spool::kEarlyEnd + of_file;
    tell_user("warning: " + message + (spool_->is_streaming() ? "; the profile goes on" : ""));
    spool_->add(spool::Loss{message, 0, true});
    spool_->flush();
  }
  const std::string of_follower = spool_->takes_events() ? "" : spool_->follower_problem();
  if (!of_follower.empty() && !std::exchange(told_of_follower_, true))
    tell_user("warning: the profile ends early: " + of_follower);
}

void Recording::close() {
  flush();
  spool_->finish_following();
  follower_.close_messages();
  spool_.reset();
}

}  // namespace gpuprof::spooler
