#include "cuda/range_profiler.hpp"

#include "common/message.hpp"
#include "cuda/counter_scope.hpp"
#include "cuda/profiler_api.hpp"

// Declares the parameters of a range profiler function, for this object.
#define GPUPROF_REQUEST(Function, name)                          \
  GPUPROF_PARAMS(CUpti_RangeProfiler_##Function##_Params, name); \
  (name).pRangeProfilerObject = object_

namespace gpuprof::cuda {

RangeProfiler::RangeProfiler(Context context, Configuration configuration, Ranges ranges, size_t max_ranges)
    : claim_(CounterClaim::on_device(device_of(context))),
      context_(context),
      configuration_(std::move(configuration)) {
  const ContextScope scope(context_);
  GPUPROF_PARAMS(CUpti_RangeProfiler_Enable_Params, enable);
  enable.ctx = reinterpret_cast<CUcontext>(context_);
  GPUPROF_CALL(initialised_profiler(), cuptiRangeProfilerEnable, &enable);
  object_ = enable.pRangeProfilerObject;
  try {
    set_up(ranges, max_ranges);
  } catch (...) {
    release();
    throw;
  }
}

RangeProfiler::~RangeProfiler() { release(); }

void RangeProfiler::set_up(Ranges ranges, size_t max_ranges) {
  std::vector<const char*> names = c_strings(configuration_.metrics);
  GPUPROF_REQUEST(GetCounterDataSize, size);
  size.pMetricNames = names.data();
  size.numMetrics = names.size();
  size.maxNumOfRanges = max_ranges;
  size.maxNumRangeTreeNodes = max_ranges;
  GPUPROF_CALL(profiler(), cuptiRangeProfilerGetCounterDataSize, &size);
  counts_.resize(size.counterDataSize);
  clear_counts();

  GPUPROF_REQUEST(SetConfig, request);
  request.configSize = configuration_.image.size();
  request.pConfig = configuration_.image.data();
  request.counterDataImageSize = counts_.size();
  request.pCounterDataImage = counts_.data();
  request.range = ranges == Ranges::pushed ? CUPTI_UserRange : CUPTI_AutoRange;
  request.replayMode = ranges == Ranges::pushed ? CUPTI_UserReplay : CUPTI_KernelReplay;
  request.maxRangesPerPass = max_ranges;
  request.numNestingLevels = request.minNestingLevel = request.targetNestingLevel = 1;
  GPUPROF_CALL(profiler(), cuptiRangeProfilerSetConfig, &request);
}

void RangeProfiler::clear_counts() {
  GPUPROF_REQUEST(CounterDataImage_Initialize, request);
  request.counterDataSize = counts_.size();
  request.pCounterData = counts_.data();
  GPUPROF_CALL(profiler(), cuptiRangeProfilerCounterDataImageInitialize, &request);
}

void RangeProfiler::begin_pass() {
  const ContextScope scope(context_);
  clear_counts();
  GPUPROF_REQUEST(Start, request);
  const uint64_t before = gpu_wide_reservations();
  GPUPROF_CALL(profiler(), cuptiRangeProfilerStart, &request);
  in_pass_ = true;
  if (gpu_wide_reservations() != before)
    throw Error(Fault::busy, "another process was giving the GPU's counters back");
  ranges_pushed_ = 0;
}

void RangeProfiler::push() {
  const ContextScope scope(context_);
  // Ranges of one name would be taken for one.
  const std::string name = std::to_string(ranges_pushed_);
  GPUPROF_REQUEST(PushRange, request);
  request.pRangeName = name.c_str();
  GPUPROF_CALL(profiler(), cuptiRangeProfilerPushRange, &request);
  in_range_ = true;
  ++ranges_pushed_;
}

void RangeProfiler::pop() {
  const ContextScope scope(context_);
  in_range_ = false;
  GPUPROF_REQUEST(PopRange, request);
  GPUPROF_CALL(profiler(), cuptiRangeProfilerPopRange, &request);
}

size_t RangeProfiler::end_pass() {
  const ContextScope scope(context_);
  in_pass_ = false;
  GPUPROF_REQUEST(Stop, stop);
  GPUPROF_CALL(profiler(), cuptiRangeProfilerStop, &stop);
  GPUPROF_REQUEST(DecodeData, decode);
  GPUPROF_CALL(profiler(), cuptiRangeProfilerDecodeData, &decode);
  GPUPROF_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info);
  info.pCounterDataImage = counts_.data();
  info.counterDataImageSize = counts_.size();
  GPUPROF_CALL(profiler(), cuptiRangeProfilerGetCounterDataInfo, &info);
  if (decode.numOfRangeDropped > 0 || info.numTotalRanges < ranges_pushed_)
    throw Error(Fault::other, "CUPTI dropped counted ranges");
  return info.numTotalRanges;
}

// Each step is tried whatever became of the one before, as only the last frees the counters.
void RangeProfiler::release() noexcept {
  const auto attempt = [&](const auto& step) {
    try {
      const ContextScope scope(context_);
      step();
    } catch (const std::exception& error) {
      tell_user(std::string("while giving the GPU's counters back: ") + error.what());
    }
  };
  if (in_range_) attempt([&] { pop(); });
  if (in_pass_) {
    attempt([&] {
      GPUPROF_REQUEST(Stop, stop);
      GPUPROF_CALL(profiler(), cuptiRangeProfilerStop, &stop);
    });
  }
  attempt([&] {
    GPUPROF_REQUEST(Disable, disable);
    GPUPROF_CALL(profiler(), cuptiRangeProfilerDisable, &disable);
  });
}

}  // namespace gpuprof::cuda

#undef GPUPROF_REQUEST
