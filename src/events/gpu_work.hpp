// What a GPU did, as the vendor layer reports it and the spool stores it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpuprof::events {

// The numbers of these two enums are stored in spools.
enum class WorkKind : uint8_t { kernel = 0, copy = 1, memset = 2, gpu_page_faults = 3, cpu_page_fault = 4 };

enum class CopyKind : uint8_t {
  unknown = 0,
  host_to_device = 1,
  device_to_host = 2,
  device_to_device = 3,
  host_to_host = 4,
  peer_to_peer = 5,
  migration_to_device = 6,
  migration_to_host = 7,
  migration_between_devices = 8,
};

inline constexpr std::array<std::string_view, 9> kCopyKindNames = {"unknown",
                                                                   "host to device",
                                                                   "device to host",
                                                                   "device to device",
                                                                   "host to host",
                                                                   "peer to peer",
                                                                   "managed host to device",
                                                                   "managed device to host",
                                                                   "managed device to device"};

inline std::string_view name_of(CopyKind kind) { return kCopyKindNames.at(static_cast<size_t>(kind)); }

struct Extent {
  uint32_t x = 0;
  uint32_t y = 0;
  uint32_t z = 0;
  uint64_t volume() const { return uint64_t{x} * y * z; }
};

// The stream of what the driver does for managed memory. Such work has no context and no launch.
inline constexpr uint32_t kManagedMemoryStream = UINT32_MAX - 1;

struct GpuWork {
  WorkKind kind = WorkKind::kernel;
  CopyKind copy_kind = CopyKind::unknown;
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t stream = 0;
  // Shared with the host call that issued the work.
  uint32_t correlation = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  // Copied or set; for a kernel, its total local memory; for page faults, their number.
  uint64_t bytes = 0;
  // The other side of a peer copy.
  uint32_t peer_context = 0;
  // A copy's memory on the host is not pinned.
  bool is_pageable = false;

  // Kernels only.
  uint32_t name = 0;
  Extent grid{};
  Extent block{};
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t registers = 0;
  // Then CUPTI does not time a replayed kernel, and gives a graph's whole time to its first kernel.
  bool was_serialised = false;

  // These two are not stored. The executable graph that it is part of, or 0.
  uint32_t graph = 0;
  // CUPTI also records the kernels that this one launches.
  bool has_its_children = false;

  bool has_launch() const { return stream != kManagedMemoryStream; }
  bool has_valid_times() const { return start != 0 && end >= start; }
};

// Of two correlation ids. It holds when their 32 bits wrap round.
inline bool is_earlier_call(uint32_t first, uint32_t second) {
  return static_cast<int32_t>(first - second) < 0;
}

struct MemoryChange {
  // As the bytes of a release, for a context that ends.
  static constexpr uint64_t kAll = UINT64_MAX;

  uint64_t ticks = 0;
  uint32_t device = 0;
  uint32_t context = 0;
  uint64_t bytes = 0;
  bool is_release = false;

  uint64_t applied_to(uint64_t in_use) const {
    return is_release ? in_use - std::min(in_use, bytes) : in_use + bytes;
  }
};

// The names of a process's metadata on the last GPU that it turned to.
inline constexpr const char* kGpuName = "GPU name";
inline constexpr const char* kGpuMultiprocessors = "GPU multiprocessors";

struct Gpu {
  // As the process numbers it, under CUDA_VISIBLE_DEVICES.
  uint32_t ordinal = 0;
  // As the host numbers it.
  uint32_t number = 0;
  std::string name;
  std::string uuid;
  uint32_t pci_domain = 0;
  uint32_t pci_bus = 0;
  uint32_t pci_device = 0;
  // Not stored.
  uint32_t multiprocessors = 0;
};

struct GpuContext {
  uint32_t id = 0;
  uint32_t device = 0;
  uint32_t null_stream = 0;
};

}  // namespace gpuprof::events
