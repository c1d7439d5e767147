// Hands what the twins on one GPU have counted to the event sets in whose intervals they were launched.
#pragma once

#include <condition_variable>
#include <list>

#include "counters/probed/probed_context.hpp"

namespace gpuprof::counters {

// What one event set counts by probes on one GPU.
struct ProbedMeter {
  uint32_t device = 0;
  std::vector<Formula> formulas{};

  // Since the last start or reset.
  uint64_t first_epoch = 0;
  Tally tally{};
  std::set<std::string> misses{};
};

// The counts of one launch, or of all that shared some areas.
struct Batch {
  uint64_t epoch = 0;
  std::vector<Collection> collections{};
  // Called with the GPU's lock held once they have arrived, or with none if they are lost.
  std::function<void(const Batch&)> on_arrival{};
};

// A read must not stop the context while a stream is being captured, as that would end the capture.
class CaptureGate {
 public:
  void begin_capture(void* stream);
  void end_capture(void* stream);

  // No capture is open while one lives. It throws cuda::Error with Fault::busy if one stays open.
  class Closed {
   public:
    explicit Closed(CaptureGate& gate);
    Closed(const Closed&) = delete;
    Closed& operator=(const Closed&) = delete;
    ~Closed();

   private:
    CaptureGate& gate_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<void*, std::thread::id> captures_;
  size_t closings_ = 0;
};

// Each start, reset and read begins a new epoch, and launches of one epoch share areas. So a read sees only
// kernels that have ended, and holds up no launch. Any thread may call it, and it must never be destroyed.
class ProbedGpu {
  struct Epoch {
    uint64_t number = 0;
    // Empty if no meter runs.
    std::optional<events::CountLevel> level{};
    std::map<const CountingTwin*, std::shared_ptr<const Area>> areas{};
    size_t tickets = 0;
  };

 public:
  // A launch's place in an epoch, until it has been issued.
  class Ticket {
   public:
    explicit Ticket(ProbedGpu& gpu);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    std::optional<events::CountLevel> level() const { return epoch_->level; }
    // It is collected by the next read.
    std::shared_ptr<const Area> shared_area(ProbedContext& context, const CountingTwin& twin);
    // For areas whose collection is in the launch's stream.
    void expect(std::vector<Collection> collections, std::function<void(const Batch&)> on_arrival);
    void miss(const std::string& why);

   private:
    ProbedGpu& gpu_;
    std::list<Epoch>::iterator epoch_;
  };

  explicit ProbedGpu(CaptureGate& captures) : captures_(captures) {}

  // The first also resets one that runs. Neither waits for the GPU.
  void start(ProbedMeter& meter);
  void stop(ProbedMeter& meter);
  // Throws cuda::Error if a count would be short.
  Tally read(ProbedMeter& meter);

  // Waits for all that has been launched, and hands its counts over.
  void drain();
  // Only those that have arrived, and with `in_order` none behind one that has not. It makes no CUDA call.
  void hand_over_arrivals(bool in_order);

 private:
  // These need the lock.
  void begin_epoch();
  void miss(uint64_t epoch, const std::string& why);
  void hand_over(const Batch& batch);
  void hand_over_arrivals_locked(bool in_order);

  void collect(ProbedContext& context, const std::list<Epoch>& ended, uint64_t first_open);

  CaptureGate& captures_;
  std::mutex draining_mutex_;
  std::mutex mutex_;
  std::condition_variable issued_;
  std::set<ProbedMeter*> meters_;
  // The last is the current one.
  std::list<Epoch> epochs_{1};
  std::list<Batch> expected_;
};

}  // namespace gpuprof::counters
