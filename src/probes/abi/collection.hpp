// The kernel that sums the cells of areas into host memory, and zeroes them.
#pragma once

#include <cstdint>

namespace gpuprof::events {

struct CollectJob {
  uint64_t area = 0;
  // The address of a CollectedWord for each word.
  uint64_t results = 0;
  uint32_t words = 0;
  uint32_t cells = 0;
  uint64_t cell_bytes = 0;
};
static_assert(sizeof(CollectJob) == 32);

// It is written in one piece.
struct alignas(16) CollectedWord {
  // The kernel never writes this, so the host can see the others arrive.
  static constexpr uint64_t kOnItsWay = UINT64_MAX;

  uint64_t sum = 0;
  uint64_t greatest = kOnItsWay;
};

inline constexpr const char* kCollectKernel = "gpuprof_collect_counts";
// A warp takes a word, and a row of the grid takes a job.
inline constexpr uint32_t kJobsPerLaunch = 32;
inline constexpr uint32_t kWordsPerBlock = 4;

inline constexpr const char* kCollectModule = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry gpuprof_collect_counts(.param .align 8 .b8 jobs[1024]) {
  .reg .b32 %row, %thread, %lane, %word, %words, %cell, %cells, %step, %low, %high;
  .reg .b64 %job, %area, %results, %cell_bytes, %place, %value, %sum, %greatest;
  .reg .pred %p;
  mov.u64 %job, jobs;
  mov.u32 %row, %ctaid.y;
  mad.wide.u32 %job, %row, 32, %job;
  ld.param.u64 %area, [%job];
  ld.param.u64 %results, [%job+8];
  ld.param.u32 %words, [%job+16];
  ld.param.u32 %cells, [%job+20];
  ld.param.u64 %cell_bytes, [%job+24];
  mov.u32 %thread, %tid.x;
  and.b32 %lane, %thread, 31;
  shr.u32 %thread, %thread, 5;
  mov.u32 %word, %ctaid.x;
  mad.lo.u32 %word, %word, 4, %thread;
  setp.ge.u32 %p, %word, %words;
  @%p ret;
  mad.wide.u32 %area, %word, 8, %area;
  mov.u64 %sum, 0;
  mov.u64 %greatest, 0;
  mov.u32 %cell, %lane;
next_cell:
  setp.ge.u32 %p, %cell, %cells;
  @%p bra combine;
  cvt.u64.u32 %place, %cell;
  mad.lo.u64 %place, %place, %cell_bytes, %area;
  ld.global.u64 %value, [%place];
  st.global.u64 [%place], 0;
  add.u64 %sum, %sum, %value;
  max.u64 %greatest, %greatest, %value;
  add.u32 %cell, %cell, 32;
  bra next_cell;
combine:
  mov.u32 %step, 16;
next_step:
  mov.b64 {%low, %high}, %sum;
  shfl.sync.bfly.b32 %low, %low, %step, 31, -1;
  shfl.sync.bfly.b32 %high, %high, %step, 31, -1;
  mov.b64 %value, {%low, %high};
  add.u64 %sum, %sum, %value;
  mov.b64 {%low, %high}, %greatest;
  shfl.sync.bfly.b32 %low, %low, %step, 31, -1;
  shfl.sync.bfly.b32 %high, %high, %step, 31, -1;
  mov.b64 %value, {%low, %high};
  max.u64 %greatest, %greatest, %value;
  shr.u32 %step, %step, 1;
  setp.ne.u32 %p, %step, 0;
  @%p bra next_step;
  // The host may give the area to another launch as soon as it sees the result.
  fence.acq_rel.gpu;
  bar.warp.sync -1;
  min.u64 %greatest, %greatest, 0xfffffffffffffffe;
  mad.wide.u32 %results, %word, 16, %results;
  setp.eq.u32 %p, %lane, 0;
  @%p st.global.v2.u64 [%results], {%sum, %greatest};
  ret;
}
)";

}  // namespace gpuprof::events
