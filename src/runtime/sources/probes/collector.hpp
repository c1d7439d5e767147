#pragma once

#include <unordered_map>

#include "channel/sender.hpp"
#include "cuda/side_channel.hpp"
#include "probes/buffers/gpu_clock.hpp"
#include "probes/buffers/launch_queues.hpp"

namespace gpuprof::runtime {

using stamps::GraphSlots;
using ThreadQueue = stamps::LaunchQueues::ThreadQueue;
using stamps::PendingLaunch;
using stamps::Ring;
using stamps::Slot;

// Owns one context's ring, and moves the stamps of launches that have ended to the spool.
//
// Nothing in a slot says that its kernel has ended. That is known once a later launch of its stream has
// started, or the program has waited for it.
class Collector {
 public:
  // The ring comes first in the channel's memory, and then the slots of graphs.
  static constexpr uint32_t kRingBytes = 32U << 20U;
  static constexpr uint32_t kGraphBytes = 16U << 20U;

  // The context must be current. `epoch` is an earlier sample of the host's clock. Throws cuda::Error.
  Collector(channel::Sender& spool, const events::GpuContext& context, spool::ClockSample epoch);

  // Any thread may call these.
  ThreadQueue& lane_of_this_thread();
  // For a span whose launch was not added.
  [[gnu::cold, gnu::noinline]] void release(Ring::Span span) { queues_.release({&span, 1}); }
  uint64_t address_of(Ring::Span span) const { return channel_.address() + span.offset; }
  const cuda::SideChannel& channel() const { return channel_; }

  // One thread at a time may call these. The third throws cuda::Error.
  void gather();
  bool is_due();
  void collect(bool is_last);
  // Returns how many launches were left.
  uint64_t abandon();

 private:
  struct Start {
    uint64_t nanoseconds = 0;
    uint32_t correlation = 0;
  };

  void read_clock(int attempts);
  void read_ended_launches(bool is_last);
  std::span<const std::byte> stamps_in(Ring::Span span) const {
    return std::span(copy_).subspan(span.offset, span.bytes);
  }
  uint64_t start_of(const PendingLaunch& launch) const;
  bool was_waited_for(const PendingLaunch& launch) const;
  void emit(const PendingLaunch& launch);
  void emit_blocks(const PendingLaunch& launch);

  channel::Sender& spool_;
  const events::GpuContext context_;
  const spool::ClockSample epoch_;
  cuda::SideChannel channel_;
  stamps::LaunchQueues queues_{kRingBytes};

  // The rest is the collecting thread's.
  std::chrono::steady_clock::time_point collected_at_;
  std::vector<PendingLaunch> pending_;
  // Kept for their memory, as unmapping it would interrupt the program's threads.
  std::vector<stamps::Wait> new_waits_;
  std::vector<PendingLaunch> ended_;
  std::vector<Ring::Span> read_spans_;
  // The latest for each scope.
  std::unordered_map<uint64_t, uint32_t> waits_;
  // By stream.
  std::unordered_map<uint32_t, Start> latest_starts_;
  std::vector<std::byte> copy_;
  stamps::GpuClock clock_;
  std::chrono::steady_clock::time_point clock_read_at_;
};

}  // namespace gpuprof::runtime
