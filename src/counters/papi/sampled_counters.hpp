#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "counters/papi/meter.hpp"
#include "cuda/pm_sampler.hpp"

namespace gpuprof::counters {

// One GPU's sampled counters, shared by the meters that run on it. It never waits for the program's work,
// and has its own lock so as never to hold up a launch.
class SampledCounters {
 public:
  // Throws, and leaves the meter out, if it cannot be counted.
  void add(Meter& meter);
  void remove(Meter& meter);
  // Throws if samples were lost.
  std::vector<double> read(Meter& meter);
  void reset(Meter& meter);

  // Call it often while has_sampler(), so that a read finds little to do.
  void drain();
  void release_if_idle();

  bool is_running() const;
  bool has_sampler() const;

 private:
  void drain_locked();
  void drain_up_to_now();

  mutable std::mutex mutex_;
  std::vector<Meter*> meters_;
  std::unique_ptr<cuda::PmSampler> sampler_;
  std::vector<std::string> metrics_;
};

}  // namespace gpuprof::counters
