// What a call of MPI or of a GPU's runtime means for waiting. Any tool's trace has their names.
#pragma once

#include "events/definitions.hpp"

namespace gpuprof::flows {

enum class CallKind : uint8_t {
  none,
  // These two are no calls: a region that the user or a directive has marked, and the function that a
  // compiler makes of an OpenMP region, in a trace that has no teams.
  annotation,
  parallel_region,
  // Nor are these, which are frames of a sampled stack.
  sampled,
  blocked,
  blocked_on_thread,
  spinning,
  blocked_on_outside,
  asleep,
  // Such as file I/O.
  other_call,
  // Of POSIX threads: for a condition, which may be idling; and at a barrier or mutex, which holds work up.
  waits_for_signal,
  waits_for_turn,
  // Of OpenMP and POSIX threads.
  task,
  team_barrier,
  task_wait,
  lock,
  join,
  nccl_operation,
  nccl_kernel,
  mpi,
  mpi_test,
  mpi_probe,
  mpi_init,
  mpi_finalize,
  window_post,
  window_start,
  window_complete,
  window_wait,
  gpu,
  waits_for_device,
  // Or for an event.
  waits_for_stream,
  polls_gpu,
  makes_stream_wait,
  copies,
  copies_async,
  frees,
  launches_graph,
};

inline bool is_frame(CallKind kind) { return kind >= CallKind::sampled && kind < CallKind::other_call; }
inline bool is_of_threads(CallKind kind) { return kind >= CallKind::task && kind <= CallKind::join; }
inline bool is_signalled(CallKind kind) {
  return kind == CallKind::waits_for_signal || kind == CallKind::waits_for_turn;
}
inline bool is_mpi(CallKind kind) { return kind >= CallKind::mpi && kind < CallKind::gpu; }
inline bool is_gpu(CallKind kind) { return kind >= CallKind::gpu; }
inline bool is_poll(CallKind kind) {
  return kind == CallKind::mpi_test || kind == CallKind::mpi_probe || kind == CallKind::polls_gpu;
}
// Unless it moves data or launches work.
inline bool may_lie_among_polls(CallKind kind) {
  return kind < CallKind::other_call || kind == CallKind::lock || kind == CallKind::mpi ||
         kind == CallKind::gpu;
}

CallKind kind_of_call(const events::Region& region);

}  // namespace gpuprof::flows
