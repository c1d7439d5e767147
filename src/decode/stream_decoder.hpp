#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "decode/gpu_metrics.hpp"
#include "decode/launches.hpp"

namespace gpuprof::decode {

// Turns GPU work into events on its stream's locations. Each stream's work comes in the order of time.
class StreamDecoder {
 public:
  // The last events of some work, which a sink that needs all streams in the order of time gets later.
  struct Ending {
    events::LocationSink* output;
    events::Event event;
    KernelRows rows{};

    void write() const;
  };

  StreamDecoder(Process& process, Tally& tally, std::function<void(Ending&&)> schedule)
      : process_(process), tally_(tally), schedule_(std::move(schedule)), metrics_(process) {}

  // When the work ran, on the trace's clock. Call it once, and then decode().
  events::TimeSpan place(const events::GpuWork& work, const LaunchCall& launch,
                         const events::KernelCounts& counts);
  void decode(const events::GpuWork& work, const LaunchCall& launch, const events::KernelCounts& counts,
              events::TimeSpan span);
  // Those that it has used so far get no more.
  void close_streams();

  // Its context, GPU and id.
  using StreamKey = std::tuple<uint32_t, uint32_t, uint32_t>;
  static StreamKey stream_of(const events::GpuWork& work) { return {work.context, work.device, work.stream}; }

 private:
  // Work that overlaps earlier work of its stream goes on a further location.
  struct Row {
    events::LocationId location;
    std::unique_ptr<events::LocationSink> output;
    uint64_t free_from = 0;
    GpuMetrics::Totals totals{};
  };

  struct Stream {
    std::deque<Row> rows;
    // How far the last work was moved, and where it would have ended.
    uint64_t last_move = 0;
    uint64_t last_true_end = 0;
  };

  uint32_t define_region(const events::GpuWork& work, uint32_t label);
  Row& take_row(const events::GpuWork& work, events::TimeSpan span);
  void describe(const events::GpuWork& work);
  void enter(Row& row, uint32_t region, const events::MetricValues& counts, events::TimeSpan span);
  void begin_copy(Row& row, const events::GpuWork& copy, const LaunchCall& launch, events::TimeSpan span);
  events::LocationId other_side_of(const events::GpuWork& copy, const LaunchCall& launch,
                                   events::LocationId stream);

  Process& process_;
  Tally& tally_;
  const std::function<void(Ending&&)> schedule_;
  GpuMetrics metrics_;
  std::map<StreamKey, Stream> streams_;
  std::unordered_map<uint64_t, uint32_t> regions_;
  std::vector<events::AttributeValue> attributes_;
  std::optional<uint32_t> window_;
  uint64_t copies_ = 0;
};

}  // namespace gpuprof::decode
