#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "channel/sender.hpp"
#include "common/kernel_selection.hpp"
#include "cuda/twins.hpp"
#include "runtime/core/link_api.h"

namespace gpuprof::runtime {

// The process's kernels that have twins. What it gives out is never freed.
class ProbedKernels {
 public:
  struct Name {
    uint32_t id = 0;
    // Those whose blocks are recorded.
    KernelSelection::Picked selected{};
    std::atomic<uint64_t> launches = 0;

    [[gnu::noinline]] bool selects_next_launch();
  };

  struct Kernel {
    cuda::Twin twin;
    Name& name;
  };

  ProbedKernels(channel::Sender& spool, const std::string& selection);

  // These are for the current context, whose id they take, and give null for a kernel that has no twin.
  // `handle` is as `caller` got it.
  const Kernel* of_handle(uint32_t context, const void* handle, const gpuprof_cuda_function& caller);
  const Kernel* of_function(uint32_t context, const void* function);
  // For when code is unloaded, and its handles may come to mean other kernels.
  void forget_handles();

 private:
  enum class Kind { stub, kernel, function };

  struct Key {
    const void* handle;
    uint32_t context;
    Kind kind;
    auto operator<=>(const Key&) const = default;
  };

  struct Recent {
    Key key{};
    uint64_t generation = 0;
    const Kernel* kernel = nullptr;
  };

  std::shared_ptr<const cuda::ModuleTwins> twins_in(uint32_t context, void* module);
  template <class Find>
  const Kernel* known_or(const Key& key, Find find);
  template <class Find>
  [[gnu::noinline]] const Kernel* look_up(const Key& key, Find find);
  Name& name_for(const std::string& mangled);

  channel::Sender& spool_;
  const KernelSelection selection_;
  // It changes whenever handles are forgotten.
  std::atomic<uint64_t> generation_;
  std::mutex modules_mutex_;
  std::map<std::pair<uint32_t, void*>, std::shared_ptr<const cuda::ModuleTwins>> modules_;
  std::mutex mutex_;
  std::map<Key, const Kernel*> known_;
  std::unordered_map<std::string, Name> names_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace gpuprof::runtime
