#pragma once

#include <thread>

#include "channel/flush_requests.hpp"
#include "common/file.hpp"
#include "common/process_status.hpp"

namespace gpuprof::spooler {

// Answers the notices of channel/signal_notice.hpp for one process, on a thread of its own.
class SignalNotices {
 public:
  // Throws if it cannot listen.
  SignalNotices(const ProcessStatus& process, channel::FlushRequests& flushes);
  SignalNotices(const SignalNotices&) = delete;
  SignalNotices& operator=(const SignalNotices&) = delete;
  ~SignalNotices();

 private:
  void serve();
  void prepare_for(int signal);

  const ProcessStatus process_;
  channel::FlushRequests& flushes_;
  const File socket_;
  std::atomic<bool> is_over_ = false;
  std::thread thread_;
};

}  // namespace gpuprof::spooler
