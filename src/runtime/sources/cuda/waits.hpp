#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "cuda/callbacks.hpp"

namespace gpuprof::runtime {

// Records what each of the program's waits is for: the work of a stream or a context, up to some call.
class Waits {
 public:
  struct Target {
    uint64_t scope;
    uint32_t correlation;
  };

  // CUPTI and the driver each have their own.
  struct Ids {
    uint32_t (*of_context)(cuda::Context context);
    uint32_t (*of_stream)(cuda::Context context, void* stream, bool per_thread);
  };

  explicit Waits(Ids ids) : ids_(ids) {}

  // As a call is left. Returns what it waited for.
  std::optional<Target> note(const cuda::ApiCall& call);

 private:
  std::optional<Target> target_of(const cuda::ApiCall& call);
  uint64_t scope_of_stream(const cuda::ApiCall& call, size_t argument) const;

  const Ids ids_;
  std::mutex mutex_;
  std::unordered_map<const void*, Target> events_;
};

}  // namespace gpuprof::runtime
