#pragma once

#include <exception>

#include "counters/probed/probed_graph.hpp"
#include "counters/probed/probed_watch.hpp"

namespace gpuprof::counters {

// Puts counting twins in the places of the process's kernels while event sets or the runtime want their
// counts. It uses no CUPTI. Any thread may call it, and failures are cuda::Error.
class ProbedCounters {
 public:
  static ProbedCounters& instance();

  // Code with twins has been loaded. This must come before CUDA is initialised.
  void note_twins(std::string_view results);
  bool has_twins() const { return has_twins_; }
  // No launch can be counted in this process.
  void refuse(std::exception_ptr why);
  // Throws if none can. Twins that must go into graphs ahead of their launches will serve this level.
  void require(events::CountLevel level);

  void start(ProbedMeter& meter);
  void reset(ProbedMeter& meter) { gpu(meter.device).start(meter); }
  Tally read(ProbedMeter& meter) { return gpu(meter.device).read(meter); }
  void stop(ProbedMeter& meter);

  // The hardware would count the probes, so its exact counts and probed ones keep apart.
  void begin_exact_counts(uint32_t device);
  void end_exact_counts(uint32_t device);

  // For the runtime. The second makes no CUDA call, and the third waits for the GPUs.
  void start_watch(ProbedWatch& watch) { watch_ = &watch; }
  void hand_over_arrivals(bool in_order);
  void finish_watch();

 private:
  struct Gpu {
    explicit Gpu(CaptureGate& captures) : counts(captures) {}

    ProbedGpu counts;
    std::atomic<int> probed_sets = 0;
    std::atomic<int> exact_sets = 0;
  };

  class Launch;

  ProbedCounters() = default;

  Gpu& state_of(uint32_t device);
  ProbedGpu& gpu(uint32_t device) { return state_of(device).counts; }
  std::vector<Gpu*> all_gpus();
  ProbedContext& current_context();
  std::shared_ptr<ProbedGraph> graph_of(void* executable);

  static void handle(cuda::DriverCall& call) noexcept;
  void serve(cuda::DriverCall& call);
  void launch_kernel(cuda::DriverCall& call);
  void launch_graph(cuda::DriverCall& call);
  void change_graph(cuda::DriverCall& call);
  void drain_all();

  std::atomic<bool> has_twins_ = false;
  std::atomic<int> running_sets_ = 0;
  std::atomic<ProbedWatch*> watch_ = nullptr;
  std::atomic<events::CountLevel> highest_level_ = events::CountLevel::threads;
  std::atomic<bool> is_exiting_ = false;
  CaptureGate captures_;

  std::mutex setting_up_mutex_;
  std::mutex mutex_;
  std::exception_ptr refusal_;
  std::map<uint32_t, Gpu> gpus_;
  std::map<uint32_t, std::unique_ptr<ProbedContext>> contexts_;
  std::map<void*, std::shared_ptr<ProbedGraph>> graphs_;
};

}  // namespace gpuprof::counters
