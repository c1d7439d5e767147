#include <cupti_sass_metrics.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/message.hpp"
#include "cuda/activity.hpp"
#include "cuda/instruction_counter.hpp"
#include "cuda/metrics.hpp"
#include "cuda/profiler_api.hpp"

namespace gpuprof::cuda {
namespace {

struct SassApi {
  Library library;
  GPUPROF_FUNCTION(cuptiSassMetricsGetProperties);
  GPUPROF_FUNCTION(cuptiSassMetricsSetConfig);
  GPUPROF_FUNCTION(cuptiSassMetricsUnsetConfig);
  GPUPROF_FUNCTION(cuptiSassMetricsEnable);
  GPUPROF_FUNCTION(cuptiSassMetricsDisable);
  GPUPROF_FUNCTION(cuptiSassMetricsGetDataProperties);
  GPUPROF_FUNCTION(cuptiSassMetricsFlushData);
};

class SassCounter final : public InstructionCounter {
 public:
  SassCounter(Context context, const std::vector<std::string>& metrics)
      : context_(context), device_(device_of(context)) {
    const ContextScope scope(context_);
    const std::string chip = chip_of_device(device_);
    for (const std::string& metric : metrics) {
      GPUPROF_PARAMS(CUpti_SassMetrics_GetProperties_Params, request);
      request.pChipName = chip.c_str();
      request.pMetricName = metric.c_str();
      const CUptiResult result = api_.cuptiSassMetricsGetProperties(&request);
      if (result == CUPTI_ERROR_INVALID_METRIC_NAME || result == CUPTI_ERROR_INVALID_PARAMETER) continue;
      check(result, "cuptiSassMetricsGetProperties");
      names_.push_back(metric);
      configs_.push_back({request.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
    }
    if (names_.empty()) throw Error(Fault::unsupported, chip + " has no SASS metrics");
    GPUPROF_PARAMS(CUpti_SassMetricsSetConfig_Params, request);
    request.numOfMetricConfig = configs_.size();
    request.pConfigs = configs_.data();
    request.deviceIndex = device_;
    GPUPROF_CALL(api_, cuptiSassMetricsSetConfig, &request);
  }

  ~SassCounter() override {
    try {
      const ContextScope scope(context_);
      if (is_started_) disable();
      GPUPROF_PARAMS(CUpti_SassMetricsUnsetConfig_Params, request);
      request.deviceIndex = device_;
      GPUPROF_CALL(api_, cuptiSassMetricsUnsetConfig, &request);
    } catch (const std::exception& error) {
      tell_user(std::string("while ending the counts of source lines: ") + error.what());
    }
  }

  const std::vector<std::string>& quantities() const override { return names_; }

  void start() override {
    if (is_started_) return;
    flush_bar_.emplace();
    const ContextScope scope(context_);
    GPUPROF_PARAMS(CUpti_SassMetricsEnable_Params, request);
    request.ctx = reinterpret_cast<CUcontext>(context_);
    request.enableLazyPatching = 1;
    GPUPROF_CALL(api_, cuptiSassMetricsEnable, &request);
    is_started_ = true;
  }

  void stop(const Receiver& receive) override {
    if (!is_started_) return;
    synchronise(context_);
    const ContextScope scope(context_);
    flush(receive);
    disable();
  }

  uint64_t finish(const Receiver& receive) override {
    stop(receive);
    return dropped_;
  }

 private:
  void flush(const Receiver& receive) {
    GPUPROF_PARAMS(CUpti_SassMetricsGetDataProperties_Params, size);
    size.ctx = reinterpret_cast<CUcontext>(context_);
    GPUPROF_CALL(api_, cuptiSassMetricsGetDataProperties, &size);
    if (size.numOfPatchedInstructionRecords == 0 || size.numOfInstances == 0) return;

    // Room for every metric, whether or not an instance stands for all of them.
    const size_t room = size.numOfInstances * configs_.size();
    std::vector<CUpti_SassMetrics_Data> records(size.numOfPatchedInstructionRecords);
    std::vector<CUpti_SassMetrics_InstanceValue> values(records.size() * room);
    for (size_t i = 0; i < records.size(); ++i) records[i].pInstanceValues = &values[i * room];
    GPUPROF_PARAMS(CUpti_SassMetricsFlushData_Params, request);
    request.ctx = size.ctx;
    request.numOfPatchedInstructionRecords = records.size();
    request.numOfInstances = size.numOfInstances;
    request.pMetricsData = records.data();
    GPUPROF_CALL(api_, cuptiSassMetricsFlushData, &request);

    for (const CUpti_SassMetrics_Data& record : records) {
      if (record.functionName == nullptr) continue;
      const InstructionAddress address{record.cubinCrc, record.functionName, record.pcOffset};
      for (const CUpti_SassMetrics_InstanceValue& value : std::span(record.pInstanceValues, room)) {
        const auto config = std::ranges::find(configs_, value.metricId, &CUpti_SassMetrics_Config::metricId);
        if (value.value != 0 && config != configs_.end())
          receive(address, config - configs_.begin(), value.value);
      }
    }
  }

  void disable() {
    is_started_ = false;
    GPUPROF_PARAMS(CUpti_SassMetricsDisable_Params, request);
    request.ctx = reinterpret_cast<CUcontext>(context_);
    GPUPROF_CALL(api_, cuptiSassMetricsDisable, &request);
    dropped_ += request.numOfDroppedRecords;
    flush_bar_.reset();
  }

  const SassApi api_{cupti().library};
  const Context context_;
  const uint32_t device_;
  std::vector<std::string> names_;
  std::vector<CUpti_SassMetrics_Config> configs_;
  bool is_started_ = false;
  uint64_t dropped_ = 0;
  std::optional<FlushBar> flush_bar_;
};

}  // namespace

std::unique_ptr<InstructionCounter> count_sass_metrics(Context context,
                                                       const std::vector<std::string>& metrics) {
  return std::make_unique<SassCounter>(context, metrics);
}

}  // namespace gpuprof::cuda
