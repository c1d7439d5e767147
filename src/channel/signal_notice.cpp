#include "channel/signal_notice.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "channel/layout.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"

namespace gpuprof::channel {
namespace {

bool can_end_process(int signal) {
  constexpr std::array kHarmless = {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
  return signal > 0 && signal < NSIG && std::ranges::count(kHarmless, signal) == 0;
}

void give_notice_to(pid_t process, int signal) {
  const SpoolerAddress address = address_for_notices(process);
  const timeval longest{std::chrono::seconds(FlushRequests::kLongestWait).count(), 0};
  const SignalsBlocked blocked;
  const int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (link < 0) return;
  if (setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &longest, sizeof longest) == 0 &&
      connect(link, address.get(), address.length) == 0 && peer_of(link) &&
      setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &longest, sizeof longest) == 0 &&
      send(link, &signal, sizeof signal, MSG_NOSIGNAL) > 0)
    recv(link, &signal, sizeof signal, 0);
  close(link);
}

}  // namespace

SpoolerAddress address_for_notices(pid_t process) noexcept {
  // Containers may share a network, and number their processes alike.
  struct stat scope {};
  stat("/proc/self/ns/pid", &scope);
  SpoolerAddress notices;
  notices.address.sun_family = AF_UNIX;
  char* const first = notices.address.sun_path;
  char* next = std::ranges::copy(std::string_view("gpuprof/signals"), first + 1).out;
  for (const uint64_t number :
       {uint64_t{kLayoutVersion}, uint64_t{scope.st_ino}, static_cast<uint64_t>(process)}) {
    *next++ = '/';
    next = std::to_chars(next, std::end(notices.address.sun_path), number).ptr;
  }
  notices.length = offsetof(sockaddr_un, sun_path) + (next - first);
  return notices;
}

void give_notice_of_signal(pid_t target, int signal) noexcept {
  if (!can_end_process(signal)) return;
  const int saved_errno = errno;
  if (target > 0) {
    give_notice_to(target, signal);
  } else {
    const int64_t group = target == 0 ? getpgrp() : -int64_t{target};
    for_each_number_in("/proc", [&](pid_t process, int /*folder*/) {
      if (target == -1 ? process != getpid() : getpgid(process) == group) give_notice_to(process, signal);
    });
  }
  errno = saved_errno;
}

}  // namespace gpuprof::channel
