#include "runtime/sources/probes/call.hpp"

#include <map>
#include <mutex>

namespace gpuprof::runtime {
namespace {

constexpr std::pair<std::string_view, Concern> kConcerns[] = {
    {"cudaLaunchKernel", Concern::launches},
    {"cudaLaunchCooperativeKernel", Concern::launches_cooperatively},
    {"cudaLaunchKernelExC", Concern::launches_with_configuration},
    {"cudaFuncGetAttributes", Concern::loads_kernel},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", Concern::loads_kernel},
    {"cudaFuncSetAttribute", Concern::sets_attribute},
    {"cudaFuncSetCacheConfig", Concern::sets_cache_preference},
    {"cudaUnregisterFatBinary", Concern::unloads_code},
    {"cudaLibraryUnload", Concern::unloads_code},
    {"cudaDeviceReset", Concern::resets_device},
    {"cudaGraphInstantiate", Concern::instantiates_graph},
    {"cudaGraphInstantiateWithFlags", Concern::instantiates_graph},
    {"cudaGraphInstantiateWithParams", Concern::instantiates_graph},
    {"cudaGraphExecUpdate", Concern::updates_graph},
    {"cudaGraphExecKernelNodeSetParams", Concern::updates_node},
    {"cudaGraphExecDestroy", Concern::destroys_graph},
    {"cudaGraphLaunch", Concern::launches_graph},
    {"cudaMemcpy", Concern::copies_bytes},
    {"cudaMemcpyAsync", Concern::copies_bytes},
    {"cudaMemcpyToSymbol", Concern::copies_symbol},
    {"cudaMemcpyToSymbolAsync", Concern::copies_symbol},
    {"cudaMemcpyFromSymbol", Concern::copies_symbol},
    {"cudaMemcpyFromSymbolAsync", Concern::copies_symbol}};

// Each module has its own wrappers, and all of one name share a description.
const WrappedFunction& describe_wrapped(const std::string& name) {
  static auto* mutex = new std::mutex;
  static auto* known = new std::map<std::string, WrappedFunction>;
  const std::lock_guard lock(*mutex);
  const cuda::ApiFunction api = cuda::describe_api_function(known->size() + 1, name, false);
  const auto* row = std::ranges::find(kConcerns, api.name, &std::pair<std::string_view, Concern>::first);
  const Concern concern = row != std::end(kConcerns) ? row->second : Concern::none;
  return known
      ->try_emplace(
          name, WrappedFunction{api, concern,
                                api.name == "cudaUnregisterFatBinary" || api.effect == cuda::Effect::lookup})
      .first->second;
}

}  // namespace

const WrappedFunction& WrappedCall::describe() const {
  const WrappedFunction& description = describe_wrapped(function_.name);
  __atomic_store_n(&function_.description, &description, __ATOMIC_RELEASE);
  return description;
}

}  // namespace gpuprof::runtime
