// Finds and launches the twins that --gpucc-probe gives kernels. It all goes through the driver, so that the
// CUDA runtime's last error stays the program's. Every function may throw Error.
#pragma once

#include <bit>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda/devices.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::cuda {

// Throws if the driver is missing or too old.
void require_driver_for_probes();

// Empty if the thread has no context that lives. An id is never used again.
std::optional<uint32_t> id_of_current_context();
// A primary context keeps its handle when it is reset.
bool is_current(Context context);
uint32_t device_of_current_context();
// The GPU of the current context, if that is its primary one.
std::optional<uint32_t> device_if_primary();

// A handle that means the same to the driver as `stream` does to the program.
inline void* plain_stream(void* stream, bool per_thread) {
  // CU_STREAM_PER_THREAD and CU_STREAM_LEGACY.
  return stream != nullptr ? stream : std::bit_cast<void*>(uintptr_t{per_thread ? 2U : 1U});
}
// Empty while the stream is being captured, and for one that is not valid. An id is never used again.
std::optional<uint32_t> id_of_live_stream(void* stream);

struct Twin {
  void* function = nullptr;
  // Mangled.
  std::string kernel_name;
  // Those of the kernel.
  std::vector<size_t> parameter_sizes{};
  bool stamps_blocks = false;
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  // The kernel's function, if the twin's registers may leave room for fewer blocks than its own.
  void* roomier_kernel = nullptr;

  // False if a block is too large for it, or if only the kernel's blocks would all run at once. They may be
  // waiting for each other.
  bool can_replace(const events::Extent& grid, const events::Extent& block, size_t shared_bytes) const {
    return roomier_kernel == nullptr || has_room_for(grid, block, shared_bytes);
  }
  bool has_room_for(events::Extent grid, events::Extent block, size_t shared_bytes) const;
};

// The function of a cudaKernel_t in the current context, or null.
void* function_of_kernel(const void* kernel);
void* module_of(const void* function);
// Mangled.
std::string name_of_function(const void* function);

// They are listed, as asking for a name that a module lacks is an error which compute-sanitizer reports.
class ModuleTwins {
 public:
  // Those that count at this level, or else those that time themselves.
  explicit ModuleTwins(void* module, std::optional<events::CountLevel> level = {});
  void load_all() const;
  // Loads it. `function` belongs to the module.
  std::optional<Twin> find(const void* function) const;

 private:
  // By the kernel's name. The names last as long as the module.
  std::unordered_map<std::string_view, std::pair<void*, events::TwinName>> twins_;
};

// Those that have been set for the kernel's function since the twin was found.
void copy_attributes(void* function, const Twin& twin);
// These take the numbers of cudaFuncSetAttribute and cudaFuncSetCacheConfig.
void set_attribute(const Twin& twin, int attribute, int value);
void set_cache_preference(const Twin& twin, int preference);

// As cudaLaunchConfig_t is laid out.
struct LaunchConfiguration {
  events::Extent grid;
  events::Extent block;
  size_t shared_bytes = 0;
  void* stream = nullptr;
  const void* attributes = nullptr;
  unsigned attribute_count = 0;

  void make_cooperative();
  // It may start before the work ahead of it in its stream has ended.
  bool may_start_early() const;
};

// False if the driver refuses. Then nothing was launched.
bool launch_twin(const Twin& twin, const LaunchConfiguration& launch, void* const* arguments,
                 const events::ProbeArgument& probe);

}  // namespace gpuprof::cuda
