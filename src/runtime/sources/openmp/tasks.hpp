// OpenMP's explicit tasks. In a flood, those that run inside another count as a part of it.
#pragma once

#include "runtime/sources/openmp/teams.hpp"

namespace gpuprof::runtime::openmp {

inline constexpr Construct kTaskWait{"taskwait", events::RegionRole::task_wait};
inline constexpr Construct kTaskGroup{"taskgroup", events::RegionRole::task_wait};
inline constexpr Construct kTaskLoop{"taskloop", events::RegionRole::task_wait};

// What goes with a task to the thread that runs it.
struct TaskTicket {
  // 0 if it is not recorded.
  uint64_t call : 23;
  uint64_t creator : 12;
  // 0 if its creation is not recorded.
  uint64_t generation : 29;
};

// The first is for the many tasks of a loop.
TaskTicket describe_tasks(CodeSite site);
TaskTicket create_task(CodeSite site);

// `handle` tells it from the other tasks that the thread is in.
void begin_task(TaskTicket ticket, const void* handle);
// Of the innermost.
void end_task(bool is_complete);

}  // namespace gpuprof::runtime::openmp
