#include "cuda/count_channel.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "cuda/callbacks.hpp"
#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

struct CountApi {
  Library library;
  GPUPROF_FUNCTION(cuMemHostRegister);
  GPUPROF_FUNCTION(cuMemsetD8Async);
  GPUPROF_FUNCTION(cuModuleGetGlobal);
};

const CountApi& count_api() {
  static const auto* api = new CountApi{driver().library};
  return *api;
}

// CUPTI's ids of the latest channels' streams, which are not the driver's. No stream has the id 0.
std::array<std::atomic<uint32_t>, 64> channel_streams{};
std::atomic<size_t> channels_made = 0;

}  // namespace

CountChannel::CountChannel() : channel_(channels_made++) {
  const BesideCaptures beside_captures;
  CUstream stream = nullptr;
  GPUPROF_CALL(probe_api(), cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
  stream_ = stream;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  GPUPROF_CALL(probe_api(), cuModuleLoadData, &module, events::kCollectModule);
  GPUPROF_CALL(probe_api(), cuModuleGetFunction, &kernel, module, events::kCollectKernel);
  collect_kernel_ = kernel;
}

void* CountChannel::unseen_stream() const {
  if ((is_listening(Role::tracer) || is_listening(Role::counters)) && !is_stream_noted_) {
    channel_streams[channel_ % channel_streams.size()] = id_of_stream(current_context(), stream_, false);
    is_stream_noted_ = true;
  }
  return stream_;
}

CountChannel::Memory CountChannel::allocate_on_gpu(size_t bytes) const {
  const BesideCaptures beside_captures;
  CUdeviceptr address = 0;
  GPUPROF_CALL(probe_api(), cuMemAlloc, &address, bytes);
  GPUPROF_CALL(count_api(), cuMemsetD8Async, address, 0, bytes, static_cast<CUstream>(unseen_stream()));
  wait();
  return {address};
}

CountChannel::Memory CountChannel::allocate_on_host(size_t bytes) {
  const BesideCaptures beside_captures;
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Error(Fault::other, "there is no host memory for counts");
  CUdeviceptr address = 0;
  GPUPROF_CALL(count_api(), cuMemHostRegister, memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP);
  GPUPROF_CALL(probe_api(), cuMemHostGetDevicePointer, &address, memory, 0);
  return {address, static_cast<std::byte*>(memory)};
}

std::optional<CountChannel::Variable> CountChannel::read_variable(void* module,
                                                                  const std::string& name) const {
  const BesideCaptures beside_captures;
  CUdeviceptr address = 0;
  size_t bytes = 0;
  const CUresult result =
      count_api().cuModuleGetGlobal(&address, &bytes, static_cast<CUmodule>(module), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return {};
  check(result, "cuModuleGetGlobal");
  Variable variable{address, std::string(bytes, '\0')};
  GPUPROF_CALL(probe_api(), cuMemcpyDtoHAsync, variable.contents.data(), address, bytes,
               static_cast<CUstream>(unseen_stream()));
  wait();
  return variable;
}

void CountChannel::write(uint64_t address, uint32_t value) const {
  const BesideCaptures beside_captures;
  GPUPROF_CALL(probe_api(), cuMemcpyHtoDAsync, address, &value, sizeof value,
               static_cast<CUstream>(unseen_stream()));
  wait();
}

void CountChannel::collect(void* stream, std::span<const events::CollectJob> jobs) const {
  constexpr unsigned kThreads = 32 * events::kWordsPerBlock;
  for (std::array<events::CollectJob, events::kJobsPerLaunch> parameter{}; !jobs.empty();) {
    const auto some = jobs.first(std::min(jobs.size(), parameter.size()));
    jobs = jobs.subspan(some.size());
    std::ranges::copy(some, parameter.begin());
    const uint32_t words = std::ranges::max(some, {}, &events::CollectJob::words).words;
    const CUlaunchConfig shape{words / events::kWordsPerBlock + 1,
                               static_cast<unsigned>(some.size()),
                               1,
                               kThreads,
                               1,
                               1,
                               0,
                               static_cast<CUstream>(stream != nullptr ? stream : stream_),
                               nullptr,
                               0};
    void* argument = &parameter;
    GPUPROF_CALL(probe_api(), cuLaunchKernelEx, &shape, static_cast<CUfunction>(collect_kernel_), &argument,
                 nullptr);
  }
}

void CountChannel::wait() const {
  GPUPROF_CALL(probe_api(), cuStreamSynchronize, static_cast<CUstream>(stream_));
}

bool is_work_for_counts(const events::GpuWork& work, const char* kernel_name) {
  const size_t channels = std::min(channels_made.load(), channel_streams.size());
  return channels > 0 &&
         ((kernel_name != nullptr && kernel_name == std::string_view(events::kCollectKernel)) ||
          std::ranges::count(std::span(channel_streams).first(channels), work.stream,
                             [](const auto& id) { return id.load(); }) > 0);
}

}  // namespace gpuprof::cuda
