#include "run/live_profile.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "common/message.hpp"
#include "config.h"
#include "decode/live_spool.hpp"
#include "profile/file.hpp"
#include "profile/process_sink.hpp"
#include "run/block_stream.hpp"
#include "spool/packet_codec.hpp"
#include "spool/record_codec.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using std::chrono::steady_clock;

// The saves of a large job must not load its file system, so they get rarer as the run gets longer.
constexpr auto kShortestInterval = std::chrono::seconds(1);
constexpr auto kLongestInterval = std::chrono::seconds(60);
constexpr int kIntervalsInRun = 20;

// A running process's profile.
struct Follower {
  profile::ProcessSink sink;
  decode::LiveSpool spool{sink};

  // It goes on no further.
  std::pair<profile::Profile, decode::Remarks> finish() {
    decode::Remarks remarks = spool.finish();
    profile::Profile profile = sink.take();
    profile.creator = PACKAGE_STRING;
    profile::Process& process = profile.processes.at(0);
    if (const auto& rank = spool.info().rank) process.ranks_in_job = rank->size;
    for (decode::Remark& gap : remarks.gaps)
      profile.gaps.push_back(gap.text.insert(0, process.rank ? process.name + ": " : ""));
    for (const decode::Remark& note : remarks.notes) profile.notes.push_back(note.text);
    return {std::move(profile), std::move(remarks)};
  }
};

class Saver {
 public:
  void save_if_due(Follower& follower) {
    if (steady_clock::now() >= due_ && is_idle(WNOHANG)) start_saving(follower);
  }

  void save_and_wait(Follower& follower) {
    is_idle(0);
    start_saving(follower);
    is_idle(0);
  }

  // The folder changes when the ranks of an MPI job agree on one, and is "" for a rank that is left out.
  void choose_file(const decode::ProcessInfo& info) {
    if (info.run_folder == folder_) return;
    is_idle(0);
    std::error_code ignored;
    if (is_named_) {
      for (const fs::path& left : {claim(), file_, file_.parent_path(), fs::path(folder_)})
        fs::remove(left, ignored);
    }
    folder_ = info.run_folder;
    file_ = profile::file_of(folder_, {.name = "", .host = info.process.host, .pid = info.process.pid});
    is_named_ = false;
    due_ = steady_clock::now();
  }

  // Beside a trace the merge tells the user of the same gaps.
  void save_last(Follower& follower, bool tells_user, bool is_quiet) {
    is_idle(0);
    take_name();
    const auto [profile, remarks] = follower.finish();
    save(profile);
    if (!tells_user) return;
    for (const decode::Remark& gap : remarks.gaps) {
      if (!gap.is_known_to_user) tell_user("warning: " + gap.text);
    }
    // Every rank has much the same.
    if (is_quiet || profile.processes.at(0).rank > 0U) return;
    for (const decode::Remark& note : remarks.notes) {
      if (!note.is_known_to_user) tell_user(note.text);
    }
  }

 private:
  // A copy of this process finishes the profile, and this one goes on.
  void start_saving(Follower& follower) {
    const auto now = steady_clock::now();
    due_ = now + std::clamp<steady_clock::duration>((now - start_) / kIntervalsInRun, kShortestInterval,
                                                    kLongestInterval);
    take_name();
    child_ = fork();
    if (child_ != 0) return;
    try {
      save(follower.finish().first);
    } catch (const std::exception& error) {
      if (!has_failed_) tell_user(std::string("warning: the profile is not being saved: ") + error.what());
      _exit(1);
    }
    _exit(0);
  }

  void save(const profile::Profile& profile) const {
    profile::save(profile, file_);
    rmdir(claim().c_str());
  }

  // It holds the name until the first save does.
  fs::path claim() const { return file_.string() + ".claim"; }

  // A process that calls exec has one profile for each program, and their followers run side by side.
  void take_name() {
    if (std::exchange(is_named_, true)) return;
    std::error_code error;
    fs::create_directories(file_.parent_path(), error);
    const std::string stem = file_.stem();
    for (int earlier = 1;; ++earlier) {
      const bool is_claimed = fs::create_directory(claim(), error);
      if (error || (is_claimed && !fs::exists(file_, error))) return;
      if (is_claimed) fs::remove(claim(), error);
      file_.replace_filename(stem + "-" + std::to_string(earlier) + ".json");
    }
  }

  bool is_idle(int options) {
    int status = 0;
    if (child_ > 0 && waitpid(child_, &status, options) == 0) return false;
    has_failed_ |= status != 0;
    child_ = 0;
    return true;
  }

  const steady_clock::time_point start_ = steady_clock::now();
  steady_clock::time_point due_ = start_;
  pid_t child_ = 0;
  bool has_failed_ = false;
  bool is_named_ = false;
  std::string folder_;
  fs::path file_;
};

// A program that was killed is not there to read it.
void answer(int socket) {
  const std::byte saved{1};
  write_all(socket, {&saved, 1});
}

}  // namespace

void follow(const fs::path& spool, int socket, bool is_quiet) {
  BlockStream stream(spool, socket);
  Follower follower;
  Saver saver;
  spool::BlockHeader header;
  std::vector<std::byte> payload;
  std::vector<spool::Record> records;
  const auto has_profile = [&] {
    return stream.has_left_file() && !follower.spool.info().run_folder.empty();
  };
  while (stream.next(header, payload)) {
    bool must_save = false;
    if (header.thread == spool::kPacketsBlock) {
      spool::decode_packets(payload, [&](spool::Packet&& packet) {
        must_save |= std::holds_alternative<spool::SaveRequest>(packet);
        follower.spool.add(packet);
      });
    } else {
      spool::decode_records(payload, records);
      follower.spool.add(header.thread, records);
    }
    follower.spool.catch_up();
    saver.choose_file(follower.spool.info());
    if (has_profile() && must_save) saver.save_and_wait(follower);
    if (must_save) answer(socket);
    if (has_profile()) saver.save_if_due(follower);
  }
  if (!has_profile()) return;
  saver.save_last(follower, !fs::is_regular_file(spool), is_quiet);
  answer(socket);
}

}  // namespace gpuprof::run
