// What GPU work is called, in traces and in profiles.
#pragma once

#include "common/text.hpp"
#include "decode/process_info.hpp"
#include "symbols/names.hpp"

namespace gpuprof::decode {

// The same for all work of one region.
inline uint64_t region_key(const events::GpuWork& work) {
  return uint64_t{static_cast<uint8_t>(work.kind)} << 32U | work.name;
}

inline events::Region kernel_region(const std::string& mangled) {
  const std::string name = demangled(mangled);
  return events::Region::of(events::paradigm_of_kernel(name), events::RegionRole::kernel, name, mangled,
                            {events::kKernelFile});
}

// Its own name says less than the label of what it was made of.
inline bool takes_label(std::string_view mangled) {
  return contains_any(mangled, {"6Kokkos4Impl", "$_omp_fn$", "__omp_offloading_"});
}

// It lies beside the graph's first kernel, to which CUPTI gives the whole time while it counts.
inline events::Region counted_graph_region() {
  const std::string name = "graph launch, counted as a whole";
  return events::Region::of(events::Paradigm::measurement, events::RegionRole::artificial, name, name);
}

// For all but copies.
inline events::Region region_of_work(const ProcessInfo& info, const events::GpuWork& work) {
  using events::Paradigm, events::Region, events::RegionRole, events::WorkKind;
  if (work.kind == WorkKind::kernel)
    return kernel_region(info.kernel_names.contains(work.name) ? info.kernel_names.at(work.name)
                                                               : "unknown kernel");
  if (work.kind == WorkKind::memset)
    return Region::of(Paradigm::cuda, RegionRole::memset, "memset", "memset", {events::kMemsetFile});
  const std::string name = work.kind == WorkKind::gpu_page_faults ? "GPU page faults" : "CPU page fault";
  return Region::of(Paradigm::cuda, RegionRole::artificial, name, name, {events::kManagedFile});
}

}  // namespace gpuprof::decode
