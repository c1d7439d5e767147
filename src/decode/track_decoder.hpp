#pragma once

#include "decode/gpu_metrics.hpp"

namespace gpuprof::decode {

// A process's metrics that belong to no thread or stream: each context's memory in use, each GPU's sampled
// counters and sensors, whether kernels are serialised, the counts of source lines, and thread blocks. Each
// has a metric location in the group that it describes. Score-P has metric instances for that, on which ViTE
// crashes.
class TrackDecoder {
 public:
  struct Reading {
    uint32_t device;
    uint32_t metric;
    uint64_t ticks;
    double value;
  };

  explicit TrackDecoder(Process& process) : process_(process), metrics_(process) {}

  // Those of one location come in the order of time.
  void decode(const events::MemoryChange& change);
  void decode(const Reading& reading);
  void decode(const events::ThreadBlocks::Block& block);
  void decode(const spool::Serialisation& change);
  void decode_source_lines();
  // Those that it has used so far get no more.
  void close_tracks();

 private:
  // `what` must be a literal. Without a context it lies in the process itself.
  events::LocationSink& track(std::string_view what, std::optional<events::GpuContext> context = {});

  Process& process_;
  GpuMetrics metrics_;
  std::map<std::pair<std::string_view, uint32_t>, std::unique_ptr<events::LocationSink>> tracks_;
  std::map<uint32_t, uint64_t> memory_of_context_;
};

}  // namespace gpuprof::decode
