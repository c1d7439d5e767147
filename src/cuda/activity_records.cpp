#include "cuda/activity_records.hpp"

#include <cstring>

#include "cuda/graphs.hpp"

namespace gpuprof::cuda {
namespace {

using events::CopyKind;
using events::GpuWork;
using events::WorkKind;

// Each later version of these records only adds fields at the end, so the oldest that we support serve.
using KernelRecord = CUpti_ActivityKernel9;
using NestedKernelRecord = CUpti_ActivityCdpKernel;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;
using MemoryRecord = CUpti_ActivityMemory3;
using ManagedRecord = CUpti_ActivityUnifiedMemoryCounter2;
using ContextRecord = CUpti_ActivityContext2;

template <class Record>
GpuWork common_part(const Record& record, WorkKind kind) {
  GpuWork work{.kind = kind,
               .device = record.deviceId,
               .context = record.contextId,
               .stream = record.streamId,
               .correlation = record.correlationId,
               .start = record.start,
               .end = record.end};
  if constexpr (requires { record.graphId; }) work.graph = record.graphId;
  return work;
}

events::Extent extent(int32_t x, int32_t y, int32_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

// The range profiler launches it as a pass ends.
bool is_cuptis_own(const KernelRecord& record) {
  return record.gridX == 1 && record.name != nullptr && std::strcmp(record.name, "WaitNs") == 0;
}

template <class Record>
GpuWork kernel_of(const Record& record) {
  GpuWork work = common_part(record, WorkKind::kernel);
  work.grid = extent(record.gridX, record.gridY, record.gridZ);
  work.block = extent(record.blockX, record.blockY, record.blockZ);
  work.static_shared_bytes = record.staticSharedMemory;
  work.dynamic_shared_bytes = record.dynamicSharedMemory;
  if constexpr (std::is_same_v<Record, NestedKernelRecord>) {
    work.bytes = record.localMemoryTotal;
    work.has_its_children = true;
  } else {
    work.bytes = record.localMemoryTotal_v2;
  }
  work.registers = record.registersPerThread;
  work.was_serialised = record.kind == CUPTI_ACTIVITY_KIND_KERNEL;
  return work;
}

CopyKind copy_kind(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return CopyKind::host_to_device;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return CopyKind::device_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
      return CopyKind::device_to_device;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return CopyKind::host_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return CopyKind::peer_to_peer;
    default:
      return CopyKind::unknown;
  }
}

template <class Record>
GpuWork copy_of(const Record& record) {
  GpuWork work = common_part(record, WorkKind::copy);
  work.copy_kind = copy_kind(record.copyKind);
  work.is_pageable = record.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                     record.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  work.bytes = record.bytes;
  return work;
}

GpuWork peer_copy_of(const PeerCopyRecord& record) {
  GpuWork work = copy_of(record);
  work.peer_context = record.contextId == record.dstContextId ? record.srcContextId : record.dstContextId;
  return work;
}

GpuWork memset_of(const MemsetRecord& record) {
  GpuWork work = common_part(record, WorkKind::memset);
  work.bytes = record.bytes;
  return work;
}

void translate_memory(const MemoryRecord& record, ActivitySink& sink) {
  const CUpti_ActivityMemoryKind kind = record.memoryKind;
  if (kind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && kind != CUPTI_ACTIVITY_MEMORY_KIND_ARRAY &&
      kind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC)
    return;
  // A library's variables are also announced once for no context.
  if (record.contextId == 0) return;
  sink.memory_changed({record.timestamp, record.deviceId, record.contextId, record.bytes,
                       record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE});
}

void translate_managed(const ManagedRecord& record, ActivitySink& sink) {
  GpuWork work{.kind = WorkKind::copy,
               .device = record.srcId,
               .stream = events::kManagedMemoryStream,
               .start = record.start,
               .end = record.end,
               .bytes = record.value};
  switch (record.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      work.copy_kind = CopyKind::migration_to_device;
      work.device = record.dstId;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      work.copy_kind = CopyKind::migration_to_host;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      work.copy_kind = CopyKind::migration_between_devices;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      work.kind = WorkKind::gpu_page_faults;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      // Such a record has no end and no device, and its value is the address of an instruction.
      work = {.kind = WorkKind::cpu_page_fault,
              .stream = work.stream,
              .start = work.start,
              .end = work.start,
              .bytes = 1};
      break;
    default:
      return;
  }
  sink.work_done(work, nullptr);
}

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return *static_cast<const Record*>(static_cast<const void*>(&record));
}

std::optional<uint16_t> ticket_of(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMSET) return {};
  return ticket_of_end_marker(as<MemsetRecord>(record).value, as<MemsetRecord>(record).bytes);
}

// Null for other work.
const char* kernel_name_of(const CUpti_Activity& record) {
  if (!is_kernel_kind(record.kind)) return nullptr;
  const char* const name = record.kind == CUPTI_ACTIVITY_KIND_CDP_KERNEL ? as<NestedKernelRecord>(record).name
                                                                         : as<KernelRecord>(record).name;
  return name != nullptr ? name : "unnamed kernel";
}

void pass_on(const std::vector<GraphBodies::Body>& bodies, ActivitySink& sink) {
  for (const auto& [work, name] : bodies) sink.work_done(work, name ? name->c_str() : nullptr);
}

void translate_work(const CUpti_Activity& record, const GpuWork& work, ActivitySink& sink) {
  const char* const name = kernel_name_of(record);
  if (const std::optional<uint16_t> ticket = ticket_of(record)) {
    if (work.has_valid_times()) pass_on(graph_bodies().end_launch(*ticket, work.start), sink);
  } else if (work.correlation == 0 && work.graph != 0) {
    pass_on(graph_bodies().add_work(
                work.graph, {work, name != nullptr ? std::optional<std::string>(name) : std::nullopt}),
            sink);
  } else if (!is_tools_own(record)) {
    sink.work_done(work, name);
  }
}

}  // namespace

bool is_kernel_kind(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
         kind == CUPTI_ACTIVITY_KIND_CDP_KERNEL;
}

bool is_translated(CUpti_ActivityKind kind) {
  return is_kernel_kind(kind) || kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
         kind == CUPTI_ACTIVITY_KIND_MEMSET || kind == CUPTI_ACTIVITY_KIND_MEMORY2 ||
         kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER || kind == CUPTI_ACTIVITY_KIND_CONTEXT;
}

std::optional<GpuWork> work_of(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return kernel_of(as<KernelRecord>(record));
    case CUPTI_ACTIVITY_KIND_CDP_KERNEL:
      return kernel_of(as<NestedKernelRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return copy_of(as<CopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return peer_copy_of(as<PeerCopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return memset_of(as<MemsetRecord>(record));
    default:
      return {};
  }
}

uint32_t correlation_of(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2) return as<MemoryRecord>(record).correlationId;
  return work_of(record).value_or(GpuWork()).correlation;
}

bool is_tools_own(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_KERNEL || record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    return is_cuptis_own(as<KernelRecord>(record));
  return ticket_of(record).has_value();
}

void translate_record(const CUpti_Activity& record, ActivitySink& sink) {
  if (const std::optional<GpuWork> work = work_of(record)) {
    translate_work(record, *work, sink);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    translate_memory(as<MemoryRecord>(record), sink);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    translate_managed(as<ManagedRecord>(record), sink);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_CONTEXT) {
    const auto& context = as<ContextRecord>(record);
    sink.context_described({context.contextId, context.deviceId, context.nullStreamId});
  }
}

void release_waiting_work(ActivitySink& sink) { pass_on(graph_bodies().give_up(), sink); }

}  // namespace gpuprof::cuda
