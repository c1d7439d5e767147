#include "spooler/signal_notices.hpp"

#include <poll.h>

#include <system_error>

#include "channel/signal_notice.hpp"
#include "common/signals.hpp"

namespace gpuprof::spooler {

SignalNotices::SignalNotices(const ProcessStatus& process, channel::FlushRequests& flushes)
    : process_(process),
      flushes_(flushes),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "a socket") {
  const channel::SpoolerAddress address = channel::address_for_notices(process.pid);
  if (bind(socket_.descriptor(), address.get(), address.length) != 0 ||
      listen(socket_.descriptor(), SOMAXCONN) != 0)
    throw std::system_error(errno, std::generic_category(), "a signal may lose the last GPU records");
  thread_ = background_thread([this] { serve(); });
}

SignalNotices::~SignalNotices() {
  is_over_ = true;
  shutdown(socket_.descriptor(), SHUT_RDWR);
  thread_.join();
}

void SignalNotices::serve() {
  constexpr int kTimeoutMilliseconds = 1000;
  for (int sender = 0; (sender = accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
       close(sender)) {
    pollfd notice{sender, POLLIN, 0};
    if (int signal = 0; channel::peer_of(sender) && poll(&notice, 1, kTimeoutMilliseconds) == 1 &&
                        read(sender, &signal, sizeof signal) == sizeof signal && signal > 0 && signal < NSIG)
      prepare_for(signal);
  }
}

void SignalNotices::prepare_for(int signal) {
  const std::string status = contents_or_empty("/proc/" + std::to_string(process_.pid) + "/status");
  const auto is_in = [&](const char* set) { return (signals_in(status, set) >> (signal - 1) & 1U) != 0; };
  // A handler that ends the process does so by a call that saves the records.
  if (is_in("SigCgt") || is_in("SigIgn") || flushes_.is_doomed()) return;
  // It may be waited for where it is blocked, and the first process of a namespace ignores it.
  if (!is_in("SigBlk") && process_.pid != 1) flushes_.doom();
  flushes_.ask_while([&] {
    const std::optional<ProcessStatus> now = ProcessStatus::of(process_.pid);
    const bool is_stopped = now && (now->state == 'T' || now->state == 't');
    return !is_over_ && now && !is_stopped && now->wait_status == 0;
  });
}

}  // namespace gpuprof::spooler
