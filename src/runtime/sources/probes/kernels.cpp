#include "runtime/sources/probes/kernels.hpp"

#include <dlfcn.h>

#include "common/demangle.hpp"
#include "runtime/core/per_thread.hpp"
#include "runtime/core/picked_labels.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {
namespace {

// The first is seldom typical.
constexpr const char* kUsualSelection = "3";
// A prime, as handles are aligned.
constexpr size_t kRecentKernels = 31;

std::atomic<uint64_t> generations = 0;

}  // namespace

bool ProbedKernels::Name::selects_next_launch() {
  const uint64_t number = ++launches;
  return PickedLabels::is_picked() || selected.includes(number);
}

ProbedKernels::ProbedKernels(channel::Sender& spool, const std::string& selection)
    : spool_(spool),
      selection_(selection.empty() ? kUsualSelection : selection),
      generation_(++generations) {}

template <class Find>
const ProbedKernels::Kernel* ProbedKernels::known_or(const Key& key, Find find) {
  if (key.handle == nullptr) return nullptr;
  // Threads that launch at once would otherwise queue for the lock.
  Recent& recent = per_thread<std::array<Recent, kRecentKernels>>()[reinterpret_cast<uintptr_t>(key.handle) %
                                                                    kRecentKernels];
  const uint64_t generation = generation_.load(std::memory_order_relaxed);
  if (recent.generation != generation || recent.key != key) [[unlikely]]
    recent = {key, generation, look_up(key, find)};
  return recent.kernel;
}

// `find` runs outside the lock, as loading a kernel may wait for the GPU.
template <class Find>
const ProbedKernels::Kernel* ProbedKernels::look_up(const Key& key, Find find) {
  std::unique_lock lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  lock.unlock();
  const StartUpScope loading(StartUp::module_loading);
  const Kernel* kernel = find();
  lock.lock();
  return known_[key] = kernel;
}

std::shared_ptr<const cuda::ModuleTwins> ProbedKernels::twins_in(uint32_t context, void* module) {
  const std::lock_guard lock(modules_mutex_);
  auto& twins = modules_[{context, module}];
  if (!twins) twins = std::make_shared<cuda::ModuleTwins>(module);
  return twins;
}

const ProbedKernels::Kernel* ProbedKernels::of_handle(uint32_t context, const void* handle,
                                                      const gpuprof_cuda_function& caller) {
  // nvcc's own launches pass a cudaKernel_t. The program's calls may pass any kind of handle, and a wrong
  // guess would crash or leave it an error to find, so only stubs are looked up.
  if (caller.name[0] == '_') {
    return known_or({handle, context, Kind::kernel},
                    [&] { return of_function(context, cuda::function_of_kernel(handle)); });
  }
  return known_or({handle, context, Kind::stub}, [&]() -> const Kernel* {
    Dl_info unused;
    void* function = nullptr;
    const bool is_found = dladdr(handle, &unused) != 0 && caller.function_of_stub(&function, handle) == 0;
    return is_found ? of_function(context, function) : nullptr;
  });
}

const ProbedKernels::Kernel* ProbedKernels::of_function(uint32_t context, const void* function) {
  return known_or({function, context, Kind::function}, [&]() -> const Kernel* {
    const std::optional<cuda::Twin> twin = twins_in(context, cuda::module_of(function))->find(function);
    if (!twin) return nullptr;
    const std::lock_guard lock(mutex_);
    return kernels_.emplace_back(new Kernel{*twin, name_for(twin->kernel_name)}).get();
  });
}

ProbedKernels::Name& ProbedKernels::name_for(const std::string& mangled) {
  const auto [entry, is_new] = names_.try_emplace(mangled);
  if (is_new) {
    entry->second.id = names_.size() - 1;
    entry->second.selected = selection_.launches_of(demangled(mangled));
    spool_.add(spool::KernelName{entry->second.id, mangled});
  }
  return entry->second;
}

void ProbedKernels::forget_handles() {
  const std::scoped_lock lock(mutex_, modules_mutex_);
  known_.clear();
  modules_.clear();
  generation_ = ++generations;
}

}  // namespace gpuprof::runtime
