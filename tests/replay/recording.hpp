// The fixtures that record.cpp writes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace replay {

inline constexpr std::array kRecordedMetrics = {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum",
                                                "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum",
                                                "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum",
                                                "smsp__inst_executed.sum",
                                                "sm__warps_launched.sum",
                                                "sm__ctas_launched.sum",
                                                "smsp__thread_inst_executed_per_inst_executed.pct",
                                                "dram__bytes_read.sum"};
// The counter image has one range, and room for this many.
inline constexpr size_t kImageRanges = 4;

struct Callback {
  enum class Kind { enter, leave, resource } kind;
  uint32_t domain;
  uint32_t id;
  uint32_t correlation;
  std::string function;
  // For a call that was written and not recorded.
  const void* arguments = nullptr;
  int result = 0;
};

struct ActivityRecord {
  std::string kernel_name;
  std::vector<uint8_t> bytes;
};

struct Scene {
  std::vector<Callback> callbacks;
  std::vector<ActivityRecord> records;
};

struct Recording {
  std::string chip;
  std::string device_name;
  std::map<std::string, Scene> scenes;
  std::vector<uint8_t> kernel_counts;
};

// From the folder that REPLAY_FIXTURES names.
const Recording& recording();

}  // namespace replay
