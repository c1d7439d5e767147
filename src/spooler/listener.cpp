#include "spooler/listener.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <system_error>

#include "common/system_calls.hpp"

namespace gpuprof::spooler {

Listener::Listener(std::string run, channel::Greeting greeting, channel::Futex& work)
    : run_(std::move(run)),
      greeting_(greeting),
      work_(work),
      poll_(epoll_create1(EPOLL_CLOEXEC), "an epoll instance"),
      stop_(eventfd(0, EFD_CLOEXEC), "an eventfd") {
  poll_for(stop_, 0);
  thread_ = std::thread([this] { serve(); });
}

Listener::~Listener() {
  eventfd_write(stop_.descriptor(), 1);
  thread_.join();
}

void Listener::poll_for(const File& file, pid_t process) const {
  epoll_event event{EPOLLIN, {.fd = process}};
  if (epoll_ctl(poll_.descriptor(), EPOLL_CTL_ADD, file.descriptor(), &event) != 0)
    throw std::system_error(errno, std::generic_category(), "epoll_ctl");
}

// Without the socket, what the process starts has a run of its own. Without the descriptor, which needs Linux
// 5.3, its death is noticed in the next round.
void Listener::watch(const ProcessStatus& process) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = watched_.try_emplace(process.pid);
  if (!is_new) return;
  try {
    const channel::SpoolerAddress address(run_, process);
    File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "a socket");
    if (bind(socket.descriptor(), address.get(), address.length) == 0 &&
        listen(socket.descriptor(), SOMAXCONN) == 0)
      poll_for(entry->second.socket.emplace(std::move(socket)), process.pid);
    const auto death = open_pidfd(process.pid);
    if (death >= 0) poll_for(entry->second.death.emplace(death, "a pidfd"), -process.pid);
  } catch (const std::system_error&) {
    entry->second.death.reset();
  }
}

void Listener::forget(pid_t process) {
  const std::lock_guard lock(mutex_);
  watched_.erase(process);
  memories_.erase(process);
}

std::shared_ptr<File> Listener::memory_of(pid_t process) {
  const std::lock_guard lock(mutex_);
  return memories_.contains(process) ? memories_.at(process) : nullptr;
}

void Listener::greet(int socket) const {
  constexpr int kTimeoutMilliseconds = 10'000;
  pollfd closing{socket, POLLIN, 0};
  if (write_all(socket, object_bytes(greeting_)) == 0) poll(&closing, 1, kTimeoutMilliseconds);
}

void Listener::serve() {
  for (epoll_event event{};;) {
    if (epoll_wait(poll_.descriptor(), &event, 1, -1) != 1) continue;
    if (event.data.fd == 0) return;
    const std::lock_guard lock(mutex_);
    const auto entry = watched_.find(std::abs(event.data.fd));
    if (entry == watched_.end()) continue;
    if (event.data.fd < 0) {
      entry->second.death.reset();
      has_seen_death_ = true;
      work_.wake();
    } else if (const int caller = accept4(entry->second.socket->descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
               caller >= 0) {
      if (const std::optional<pid_t> peer = channel::peer_of(caller)) {
        greet(caller);
        if (const int memory = channel::receive_descriptor(caller); memory >= 0)
          memories_[*peer] = std::make_shared<File>(memory, "a process's memory");
      }
      ::close(caller);
    }
  }
}

}  // namespace gpuprof::spooler
