// What work needed of other processes' work on the same GPU. Without MPS they take turns on it.
#pragma once

#include "analysis/flows/graph.hpp"

namespace gpuprof::flows {

class SharedGpus {
 public:
  struct Work {
    uint32_t gpu = 0;
    uint32_t location = 0;
    // When its stream fell idle, and when it had all that it needed of its own process.
    Ticks idle_from = 0;
    Ticks ready = 0;
    Ticks start = 0;
    Ticks end = 0;
    // By more than a launch takes.
    bool is_late = false;

    auto key() const { return std::tuple(gpu, start, location); }
  };

  explicit SharedGpus(Graph& graph) : graph_(graph), work_(graph.scratch(), size_t{2} << 20U) {}

  // All come before any work. `location` is the graph's.
  void add_stream(const events::Definitions& definitions, const events::Location& stream, uint32_t location);
  // A number for the GPU, if other processes use it too.
  std::optional<uint32_t> shared_gpu_of(uint32_t location) const;
  // Any thread may.
  void add(const Work& work);
  void finish();

 private:
  struct Gpu {
    uint32_t number;
    uint32_t first_process;
    bool is_shared = false;
  };

  Graph& graph_;
  // By host and name.
  std::map<std::pair<std::string, std::string>, Gpu> gpus_;
  std::unordered_map<uint32_t, const Gpu*> gpu_of_;
  std::mutex mutex_;
  ExternalSorter<Work> work_;
};

}  // namespace gpuprof::flows
