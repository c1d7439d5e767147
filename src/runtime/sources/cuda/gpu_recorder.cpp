#include "runtime/sources/cuda/gpu_recorder.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "common/signals.hpp"
#include "runtime/sources/cuda/gpu_tracer.hpp"
#include "runtime/sources/probes/probe_tracer.hpp"

namespace gpuprof::runtime {
namespace {

// Probes are instructions, which counters would count.
bool uses_probes(const Settings& settings, channel::Sender& spool) {
  const bool is_asked = settings.kernel_timer == KernelTimer::probes;
  const char* obstacle = nullptr;
  if (&gpuprof_has_probes == nullptr) {
    obstacle = is_asked ? "the program was not linked with --gpucc-probe" : "";
  } else if (settings.kernel_timer == KernelTimer::cupti) {
    obstacle = "";
  } else if (!counters::parse_requested_metrics(settings.metrics, settings.sample).empty()) {
    obstacle = is_asked ? "the GPU's counters or sensors are asked for" : "";
  } else if (!is_asked && dlsym(RTLD_DEFAULT, "PAPI_library_init") != nullptr) {
    obstacle = "the program may count with PAPI; GPUPROF_KERNEL_TIMER=probes overrules that";
  }
  // The program must not find an error of ours there.
  dlerror();
  if (obstacle != nullptr && *obstacle != '\0')
    spool.add(spool::Note{std::string("CUPTI times the kernels, as ") + obstacle});
  return obstacle == nullptr;
}

}  // namespace

std::unique_ptr<GpuRecorder> make_gpu_recorder(channel::Sender& spool, Labels& labels,
                                               const Settings& settings) {
  if (uses_probes(settings, spool)) return std::make_unique<ProbeTracer>(spool, labels, settings.kernels);
  return std::make_unique<GpuTracer>(spool, labels, settings);
}

void describe_gpu(channel::Sender& spool, uint32_t device) {
  const events::Gpu gpu = cuda::describe_device(device);
  spool.add(gpu);
  spool.add(spool::Metadata{events::kGpuName, gpu.name});
  if (gpu.multiprocessors > 0)
    spool.add(spool::Metadata{events::kGpuMultiprocessors, std::to_string(gpu.multiprocessors)});
}

bool is_worker() {
  std::error_code unknown;
  return std::filesystem::equivalent("/proc/self/exe", "/proc/" + std::to_string(getppid()) + "/exe",
                                     unknown);
}

bool wait_with_timeout(std::function<void()> wait) {
  std::packaged_task<void()> task(std::move(wait));
  const std::future<void> done = task.get_future();
  background_thread(std::move(task)).detach();
  return done.wait_for(std::chrono::seconds(10)) != std::future_status::timeout;
}

}  // namespace gpuprof::runtime
