// CUPTI's SASS metrics and PC sampling, written from its headers and not recorded. REPLAY_CUBIN names the
// kernel's cubin. In each launch, each of its first 64 instructions counts once for each warp in every
// metric, and is sampled once for each stall reason.

#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <span>
#include <utility>

#include "replay/machine.hpp"
#include "workload/cuda_checks.cuh"
#include "workload/workload.h"

namespace replay {
namespace {

constexpr size_t kInstructions = 64;
constexpr size_t kInstructionBytes = 16;
constexpr std::array kStallReasons = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_wait",
                                      "smsp__pcsamp_warps_issue_stalled_wait_not_issued"};

std::vector<CUpti_SassMetrics_Config> configs;

uint64_t checksum() {
  CUpti_GetCubinCrcParams request{CUpti_GetCubinCrcParamsSize, cubin().size(), cubin().data(), 0};
  CHECK(cuptiGetCubinCrc(&request));
  return request.cubinCrc;
}

char* kernel_name() {
  static std::string name = recording().scenes.at("launch").records.at(0).kernel_name;
  return name.data();
}

CUptiResult set_counting(CUcontext context, bool counts) {
  const auto lock = lock_machine();
  const bool counted = std::exchange(reinterpret_cast<Context*>(context)->counts_instructions, counts);
  return counted != counts ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

uint64_t take_launches(CUcontext context) {
  const auto lock = lock_machine();
  return std::exchange(reinterpret_cast<Context*>(context)->counted_launches, 0);
}

}  // namespace

const std::string& cubin() {
  static const std::string kImage = [] {
    const char* path = std::getenv("REPLAY_CUBIN");
    std::ifstream file(path != nullptr ? path : "", std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  }();
  return kImage;
}

}  // namespace replay

using namespace replay;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's
// names.
CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* params) {
  params->metric.metricId = std::hash<std::string_view>()(params->pMetricName);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params* params) {
  FAIL_IF_INJECTED(CUptiResult);
  if (!configs.empty()) return CUPTI_ERROR_INVALID_OPERATION;
  configs.assign(params->pConfigs, params->pConfigs + params->numOfMetricConfig);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsUnsetConfig(CUpti_SassMetricsUnsetConfig_Params* /*params*/) {
  configs.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params* params) {
  return set_counting(params->ctx, true);
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params* params) {
  params->numOfDroppedRecords = take_launches(params->ctx);
  return set_counting(params->ctx, false);
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* params) {
  params->numOfPatchedInstructionRecords = kInstructions;
  params->numOfInstances = configs.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* params) {
  const uint64_t launches = take_launches(params->ctx);
  for (size_t i = 0; i < kInstructions; ++i) {
    CUpti_SassMetrics_Data& record = params->pMetricsData[i];
    record.cubinCrc = checksum();
    record.functionName = kernel_name();
    record.pcOffset = i * kInstructionBytes;
    for (size_t metric = 0; metric < configs.size(); ++metric)
      record.pInstanceValues[metric] = {configs[metric].metricId, launches * WORK_WARPS};
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* /*params*/) {
  FAIL_IF_INJECTED(CUptiResult);
  const auto lock = lock_machine();
  machine().has_pc_sampling = true;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* /*params*/) {
  const auto lock = lock_machine();
  machine().has_pc_sampling = false;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams* params) {
  return set_counting(params->ctx, true);
}
CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams* params) {
  return set_counting(params->ctx, false);
}
CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* /*params*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* params) {
  *params->numStallReasons = kStallReasons.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* params) {
  for (size_t i = 0; i < kStallReasons.size(); ++i) {
    params->stallReasonIndex[i] = 10 + i;
    std::strcpy(params->stallReasons[i], kStallReasons[i]);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* params) {
  auto& data = *static_cast<CUpti_PCSamplingData*>(params->pcSamplingData);
  const auto launches = static_cast<uint32_t>(take_launches(params->ctx));
  data.totalNumPcs = launches > 0 ? kInstructions : 0;
  for (size_t i = 0; i < data.totalNumPcs; ++i) {
    CUpti_PCSamplingPCData& sampled = data.pPcData[i];
    sampled.cubinCrc = checksum();
    sampled.functionName = kernel_name();
    sampled.pcOffset = i * kInstructionBytes;
    sampled.stallReasonCount = kStallReasons.size();
    for (uint32_t reason = 0; reason < kStallReasons.size(); ++reason)
      sampled.stallReason[reason] = {10 + reason, launches};
  }
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
