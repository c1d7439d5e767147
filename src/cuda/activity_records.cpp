#include "cuda/activity_records.hpp"

#include <cstring>

namespace gpuprof::cuda {
namespace {

using events::CopyKind;
using events::GpuWork;
using events::WorkKind;

// Each later version of these records only adds fields at the end, so the oldest that we support serve.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;
using MemoryRecord = CUpti_ActivityMemory3;
using ManagedRecord = CUpti_ActivityUnifiedMemoryCounter2;
using ContextRecord = CUpti_ActivityContext2;

template <class Record>
GpuWork common_part(const Record& record, WorkKind kind) {
  return {.kind = kind,
          .device = record.deviceId,
          .context = record.contextId,
          .stream = record.streamId,
          .correlation = record.correlationId,
          .start = record.start,
          .end = record.end};
}

events::Extent extent(int32_t x, int32_t y, int32_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

// The range profiler launches it as a pass ends.
bool is_cuptis_own(const KernelRecord& record) {
  return record.gridX == 1 && record.name != nullptr && std::strcmp(record.name, "WaitNs") == 0;
}

GpuWork kernel_of(const KernelRecord& record) {
  GpuWork work = common_part(record, WorkKind::kernel);
  work.grid = extent(record.gridX, record.gridY, record.gridZ);
  work.block = extent(record.blockX, record.blockY, record.blockZ);
  work.static_shared_bytes = record.staticSharedMemory;
  work.dynamic_shared_bytes = record.dynamicSharedMemory;
  work.bytes = record.localMemoryTotal_v2;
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

}  // namespace

void translate_record(const CUpti_Activity& record, ActivitySink& sink) {
  const void* const fields = &record;
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = *static_cast<const KernelRecord*>(fields);
      if (is_cuptis_own(kernel)) return;
      return sink.work_done(kernel_of(kernel), kernel.name != nullptr ? kernel.name : "unnamed kernel");
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sink.work_done(copy_of(*static_cast<const CopyRecord*>(fields)), nullptr);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sink.work_done(peer_copy_of(*static_cast<const PeerCopyRecord*>(fields)), nullptr);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sink.work_done(memset_of(*static_cast<const MemsetRecord*>(fields)), nullptr);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return translate_memory(*static_cast<const MemoryRecord*>(fields), sink);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return translate_managed(*static_cast<const ManagedRecord*>(fields), sink);
    case CUPTI_ACTIVITY_KIND_CONTEXT: {
      const auto& context = *static_cast<const ContextRecord*>(fields);
      return sink.context_described({context.contextId, context.deviceId, context.nullStreamId});
    }
    default:
      return;
  }
}

}  // namespace gpuprof::cuda
