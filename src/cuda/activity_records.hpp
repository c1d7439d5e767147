#pragma once

#include <optional>

#include "cuda/activity.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {

// Hands a CUPTI record to `sink` in gpuprof's types. Other kinds of record are passed over.
void translate_record(const CUpti_Activity& record, ActivitySink& sink);
// Some work is held until its launch is known. This is for when no more records will come.
void release_waiting_work(ActivitySink& sink);
bool is_translated(CUpti_ActivityKind kind);
bool is_kernel_kind(CUpti_ActivityKind kind);

// Empty for a record of anything but a kernel, a copy or a memset.
std::optional<events::GpuWork> work_of(const CUpti_Activity& record);
// 0 if it has none, or is not of a kind that is translated.
uint32_t correlation_of(const CUpti_Activity& record);
// Work that CUPTI or we have issued.
bool is_tools_own(const CUpti_Activity& record);

}  // namespace gpuprof::cuda
