// Why one thread or stream could not go on before another. docs/waits.md defines each.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gpuprof::flows {

enum class WaitKind : uint8_t {
  late_sender,
  late_receiver,
  barrier,
  all_to_all,
  late_root,
  early_root,
  early_scan,
  nccl,
  window_fence,
  late_post,
  late_complete,
  window_lock,
  late_target,
  finalize,
  gpu_synchronisation,
  implicit_synchronisation,
  gpu_polling,
  launch_queue,
  stream_event,
  default_stream,
  busy_gpu,
  shared_gpu,
  thread,
  thread_barrier,
  lock,
  task,
  thread_join,
  // The rest only order work, and no report counts them.
  init,
  launch,
  own_work,
  stream_order,
  wake_up,
};

struct WaitName {
  std::string_view field;
  std::string_view label;
};

inline constexpr auto kWaitNames = std::to_array<WaitName>({
    {"late_sender", "late sender"},
    {"late_receiver", "late receiver"},
    {"barrier", "barrier"},
    {"all_to_all", "all to all"},
    {"late_root", "late root"},
    {"early_root", "early root"},
    {"early_scan", "early scan"},
    {"nccl_late_rank", "NCCL, late rank"},
    {"window_fence", "window fence"},
    {"late_post", "late post"},
    {"late_complete", "late complete"},
    {"window_lock", "window lock"},
    {"late_target", "late target"},
    {"finalize", "finalize"},
    {"gpu_synchronisation", "GPU, explicit"},
    {"implicit_synchronisation", "GPU, implicit"},
    {"gpu_polling", "GPU, polling"},
    {"launch_queue", "full launch queue"},
    {"stream_event", "stream for event"},
    {"default_stream", "default stream"},
    {"busy_gpu", "stream for room"},
    {"shared_gpu", "stream for process"},
    {"thread", "other thread"},
    {"thread_barrier", "OpenMP barrier"},
    {"lock", "OpenMP lock"},
    {"task", "OpenMP task"},
    {"thread_join", "thread join"},
});

inline bool is_reported(WaitKind kind) { return kind < WaitKind::init; }
inline bool is_for_rank(WaitKind kind) { return kind <= WaitKind::finalize || kind == WaitKind::init; }
inline bool is_collective(WaitKind kind) {
  return kind >= WaitKind::barrier && kind <= WaitKind::window_fence;
}

// No member leaves before the last has come.
inline bool joins_all_ranks(WaitKind kind) {
  using enum WaitKind;
  return kind == barrier || kind == all_to_all || kind == window_fence || kind == finalize || kind == init;
}

// Where one call waits for several things, these get only the time that the others leave.
inline bool takes_the_rest(WaitKind kind) {
  using enum WaitKind;
  return kind == late_receiver || kind == late_target || kind == own_work || kind == stream_order ||
         (kind >= stream_event && kind <= shared_gpu);
}

}  // namespace gpuprof::flows
