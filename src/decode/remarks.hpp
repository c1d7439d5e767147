// What a trace and a profile say of how their process was recorded.
#pragma once

#include "decode/process_info.hpp"

namespace gpuprof::decode {

struct Remark {
  std::string text;
  // From the time of the run.
  bool is_known_to_user = false;
};

// What was not recorded, and what else a reader should know.
struct Remarks {
  std::vector<Remark> gaps{};
  std::vector<Remark> notes{};
};

// What the decoders count for them.
struct Tally {
  uint64_t kernels_without_times = 0;
  uint64_t copies_without_times = 0;
  uint64_t kernels_untimed_by_counting = 0;
  uint64_t kernels_timed_by_replay = 0;
  uint64_t repairs = 0;
  uint64_t splits = 0;
  uint64_t samples = 0;
  uint64_t incomplete_samples = 0;
  // Calls that issued work of which there is no record, and those that may have, after the last that has one.
  uint64_t launches_without_work = 0;
  uint64_t unanswered_launches = 0;
  uint64_t work_without_launch = 0;
  // Its time on the host's clock came out earlier than its launch's.
  uint64_t moved_work = 0;
  uint64_t furthest_move = 0;
  uint64_t stray_counts = 0;
  uint64_t ranges_left_out = 0;

  // False for work that is left out for want of times.
  bool admits(const events::GpuWork& work);
};

Remarks remarks_on(const ProcessInfo& info, const Tally& tally, uint64_t throttled_functions);

}  // namespace gpuprof::decode
