#include "cuda/metrics.hpp"

#include "common/message.hpp"
#include "cuda/devices.hpp"
#include "cuda/profiler_api.hpp"
#include "cuda/tool_call.hpp"

namespace gpuprof::cuda {
namespace {

// CUPTI does not say that its host functions are safe for threads.
std::recursive_mutex& host_mutex() {
  static auto* mutex = new std::recursive_mutex;
  return *mutex;
}

CUpti_MetricType native(MetricKind kind) {
  if (kind == MetricKind::counter) return CUPTI_METRIC_TYPE_COUNTER;
  return kind == MetricKind::ratio ? CUPTI_METRIC_TYPE_RATIO : CUPTI_METRIC_TYPE_THROUGHPUT;
}

void destroy_host(CUpti_Profiler_Host_Object* host) {
  const std::lock_guard lock(host_mutex());
  GPUPROF_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, request);
  request.pHostObject = host;
  if (profiler().cuptiProfilerHostDeinitialize(&request) != CUPTI_SUCCESS)
    tell_user("cuptiProfilerHostDeinitialize failed");
}

// Before CUDA 13, CUPTI describes a base metric only by the name of one of its sub-metrics.
std::string known_name(CUpti_Profiler_Host_Object* host, const std::string& metric) {
  static const bool kTakesBaseNames = cupti_info().version >= 130000;
  if (kTakesBaseNames) return metric;
  for (const char* suffix : {"", ".sum", ".ratio", ".avg.pct_of_peak_sustained_elapsed"}) {
    std::string name = metric + suffix;
    GPUPROF_PARAMS_UP_TO(CUpti_Profiler_Host_GetMetricProperties_Params, request, metricType);
    request.pHostObject = host;
    request.pMetricName = name.c_str();
    if (profiler().cuptiProfilerHostGetMetricProperties(&request) == CUPTI_SUCCESS) return name;
  }
  return metric;
}

Image configuration_image(CUpti_Profiler_Host_Object* host) {
  GPUPROF_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size);
  size.pHostObject = host;
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetConfigImageSize, &size);
  Image image(size.configImageSize);
  GPUPROF_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, request);
  request.pHostObject = host;
  request.configImageSize = image.size();
  request.pConfigImage = image.data();
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetConfigImage, &request);
  return image;
}

}  // namespace

void require_profiling_functions() { profiler(); }

std::vector<std::string> known_chips() {
  const std::lock_guard lock(host_mutex());
  GPUPROF_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params, request);
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetSupportedChips, &request);
  return {request.ppChipNames, request.ppChipNames + request.numChips};
}

std::string chip_of_device(uint32_t ordinal) {
  const ToolCall ours;
  GPUPROF_PARAMS(CUpti_Device_GetChipName_Params, request);
  request.deviceIndex = ordinal;
  GPUPROF_CALL(initialised_profiler(), cuptiDeviceGetChipName, &request);
  return request.pChipName;
}

ChipMetrics::ChipMetrics(std::string chip, Facility facility)
    : chip_(std::move(chip)), facility_(facility), host_(make_host()) {}

ChipMetrics::Host ChipMetrics::make_host() const {
  const std::lock_guard lock(host_mutex());
  GPUPROF_PARAMS_UP_TO(CUpti_Profiler_Host_Initialize_Params, request, pHostObject);
  request.profilerType =
      facility_ == Facility::ranges ? CUPTI_PROFILER_TYPE_RANGE_PROFILER : CUPTI_PROFILER_TYPE_PM_SAMPLING;
  request.pChipName = chip_.c_str();
  GPUPROF_CALL(profiler(), cuptiProfilerHostInitialize, &request);
  return {request.pHostObject, destroy_host};
}

std::vector<BaseMetric> ChipMetrics::base_metrics() const {
  const std::lock_guard lock(host_mutex());
  std::vector<BaseMetric> metrics;
  for (const MetricKind kind : {MetricKind::counter, MetricKind::ratio, MetricKind::throughput}) {
    GPUPROF_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params, request);
    request.pHostObject = host_.get();
    request.metricType = native(kind);
    GPUPROF_CALL(profiler(), cuptiProfilerHostGetBaseMetrics, &request);
    for (const char* name : std::span(request.ppMetricNames, request.numMetrics))
      metrics.push_back({name, kind});
  }
  return metrics;
}

std::vector<std::string> ChipMetrics::suffixes_of(const BaseMetric& metric) const {
  const std::lock_guard lock(host_mutex());
  GPUPROF_PARAMS(CUpti_Profiler_Host_GetSubMetrics_Params, request);
  request.pHostObject = host_.get();
  request.metricType = native(metric.kind);
  const std::string name = known_name(host_.get(), metric.name);
  request.pMetricName = name.c_str();
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetSubMetrics, &request);
  return {request.ppSubMetrics, request.ppSubMetrics + request.numOfSubmetrics};
}

MetricText ChipMetrics::text_of(const std::string& metric) const {
  const std::lock_guard lock(host_mutex());
  GPUPROF_PARAMS_UP_TO(CUpti_Profiler_Host_GetMetricProperties_Params, request, metricType);
  request.pHostObject = host_.get();
  const std::string name = known_name(host_.get(), metric);
  request.pMetricName = name.c_str();
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetMetricProperties, &request);
  return {request.pDescription != nullptr ? request.pDescription : "",
          request.pDimUnit != nullptr ? request.pDimUnit : ""};
}

std::optional<Configuration> ChipMetrics::configure(std::vector<std::string> metrics) const {
  const std::lock_guard lock(host_mutex());
  // A host object keeps the metrics that it was given, so each configuration needs a new one.
  const Host host = make_host();
  std::vector<const char*> names = c_strings(metrics);
  GPUPROF_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add);
  add.pHostObject = host.get();
  add.ppMetricNames = names.data();
  add.numMetrics = names.size();
  const CUptiResult result = profiler().cuptiProfilerHostConfigAddMetrics(&add);
  if (result == CUPTI_ERROR_NOT_SUPPORTED) return {};
  check(result, "cuptiProfilerHostConfigAddMetrics");

  Configuration configuration{std::move(metrics), configuration_image(host.get())};
  GPUPROF_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes);
  passes.configImageSize = configuration.image.size();
  passes.pConfigImage = configuration.image.data();
  GPUPROF_CALL(profiler(), cuptiProfilerHostGetNumOfPasses, &passes);
  configuration.passes = passes.numOfPasses;
  return configuration;
}

std::vector<double> ChipMetrics::evaluate(std::span<const uint8_t> counts, size_t index,
                                          std::span<const std::string> metrics) const {
  const std::lock_guard lock(host_mutex());
  std::vector<const char*> names = c_strings(metrics);
  std::vector<double> values(names.size());
  GPUPROF_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, request);
  request.pHostObject = host_.get();
  request.pCounterDataImage = counts.data();
  request.counterDataImageSize = counts.size();
  request.rangeIndex = index;
  request.ppMetricNames = names.data();
  request.numMetrics = names.size();
  request.pMetricValues = values.data();
  GPUPROF_CALL(profiler(), cuptiProfilerHostEvaluateToGpuValues, &request);
  return values;
}

}  // namespace gpuprof::cuda
