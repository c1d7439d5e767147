#include "cuda/copy_sizes.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

// The first arguments of every version of cuMemcpyBatchAsync.
struct BatchArguments {
  const void* destinations;
  const void* sources;
  const size_t* sizes;
  size_t count;
};

template <class Arguments>
bool has_no_bytes(const void* arguments) {
  const auto& call = *static_cast<const Arguments*>(arguments);
  if constexpr (requires { call.ByteCount; }) {
    return call.ByteCount == 0;
  } else if constexpr (requires { call.N; }) {
    return call.N == 0;
  } else if constexpr (requires { call.Width; }) {
    return call.Width == 0 || call.Height == 0;
  } else if constexpr (requires { call.sizes; }) {
    return std::ranges::all_of(std::span(call.sizes, call.count), [](size_t size) { return size == 0; });
  } else if constexpr (requires { call.pCopy->Depth; }) {
    return call.pCopy->WidthInBytes == 0 || call.pCopy->Height == 0 || call.pCopy->Depth == 0;
  } else {
    return call.pCopy->WidthInBytes == 0 || call.pCopy->Height == 0;
  }
}

// An asynchronous function has the same arguments, and then its stream.
constexpr std::pair<std::string_view, EmptinessTest> kEmptinessTests[] = {
    {"cuMemcpy", has_no_bytes<cuMemcpy_params>},
    {"cuMemcpyPeer", has_no_bytes<cuMemcpyPeer_params>},
    {"cuMemcpyHtoD", has_no_bytes<cuMemcpyHtoD_v2_params>},
    {"cuMemcpyDtoH", has_no_bytes<cuMemcpyDtoH_v2_params>},
    {"cuMemcpyDtoD", has_no_bytes<cuMemcpyDtoD_v2_params>},
    {"cuMemcpyDtoA", has_no_bytes<cuMemcpyDtoA_v2_params>},
    {"cuMemcpyAtoD", has_no_bytes<cuMemcpyAtoD_v2_params>},
    {"cuMemcpyHtoA", has_no_bytes<cuMemcpyHtoA_v2_params>},
    {"cuMemcpyAtoH", has_no_bytes<cuMemcpyAtoH_v2_params>},
    {"cuMemcpyAtoA", has_no_bytes<cuMemcpyAtoA_v2_params>},
    {"cuMemcpy2D", has_no_bytes<cuMemcpy2D_v2_params>},
    {"cuMemcpy2DUnaligned", has_no_bytes<cuMemcpy2DUnaligned_v2_params>},
    {"cuMemcpy3D", has_no_bytes<cuMemcpy3D_v2_params>},
    {"cuMemcpy3DPeer", has_no_bytes<cuMemcpy3DPeer_params>},
    {"cuMemcpyBatch", has_no_bytes<BatchArguments>},
    {"cuMemsetD8", has_no_bytes<cuMemsetD8_v2_params>},
    {"cuMemsetD16", has_no_bytes<cuMemsetD16_v2_params>},
    {"cuMemsetD32", has_no_bytes<cuMemsetD32_v2_params>},
    {"cuMemsetD2D8", has_no_bytes<cuMemsetD2D8_v2_params>},
    {"cuMemsetD2D16", has_no_bytes<cuMemsetD2D16_v2_params>},
    {"cuMemsetD2D32", has_no_bytes<cuMemsetD2D32_v2_params>},
};

}  // namespace

EmptinessTest emptiness_test_of(std::string_view name) {
  constexpr std::string_view kAsync = "Async";
  if (name.ends_with(kAsync)) name.remove_suffix(kAsync.size());
  for (const auto& [known, test] : kEmptinessTests) {
    if (known == name) return test;
  }
  return nullptr;
}

}  // namespace gpuprof::cuda
