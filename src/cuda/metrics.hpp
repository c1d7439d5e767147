// CUPTI's knowledge of a chip's metrics, which needs no GPU. Every function throws Error.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct CUpti_Profiler_Host_Object;

namespace gpuprof::cuda {

using Image = std::vector<uint8_t>;

// The two ways in which a GPU counts. Each has its own metrics.
enum class Facility { ranges, sampling };
enum class MetricKind { counter, ratio, throughput };

struct BaseMetric {
  std::string name;
  MetricKind kind;
};

struct MetricText {
  std::string description;
  std::string unit;
};

// Such a metric is counted by patching a kernel as it is launched.
inline bool is_sass_metric(std::string_view name) { return name.find("__sass_") != std::string_view::npos; }

// How to set the hardware up for some metrics.
struct Configuration {
  std::vector<std::string> metrics;
  Image image;
  size_t passes = 0;
};

// Throws if CUPTI is missing or too old to count with.
void require_profiling_functions();
std::vector<std::string> known_chips();
// This one needs the GPU.
std::string chip_of_device(uint32_t ordinal);

// Any thread may call it.
class ChipMetrics {
 public:
  ChipMetrics(std::string chip, Facility facility);

  std::vector<BaseMetric> base_metrics() const;
  // Such as ".sum" and ".avg.per_second".
  std::vector<std::string> suffixes_of(const BaseMetric& metric) const;
  MetricText text_of(const std::string& metric) const;

  // Empty if no number of passes can count these together.
  std::optional<Configuration> configure(std::vector<std::string> metrics) const;
  // `index` is that of a range or a sample.
  std::vector<double> evaluate(std::span<const uint8_t> counts, size_t index,
                               std::span<const std::string> metrics) const;

 private:
  using Host = std::unique_ptr<CUpti_Profiler_Host_Object, void (*)(CUpti_Profiler_Host_Object*)>;
  Host make_host() const;

  std::string chip_;
  Facility facility_;
  Host host_;
};

}  // namespace gpuprof::cuda
