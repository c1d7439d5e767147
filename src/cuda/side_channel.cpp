#include "cuda/side_channel.hpp"

#include <atomic>
#include <chrono>
#include <cstring>

#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

constexpr size_t kStagingBytes = 1U << 20U;
// The driver takes this for its highest.
constexpr int kUrgent = -100;

// The clock lets 20 us pass, so that the host is watching when it writes, and so writes just as the timer
// steps.
constexpr const char* kModule = R"(.version 7.0
.target sm_60
.address_size 64
.visible .entry gpuprof_clock(.param .u64 place) {
  .reg .b64 %until, %now, %place;
  .reg .pred %is_early;
  mov.u64 %until, %globaltimer;
  add.u64 %until, %until, 20000;
  ld.param.u64 %place, [place];
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %is_early, %now, %until;
  @%is_early bra again;
  st.volatile.global.u64 [%place], %now;
  ret;
}
.visible .entry gpuprof_move(.param .u64 from, .param .u64 to, .param .u64 bytes) {
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %offset, %bytes, %from, %to, %word;
  .reg .pred %is_beyond, %is_kept;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  mul.wide.u32 %offset, %thread, 8;
  ld.param.u64 %bytes, [bytes];
  setp.ge.u64 %is_beyond, %offset, %bytes;
  @%is_beyond ret;
  ld.param.u64 %from, [from];
  ld.param.u64 %to, [to];
  setp.ne.u64 %is_kept, %to, 0;
  add.u64 %from, %from, %offset;
  add.u64 %to, %to, %offset;
  ld.global.u64 %word, [%from];
  @%is_kept st.global.u64 [%to], %word;
  st.global.u64 [%from], 0;
  ret;
}
)";

CUstream new_stream() {
  CUstream stream = nullptr;
  GPUPROF_CALL(probe_api(), cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, kUrgent);
  return stream;
}

}  // namespace

SideChannel::SideChannel(size_t bytes) : context_(current_context()) {
  const BesideCaptures beside_captures;
  const ProbeApi& api = probe_api();
  copy_stream_ = new_stream();
  clock_stream_ = new_stream();
  GPUPROF_CALL(api, cuStreamGetPriority, static_cast<CUstream>(clock_stream_), &highest_priority_);
  void* pinned = nullptr;
  CUdeviceptr address = 0;
  GPUPROF_CALL(api, cuMemHostAlloc, &pinned, kStagingBytes + sizeof *reading_, CU_MEMHOSTALLOC_DEVICEMAP);
  GPUPROF_CALL(api, cuMemHostGetDevicePointer, &address, pinned, 0);
  staging_ = static_cast<std::byte*>(pinned);
  reading_ = new (staging_ + kStagingBytes) uint64_t(1);
  reading_on_gpu_ = address + kStagingBytes;

  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  GPUPROF_CALL(api, cuModuleLoadData, &module, kModule);
  GPUPROF_CALL(api, cuModuleGetFunction, &kernel, module, "gpuprof_clock");
  clock_kernel_ = kernel;
  GPUPROF_CALL(api, cuModuleGetFunction, &kernel, module, "gpuprof_move");
  move_kernel_ = kernel;

  GPUPROF_CALL(api, cuMemAlloc, &address, bytes);
  memory_ = address;
  clear(0, bytes);
}

void SideChannel::read(size_t offset, std::span<std::byte> bytes) {
  const ContextScope scope(context_);
  const BesideCaptures beside_captures;
  const auto stream = static_cast<CUstream>(copy_stream_);
  for (size_t done = 0; done < bytes.size(); done += kStagingBytes) {
    const size_t size = std::min(kStagingBytes, bytes.size() - done);
    GPUPROF_CALL(probe_api(), cuMemcpyDtoHAsync, staging_, memory_ + offset + done, size, stream);
    GPUPROF_CALL(probe_api(), cuStreamSynchronize, stream);
    std::memcpy(&bytes[done], staging_, size);
  }
}

// A memset may be a kernel, which would wait for a free multiprocessor.
void SideChannel::clear(size_t offset, size_t bytes) {
  const ContextScope scope(context_);
  const BesideCaptures beside_captures;
  const auto stream = static_cast<CUstream>(copy_stream_);
  std::memset(staging_, 0, std::min(kStagingBytes, bytes));
  for (size_t done = 0; done < bytes; done += kStagingBytes)
    GPUPROF_CALL(probe_api(), cuMemcpyHtoDAsync, memory_ + offset + done, staging_,
                 std::min(kStagingBytes, bytes - done), stream);
  GPUPROF_CALL(probe_api(), cuStreamSynchronize, stream);
}

void SideChannel::move(void* stream, size_t from, std::optional<size_t> to, size_t bytes) const {
  // Small and urgent blocks get past the kernels of other streams.
  constexpr unsigned kThreads = 32;
  CUlaunchAttribute urgent{CU_LAUNCH_ATTRIBUTE_PRIORITY, {}, {.priority = highest_priority_}};
  const auto blocks = static_cast<unsigned>((bytes / sizeof(uint64_t) + kThreads - 1) / kThreads);
  const CUlaunchConfig shape{blocks, 1, 1, kThreads, 1, 1, 0, static_cast<CUstream>(stream), &urgent, 1};
  uint64_t values[] = {memory_ + from, to ? memory_ + *to : 0, bytes};
  void* arguments[] = {&values[0], &values[1], &values[2]};
  GPUPROF_CALL(probe_api(), cuLaunchKernelEx, &shape, static_cast<CUfunction>(move_kernel_), arguments,
               nullptr);
}

// The reading is late by the time that a write takes to cross the bus, which is less than the news of a
// kernel's end takes. So no kernel seems to start before its launch, or to end after a wait for it.
std::optional<SideChannel::ClockReading> SideChannel::read_clock(uint64_t (*ticks)()) {
  // On a GPU that other processes share, every one takes longer than a single wait.
  if (const auto now = std::chrono::steady_clock::now(); std::atomic_ref(*reading_).load() == 0)
    return await_reading(ticks, now);
  const ContextScope scope(context_);
  const BesideCaptures beside_captures;
  std::atomic_ref(*reading_).store(0);
  const CUlaunchConfig one_thread{1, 1, 1, 1, 1, 1, 0, static_cast<CUstream>(clock_stream_), nullptr, 0};
  void* argument = &reading_on_gpu_;
  const auto before = std::chrono::steady_clock::now();
  GPUPROF_CALL(probe_api(), cuLaunchKernelEx, &one_thread, static_cast<CUfunction>(clock_kernel_), &argument,
               nullptr);
  return await_reading(ticks, before);
}

std::optional<SideChannel::ClockReading> SideChannel::await_reading(
    uint64_t (*ticks)(), std::chrono::steady_clock::time_point unwritten_at) {
  auto now = std::chrono::steady_clock::now();
  for (const auto deadline = now + std::chrono::microseconds(500); now < deadline;
       now = std::chrono::steady_clock::now()) {
    if (const uint64_t nanoseconds = std::atomic_ref(*reading_).load(); nanoseconds != 0)
      return ClockReading{nanoseconds, ticks(), std::chrono::steady_clock::now() - unwritten_at};
    unwritten_at = now;
  }
  return {};
}

}  // namespace gpuprof::cuda
