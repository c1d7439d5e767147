#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "common/one_way_queue.hpp"
#include "probes/buffers/slots.hpp"

namespace gpuprof::stamps {

struct Wait {
  // A spool::Record's.
  uint64_t scope = 0;
  // The wait, or the recording of its event.
  uint32_t call = 0;
};

// Shares a ring between the threads that launch and the one that collects. Each of the former has a queue
// and a page of the ring of its own, as a lock would cost a launch more than all the rest.
class LaunchQueues {
 public:
  // One thread's. The LaunchQueues must outlive its use.
  class ThreadQueue {
   public:
    explicit ThreadQueue(LaunchQueues& queues) : queues_(queues) {}

    // Empty if the ring is full.
    std::optional<Ring::Span> reserve(uint32_t bytes) {
      if (const std::optional<Ring::Span> span = page_.take(bytes)) [[likely]]
        return span;
      return queues_.reserve(page_, bytes);
    }
    void prepare_for_launch() { launches_.prepare_push(); }
    void add(PendingLaunch&& launch) { launches_.push(std::move(launch)); }
    void prepare_for_wait() { waits_.prepare_push(); }
    void add(Wait wait) { waits_.push(Wait(wait)); }
    // The thread's last call. It takes no lock, which a forked child might never get.
    void close() { is_closed_.store(true, std::memory_order_release); }

   private:
    friend LaunchQueues;

    LaunchQueues& queues_;
    Ring::Lease page_;
    OneWayQueue<PendingLaunch> launches_;
    OneWayQueue<Wait> waits_;
    std::atomic<bool> is_closed_ = false;
  };

  explicit LaunchQueues(uint32_t ring_bytes) : ring_(ring_bytes) {}

  // Any thread may call these.
  std::shared_ptr<ThreadQueue> open();
  void release(std::span<const Ring::Span> spans);
  std::vector<Ring::Span> pages_in_use();
  std::vector<Ring::Span> pages_to_clear();
  void note_cleared(Ring::Span pages);

  // One thread at a time may call it. It appends what is new, and no wait comes before a launch that was
  // added before it.
  void gather(std::vector<PendingLaunch>& launches, std::vector<Wait>& waits);

 private:
  [[gnu::cold]] std::optional<Ring::Span> reserve(Ring::Lease& page, uint32_t bytes);

  std::mutex ring_mutex_;
  Ring ring_;
  std::mutex lanes_mutex_;
  std::vector<std::shared_ptr<ThreadQueue>> queues_;
};

}  // namespace gpuprof::stamps
