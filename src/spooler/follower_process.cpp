#include "spooler/follower_process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "common/message.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"

namespace gpuprof::spooler {
namespace {

void check_step(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

struct SpawnOptions {
  SpawnOptions() {
    check_step(posix_spawn_file_actions_init(&actions));
    check_step(posix_spawnattr_init(&attributes));
  }
  SpawnOptions(const SpawnOptions&) = delete;
  SpawnOptions& operator=(const SpawnOptions&) = delete;
  ~SpawnOptions() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

}  // namespace

File FollowerProcess::start(const File* spool) {
  auto [ours, theirs] = socket_pair();
  if (!messages_) messages_.emplace(memfd_create("gpuprof", MFD_CLOEXEC), "a file in memory");

  SpawnOptions options;
  check_step(posix_spawn_file_actions_adddup2(&options.actions, theirs.descriptor(), STDIN_FILENO));
  check_step(posix_spawn_file_actions_adddup2(&options.actions, messages_->descriptor(), STDERR_FILENO));
  // The spooler has no use for its children's ends, and a follower has.
  const sigset_t child_ended = set_of_signal(SIGCHLD);
  check_step(posix_spawnattr_setsigdefault(&options.attributes, &child_ended));
  check_step(posix_spawnattr_setflags(&options.attributes, POSIX_SPAWN_SETSIGDEF));
  // The spool may have no name.
  const std::vector<std::string> words = {
      "gpuprof", "follow",
      spool != nullptr ? "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(spool->descriptor())
                       : "/dev/null"};
  check_step(posix_spawn(nullptr, "/proc/self/exe", &options.actions, &options.attributes,
                         pointers_to(words).data(), environ));
  return std::move(ours);
}

void FollowerProcess::pass_on_messages() {
  if (!messages_) return;
  std::string lines(messages_->size() - passed_on_, '\0');
  if (lines.empty() || !messages_->read_at(passed_on_, std::as_writable_bytes(std::span(lines)))) return;
  passed_on_ += lines.size();
  tell_user_verbatim(lines);
}

void FollowerProcess::close_messages() {
  pass_on_messages();
  messages_.reset();
  passed_on_ = 0;
}

}  // namespace gpuprof::spooler
