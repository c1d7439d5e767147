#include "analysis/flows/call_kinds.hpp"

#include "common/function_names.hpp"
#include "common/text.hpp"

namespace gpuprof::flows {

CallKind kind_of_call(const events::Region& region) {
  using enum CallKind;
  const std::string& name = region.name;
  if (events::is_sampled(region))
    return name == events::kBlockedRegion           ? blocked
           : name == events::kBlockedOnThreadRegion ? blocked_on_thread
           : events::is_spinning(region)            ? spinning
           : name == events::kBlockedOnOutsideRegion || name == events::kBlockedOnEitherRegion
               ? blocked_on_outside
           : name == events::kAsleepRegion ? asleep
                                           : sampled;
  if (region.paradigm == events::Paradigm::mpi) {
    if (name == "MPI_Init" || name == "MPI_Init_thread") return mpi_init;
    if (name == "MPI_Finalize") return mpi_finalize;
    if (name == "MPI_Win_post") return window_post;
    if (name == "MPI_Win_start") return window_start;
    if (name == "MPI_Win_complete") return window_complete;
    if (name == "MPI_Win_wait" || name == "MPI_Win_test") return window_wait;
    if (name.starts_with("MPI_Test") && name != "MPI_Test_cancelled") return mpi_test;
    return contains_any(name, {"MPI_Probe", "probe", "MPI_Request_get_status"}) ? mpi_probe : mpi;
  }
  if (is_team_barrier(region)) return region.role == events::RegionRole::task_wait ? task_wait : team_barrier;
  if (is_team_lock(region)) return lock;
  if (region.kind == events::RegionKind::construct)
    return region.role == events::RegionRole::task ? task : annotation;
  if (events::waits_for_signal(region))
    return contains_any(name, {"barrier", "mutex"}) ? waits_for_turn : waits_for_signal;
  if (region.paradigm == events::Paradigm::pthread)
    return region.role == events::RegionRole::thread_wait ? join : other_call;
  if (region.kind == events::RegionKind::kernel)
    return region.paradigm == events::Paradigm::nccl ? nccl_kernel : none;
  if (region.paradigm == events::Paradigm::library && name.starts_with(events::kNcclPrefix))
    return nccl_operation;
  if (region.kind == events::RegionKind::annotation || events::is_start_up(region)) return annotation;
  if (region.kind != events::RegionKind::api_call)
    return outline_label(name).empty() ? none : parallel_region;
  // Other tools record HIP, whose calls have the same names and meanings.
  if (!starts_with_any(name, {"cu", "hip"})) return other_call;
  if (contains_any(name, {"StreamSynchronize", "EventSynchronize"})) return waits_for_stream;
  if (contains(name, "Synchronize")) return waits_for_device;
  if (contains_any(name, {"StreamQuery", "EventQuery"})) return polls_gpu;
  if (contains(name, "StreamWaitEvent")) return makes_stream_wait;
  if (contains(name, "GraphLaunch")) return launches_graph;
  const bool is_async = contains(name, "Async");
  if (contains(name, "Memcpy")) return is_async ? copies_async : copies;
  return contains(name, "Free") && !is_async ? frees : gpu;
}

}  // namespace gpuprof::flows
