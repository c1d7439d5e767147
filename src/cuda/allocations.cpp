#include "cuda/allocations.hpp"

#include <algorithm>

#include "common/text.hpp"
#include "cuda/twins.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

struct PointerApi {
  Library library;
  GPUPROF_FUNCTION(cuPointerGetAttributes);
};

// Where a function has the address and the size.
enum class Form { gives_address, gives_both, gives_pitch, takes_both, frees, unmaps };

constexpr std::pair<std::string_view, Form> kAllocators[] = {{"cuMemAlloc", Form::gives_address},
                                                             {"cuMemAllocAsync", Form::gives_address},
                                                             {"cuMemAllocFromPoolAsync", Form::gives_address},
                                                             {"cuMemAllocManaged", Form::gives_address},
                                                             {"cuMemAllocHost", Form::gives_address},
                                                             {"cuMemHostAlloc", Form::gives_address},
                                                             {"cuModuleGetGlobal", Form::gives_both},
                                                             {"cuLibraryGetGlobal", Form::gives_both},
                                                             {"cuLibraryGetManaged", Form::gives_both},
                                                             {"cuMemAllocPitch", Form::gives_pitch},
                                                             {"cuMemHostRegister", Form::takes_both},
                                                             {"cuMemMap", Form::takes_both},
                                                             {"cuMemFree", Form::frees},
                                                             {"cuMemFreeAsync", Form::frees},
                                                             {"cuMemFreeHost", Form::frees},
                                                             {"cuMemHostUnregister", Form::frees},
                                                             {"cuMemUnmap", Form::unmaps}};

const auto* allocator_of(const ApiFunction& function) {
  const auto* const found =
      std::ranges::find(kAllocators, function.name, &std::pair<std::string_view, Form>::first);
  return found != std::end(kAllocators) ? found : nullptr;
}

bool brings_foreign_memory(const ApiFunction& function) {
  return contains_any(function.name,
                      {"EnablePeerAccess", "IpcOpenMem", "MemImport", "PoolImport", "MulticastBind",
                       "GetMappedPointer", "GetMappedBuffer", "AddMemAllocNode"});
}

}  // namespace

bool Allocations::concern(const ApiFunction& function) {
  return function.is_driver && (allocator_of(function) != nullptr || brings_foreign_memory(function));
}

void Allocations::note(const ApiCall& call) {
  if (!call.succeeded || call.arguments == nullptr) return;
  if (brings_foreign_memory(call.function)) return note_foreign_memory();
  const auto word = [&](size_t index) { return reinterpret_cast<uint64_t>(call.handle(index)); };
  const auto given = [&](size_t index) {
    return word(index) != 0 ? *static_cast<const uint64_t*>(call.handle(index)) : 0;
  };
  const std::lock_guard lock(mutex_);
  switch (allocator_of(call.function)->second) {
    case Form::gives_address:
      by_address_[given(0)] = {word(1), call.context};
      break;
    case Form::gives_both:
      by_address_[given(0)] = {given(1), call.context};
      break;
    case Form::gives_pitch:
      by_address_[given(0)] = {given(1) * word(3), call.context};
      break;
    case Form::takes_both:
      by_address_[word(0)] = {word(1), call.context};
      break;
    case Form::frees:
      by_address_.erase(word(0));
      break;
    case Form::unmaps:
      by_address_.erase(by_address_.lower_bound(word(0)), by_address_.lower_bound(word(0) + word(1)));
  }
}

void Allocations::note_foreign_memory() {
  const std::lock_guard lock(mutex_);
  has_foreign_memory_ = true;
}

void Allocations::context_ending(Context context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_address_, [&](const auto& entry) { return entry.second.context == context; });
}

Allocations::Reachable Allocations::reachable() const {
  static const auto* const kApi = new PointerApi{driver().library};
  const auto own_device = static_cast<int>(device_of_current_context());
  const std::lock_guard lock(mutex_);
  Reachable reachable{{}, {}, has_foreign_memory_};
  for (const auto& [address, allocation] : by_address_) {
    unsigned type = 0;
    unsigned is_managed = 0;
    unsigned is_mapped = 0;
    int device = -1;
    CUdeviceptr as_seen = 0;
    std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                             CU_POINTER_ATTRIBUTE_MAPPED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                             CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    std::array<void*, 5> values = {&type, &is_managed, &is_mapped, &device, &as_seen};
    // It gives zeros for an address that is no longer valid.
    GPUPROF_CALL(*kApi, cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(), address);
    if (address == 0 || allocation.bytes == 0 || type == 0) continue;
    if (as_seen == 0 || is_mapped == 0 ||
        (type == CU_MEMORYTYPE_DEVICE && is_managed == 0 && device != own_device)) {
      reachable.has_foreign_memory |= device == own_device || as_seen != 0;
    } else {
      (type == CU_MEMORYTYPE_HOST && is_managed == 0 ? reachable.on_host : reachable.on_gpu)
          .push_back({as_seen, allocation.bytes});
    }
  }
  return reachable;
}

}  // namespace gpuprof::cuda
