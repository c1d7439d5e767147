#include "counters/probed/launched_kernels.hpp"

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

namespace gpuprof::counters {
namespace {

struct LaunchedKernels {
  std::mutex mutex;
  std::atomic<uint64_t> generation = 0;
  std::set<std::pair<cuda::Context, void*>> known;
  // By context and level.
  std::map<cuda::Context, std::array<std::vector<void*>, 3>> untaken;
};

LaunchedKernels& launched_kernels() {
  static auto* shared = new LaunchedKernels;
  return *shared;
}

}  // namespace

void note_launched_kernel(void* handle) {
  LaunchedKernels& shared = launched_kernels();
  // A prime, as handles are aligned.
  thread_local std::array<std::tuple<cuda::Context, void*, uint64_t>, 31> recent{};
  const cuda::Context context = cuda::current_context();
  const std::tuple key(context, handle, shared.generation.load());
  if (std::exchange(recent[reinterpret_cast<uintptr_t>(handle) % recent.size()], key) == key) return;
  const std::lock_guard lock(shared.mutex);
  if (!shared.known.emplace(context, handle).second) return;
  for (std::vector<void*>& handles : shared.untaken[context]) handles.push_back(handle);
}

std::vector<void*> take_launched_kernels(cuda::Context context, events::CountLevel level) {
  LaunchedKernels& shared = launched_kernels();
  const std::lock_guard lock(shared.mutex);
  return std::exchange(shared.untaken[context].at(static_cast<size_t>(level)), {});
}

void forget_launched_kernels() {
  LaunchedKernels& shared = launched_kernels();
  const std::lock_guard lock(shared.mutex);
  ++shared.generation;
  shared.known.clear();
  shared.untaken.clear();
}

}  // namespace gpuprof::counters
