// Runs of one program at several sizes. Call paths are matched by name, as in a comparison.
#pragma once

#include <tuple>

#include "analysis/efficiencies.hpp"

namespace gpuprof::analysis {

struct ScaledRun {
  // A path's own time, on the mean rank and on the one that has the most.
  struct Time {
    double mean = 0;
    double greatest = 0;
    std::optional<uint32_t> slowest_rank{};
    // Only other threads than the main one ran it.
    bool is_on_workers = true;
  };

  std::string name;
  uint64_t ranks = 0;
  uint64_t gpus = 0;
  uint64_t threads = 0;
  double seconds = 0;
  Efficiencies efficiencies{};
  std::vector<std::string> gaps{};
  // By the index in Scaling::paths.
  std::map<size_t, Time> times{};

  // Against the smallest run.
  uint64_t size = 0;
  double ideal_seconds = 0;
  double speed_up = 0;
  double efficiency = 0;
  std::optional<double> mpi_computation{};
  std::optional<double> gpu_computation{};

  double lost_seconds() const { return seconds - ideal_seconds; }
};

struct ScaledPath {
  std::string name;
  // An index of Scaling::paths.
  std::optional<size_t> parent{};
  bool on_gpu = false;
  bool is_mpi = false;
};

// What a path takes in a run beyond its ideal time.
struct ScalingLoss {
  // Indexes of Scaling::runs and Scaling::paths.
  size_t run = 0;
  size_t path = 0;
  ScaledRun::Time smallest{};
  ScaledRun::Time time{};
  double ideal_mean = 0;
  double lost = 0;
  double lost_on_slowest = 0;
};

struct Scaling {
  bool is_weak = false;
  // What the sizes count: "rank", "GPU", "thread", or "" if they were given.
  std::string unit;
  // The smallest first.
  std::vector<ScaledRun> runs;
  std::vector<ScaledPath> paths;
  // Of every run but the smallest. For each, the greatest loss comes first.
  std::vector<ScalingLoss> losses;
};

// Keeps little of each run, so that only one profile is in memory at a time.
class ScalingStudy {
 public:
  void add(const profile::Profile& profile, std::string name);

  // `sizes` is empty, or has one for each run. Runs of equal size are a std::runtime_error.
  Scaling finish(bool is_weak, const std::vector<uint64_t>& sizes) &&;

 private:
  size_t index_of(ScaledPath path);

  Scaling scaling_;
  std::map<std::tuple<std::optional<size_t>, bool, std::string>, size_t> indexes_;
};

}  // namespace gpuprof::analysis
