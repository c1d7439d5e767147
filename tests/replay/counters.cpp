// CUPTI's range profiler and PM sampling. An image is the recorded kernel's, added up once for each kernel.

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "replay/combiner_extras.hpp"
#include "replay/machine.hpp"
#include "workload/cuda_checks.cuh"

namespace replay {
namespace {

thread_local size_t ranges_decoded = 0;
// A pass with room for more ranges than this is evaluated range by range, so its image need not hold them.
constexpr size_t kMaxSummedRanges = 64;
thread_local const uint8_t* image_of_ranges = nullptr;
thread_local std::vector<uint64_t> kernels_of_ranges;
constexpr double kReplayedNanoseconds = 2000;

// The image has room for few ranges, so the last takes the kernels of any more.
void compose_image(uint8_t* image, std::vector<uint64_t> kernels_of_range) {
  for (; kernels_of_range.size() > kImageRanges; kernels_of_range.pop_back())
    kernels_of_range[kImageRanges - 1] += kernels_of_range.back();
  PARAMS(NVPW_InitializeHost_Params, initialise);
  CHECK(NVPW_InitializeHost(&initialise));
  PARAMS(NVPW_CounterDataCombiner_Create_Params, create);
  create.pCounterDataDst = image;
  CHECK(NVPW_CounterDataCombiner_Create(&create));
  for (size_t index = 0; index < kernels_of_range.size(); ++index) {
    const std::string name = std::to_string(index);
    const char* description = name.c_str();
    PARAMS(NVPW_CounterDataCombiner_CreateRange_Params, range);
    range.pCounterDataCombiner = create.pCounterDataCombiner;
    range.numDescriptions = 1;
    range.ppDescriptions = &description;
    if (index > 0) CHECK(NVPW_CounterDataCombiner_CreateRange(&range));
    PARAMS(NVPW_CounterDataCombiner_WeightedSumIntoRange_Params, sum);
    sum.pCounterDataCombiner = create.pCounterDataCombiner;
    sum.rangeIndexDst = range.rangeIndexDst;
    sum.pCounterDataSrc = recording().kernel_counts.data();
    sum.dstMultiplier = 0;
    sum.srcMultiplier = static_cast<double>(kernels_of_range[index]);
    CHECK(NVPW_CounterDataCombiner_WeightedSumIntoRange(&sum));
  }
  PARAMS(NVPW_CounterDataCombiner_Destroy_Params, destroy);
  destroy.pCounterDataCombiner = create.pCounterDataCombiner;
  CHECK(NVPW_CounterDataCombiner_Destroy(&destroy));
  ranges_decoded = kernels_of_range.size();
  if (image == image_of_ranges) image_of_ranges = nullptr;
}

template <class Params>
Profiler& profiler_of(Params* params) {
  return *reinterpret_cast<Profiler*>(params->pRangeProfilerObject);
}

template <class Params>
Device& device_of(Params* params) {
  return *reinterpret_cast<Device*>(params->pPmSamplingObject);
}

CUptiResult take_counters(Device& device, const void* holder) {
  if (device.counters_holder != nullptr && device.counters_holder != holder) return CUPTI_ERROR_HARDWARE_BUSY;
  device.counters_holder = holder;
  return CUPTI_SUCCESS;
}

void queue_cuptis_own_kernel(Context& context) {
  ActivityRecord record = recording().scenes.at("launch").records.at(0);
  record.kernel_name = "WaitNs";
  reinterpret_cast<CUpti_ActivityKernel9*>(record.bytes.data())->gridX = 1;
  queue_record(record, context, ++machine().correlations, false);
}

CUptiResult allowed_if(bool condition) { return condition ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION; }

}  // namespace

void count_kernel(Context& context, uint64_t end, bool in_graph) {
  Device& device = machine().devices.at(context.device);
  const bool is_concurrent = machine().enabled_kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  const bool is_inflated = is_concurrent && std::getenv("REPLAY_TIMING_IS_SAMPLED") != nullptr;
  if (device.is_sampling) device.unsampled.insert(device.unsampled.end(), is_inflated ? 2 : 1, end);
  context.counted_launches += context.counts_instructions && !is_concurrent ? 1 : 0;
  const bool loads =
      !std::exchange(context.has_loaded_kernel, true) && std::getenv("REPLAY_LAZY_LOADING") != nullptr;
  Profiler* profiler = context.profiler;
  if (profiler == nullptr || !profiler->in_pass ||
      (in_graph && (profiler->counts_sass || profiler->each_kernel)))
    return;
  // Concurrent kernel records spoil the counts, and so does the kernel with which the driver loads a module.
  const uint64_t weight = is_concurrent || loads ? 2 : 1;
  if (profiler->in_range) profiler->ranges.back() += weight;
  if (profiler->each_kernel && profiler->ranges.size() < profiler->max_ranges)
    profiler->ranges.push_back(weight);
}

}  // namespace replay

using namespace replay;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's
// names.
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*params*/) {
  return static_cast<CUptiResult>(injected_failure(__func__));
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = std::getenv("REPLAY_CUPTI_12") != nullptr ? 28 : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params* params) {
  if (std::getenv("REPLAY_CUPTI_12") != nullptr && std::strchr(params->pMetricName, '.') == nullptr)
    return CUPTI_ERROR_INVALID_METRIC_NAME;
  static auto* const kReal =
      reinterpret_cast<decltype(&cuptiProfilerHostGetMetricProperties)>(dlsym(RTLD_NEXT, __func__));
  return kReal(params);
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* params) {
  params->pChipName = recording().chip.c_str();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  params->counterAvailabilityImageSize = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  const auto lock = lock_machine();
  auto& context = *reinterpret_cast<Context*>(params->ctx);
  if (!context.is_alive || context.profiler != nullptr) return CUPTI_ERROR_INVALID_CONTEXT;
  context.profiler = new Profiler{&context};
  params->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(context.profiler);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* params) {
  Profiler& profiler = profiler_of(params);
  wait_for(*profiler.context);
  const auto lock = lock_machine();
  if (profiler.context->profiler != &profiler) return CUPTI_ERROR_INVALID_CONTEXT;
  Device& device = machine().devices.at(profiler.context->device);
  if (device.counters_holder == &profiler) device.counters_holder = nullptr;
  delete std::exchange(profiler.context->profiler, nullptr);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params* params) {
  const auto lock = lock_machine();
  profiler_of(params).counts_sass =
      std::ranges::any_of(std::span(params->pMetricNames, params->numMetrics),
                          [](const char* name) { return std::strstr(name, "__sass_") != nullptr; });
  params->counterDataSize = recording().kernel_counts.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* params) {
  std::ranges::copy(recording().kernel_counts, params->pCounterData);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* params) {
  const auto lock = lock_machine();
  Profiler& profiler = profiler_of(params);
  profiler.each_kernel = params->range == CUPTI_AutoRange;
  profiler.max_ranges = params->maxRangesPerPass;
  profiler.image = params->pCounterDataImage;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  // On an H100, CUPTI asked so in each start that went on to count other processes' kernels.
  if (replay::injected_failure("reservation_for_context") != 0) {
    const uint8_t follows_context = 0;
    std::array<uint64_t, 4> control = {0, 0xb0cc0101, reinterpret_cast<uintptr_t>(&follows_context), 1};
    ioctl(-1, 0xc020462a, control.data());
  }
  const auto lock = lock_machine();
  Profiler& profiler = profiler_of(params);
  if (const CUptiResult result = take_counters(machine().devices.at(profiler.context->device), &profiler))
    return result;
  profiler.ranges.clear();
  return allowed_if(!std::exchange(profiler.in_pass, true));
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* params) {
  Profiler& profiler = profiler_of(params);
  wait_for(*profiler.context);
  const auto lock = lock_machine();
  const bool was_ready = std::exchange(profiler.in_pass, false) && !profiler.in_range;
  queue_cuptis_own_kernel(*profiler.context);
  return allowed_if(was_ready);
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params* params) {
  Profiler& profiler = profiler_of(params);
  wait_for(*profiler.context);
  const auto lock = lock_machine();
  profiler.ranges.push_back(0);
  return allowed_if(profiler.in_pass && !std::exchange(profiler.in_range, true) &&
                    profiler.ranges.size() <= profiler.max_ranges);
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params* params) {
  Profiler& profiler = profiler_of(params);
  wait_for(*profiler.context);
  const auto lock = lock_machine();
  return allowed_if(std::exchange(profiler.in_range, false));
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  const Profiler& profiler = profiler_of(params);
  if (profiler.max_ranges <= kMaxSummedRanges) {
    compose_image(profiler.image, profiler.ranges);
  } else {
    image_of_ranges = profiler.image;
    kernels_of_ranges = profiler.ranges;
    ranges_decoded = profiler.ranges.size();
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params* params) {
  params->numTotalRanges = ranges_decoded;
  return CUPTI_SUCCESS;
}

// The samples here are images of ranges, which only a host for ranges will evaluate.
CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params* params) {
  static auto* const kReal =
      reinterpret_cast<decltype(&cuptiProfilerHostEvaluateToGpuValues)>(dlsym(RTLD_NEXT, __func__));
  if (params->pCounterDataImage == image_of_ranges) {
    thread_local std::map<uint64_t, std::vector<uint8_t>> images;
    const auto [image, is_new] =
        images.try_emplace(kernels_of_ranges.at(params->rangeIndex), recording().kernel_counts);
    if (is_new) compose_image(image->second.data(), {image->first});
    params->pCounterDataImage = image->second.data();
    params->rangeIndex = 0;
  }
  const auto evaluate = [params] {
    const CUptiResult result = kReal(params);
    // The recorded pass has no time of its own.
    for (size_t i = 0; i < params->numMetrics; ++i) {
      if (std::string_view(params->ppMetricNames[i]) == "gpu__time_duration.sum")
        params->pMetricValues[i] = kReplayedNanoseconds;
    }
    return result;
  };
  if (const CUptiResult result = evaluate(); result != CUPTI_ERROR_INVALID_PARAMETER) return result;
  static CUpti_Profiler_Host_Object* const kHostForRanges = [] {
    PARAMS(CUpti_Profiler_Host_Initialize_Params, host);
    host.pChipName = recording().chip.c_str();
    CHECK(cuptiProfilerHostInitialize(&host));
    return host.pHostObject;
  }();
  params->pHostObject = kHostForRanges;
  return evaluate();
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  const auto lock = lock_machine();
  Device& device = machine().devices.at(params->deviceIndex);
  params->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object*>(&device);
  return take_counters(device, &device);
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params* params) {
  const auto lock = lock_machine();
  device_of(params).counters_holder = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* params) {
  const bool is_timed = params->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  if (is_timed && (compute_capability() == 75 || compute_capability() == 80))
    return CUPTI_ERROR_NOT_SUPPORTED;
  const uint64_t period = params->samplingInterval;
  if (std::getenv("REPLAY_TELL_PERIOD") != nullptr)
    std::printf("%s %lu\n", is_timed ? "timed" : "clocked",
                is_timed ? period : period * 1'000'000 / kClockKilohertz);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* params) {
  params->counterDataSize = recording().kernel_counts.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* params) {
  std::ranges::copy(recording().kernel_counts, params->pCounterData);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* params) {
  const auto lock = lock_machine();
  device_of(params).unsampled.clear();
  device_of(params).sample_end = now();
  return allowed_if(!std::exchange(device_of(params).is_sampling, true));
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* params) {
  const auto lock = lock_machine();
  return allowed_if(std::exchange(device_of(params).is_sampling, false));
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  auto lock = lock_machine();
  const uint64_t kernels =
      std::erase_if(device_of(params).unsampled, [](uint64_t end) { return end <= now(); });
  device_of(params).sample_start = std::exchange(device_of(params).sample_end, now());
  lock.unlock();
  compose_image(params->pCounterDataImage, {kernels});
  params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* params) {
  params->numTotalSamples = params->numPopulatedSamples = params->numCompletedSamples = ranges_decoded;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params* params) {
  const auto lock = lock_machine();
  const double rate = ticks_per_nanosecond();
  params->startTimestamp = ticks_at(device_of(params).sample_start, rate);
  params->endTimestamp = ticks_at(device_of(params).sample_end, rate);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
