// What both of OpenMP's runtimes are made to report of parallel regions, and of the loops and barriers in
// them.
//
// A worker is not called again after it has reached a region's last barrier. So the thread that forked the
// team leaves the time of the join in each worker's ring, where the worker or the spooler finds it.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "runtime/sources/constructs/flood.hpp"
#include "runtime/sources/constructs/sites.hpp"

namespace gpuprof::runtime::openmp {

inline constexpr Construct kBarrier{"barrier", events::RegionRole::barrier};
inline constexpr Construct kImplicitBarrier{"implicit barrier", events::RegionRole::implicit_barrier};
inline constexpr Construct kLoop{"loop", events::RegionRole::loop};
inline constexpr Construct kSections{"sections", events::RegionRole::sections};
inline constexpr Construct kSingle{"single", events::RegionRole::single};

// Its workers read one line of the cache.
struct alignas(64) Team {
  // For libgomp, which may read the first word of a body's data.
  uintptr_t first_word = 0;
  void (*body)(void*) = nullptr;
  void* data = nullptr;
  const void* library = nullptr;

  uintptr_t address = 0;
  // 0 if it is not recorded.
  uint32_t call = 0;
  uint32_t last_barrier = 0;
  // See spool::TeamRecord.
  uint64_t key = 0;
  // For each thread's number, where it is told of the join.
  std::atomic<uint64_t>** joins = nullptr;

  uint64_t forked = 0;
  uint32_t requested = 0;
  std::vector<std::atomic<uint64_t>*> room_for_joins{};
};

struct TaskId {
  uint32_t creator = 0;
  // 0 for a thread's implicit task.
  uint32_t generation = 0;
};

// A thread's part in a team, which may be gone before the thread has heard of that.
struct Member {
  uintptr_t address = 0;
  uint64_t key = 0;
  bool is_recorded = false;
  bool is_at_end = false;
  uint32_t last_barrier = 0;
  uint32_t number = 0;
  uint32_t size = 0;
  // The call that is open, or 0.
  uint32_t workshare = 0;
  TaskId task{};
};

struct HeldLock {
  uintptr_t address;
  // The rest is 0 if the thread had it already, and the two calls are unless it guards a block.
  uint32_t id;
  uint32_t order;
  uint32_t call;
  uint32_t body;
};

struct RunningTask {
  const void* handle;
  uint32_t call;
  TaskId id;
  TaskId interrupted;
};

struct ThreadState {
  // The outermost first. Only that one can be a worker.
  std::vector<Member> members;
  // Those that it has forked are the first `forks`.
  std::deque<Team> teams;
  size_t forks = 0;
  std::vector<uint32_t> waits;
  std::vector<HeldLock> locks;
  std::vector<RunningTask> tasks;
  uint32_t tasks_created = 0;
  Flood lone_regions;
  Flood acquisitions;
  Flood task_creations;

  // Null outside a team that is recorded.
  Member* member() { return !members.empty() && members.back().is_recorded ? &members.back() : nullptr; }
};

ThreadState& this_thread();

// It has at most `most` threads.
Team& fork_team(CodeSite site, uint32_t most);
void begin_member(const Team& team, uint32_t number, uint32_t size);
void reach_last_barrier();
void join_team();

// A compiler makes a jump of a body's last call, which then returns to where the body was called.
CodeSite site_of_call(uintptr_t return_address, bool is_in_runtime = false);

void begin_workshare(const Construct& construct, CodeSite site);
void end_workshare();

// A barrier, or a wait for tasks.
void begin_wait(const Construct& construct, CodeSite site);
void end_wait();

}  // namespace gpuprof::runtime::openmp
