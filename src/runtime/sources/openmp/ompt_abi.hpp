// What is used of OMPT, the interface for tools that OpenMP 5 defines.
#pragma once

#include <cstdint>

namespace gpuprof::runtime::ompt {

// A tool's own word for a region or a task.
using Data = uint64_t;
using Function = void (*)();
using Lookup = Function (*)(const char* name);

struct Tool {
  int (*initialize)(Lookup lookup, int initial_device, Data* data);
  void (*finalize)(Data* data);
  Data data;
};
using StartTool = Tool* (*)(unsigned version, const char* runtime);

enum Event : int {
  kParallelBegin = 3,
  kParallelEnd = 4,
  kTaskCreate = 5,
  kTaskSchedule = 6,
  kImplicitTask = 7,
  kSyncRegionWait = 16,
  kMutexReleased = 17,
  kWork = 20,
  kSyncRegion = 23,
  kMutexAcquire = 26,
  kMutexAcquired = 27,
  kNestLock = 28,
  kEvents = 64
};
using SetCallback = int (*)(int event, Function callback);
using GetCallback = int (*)(int event, Function* callback);
using GetTaskInfo = int (*)(int ancestor, int* flags, Data** task, void** frame, Data** parallel,
                            int* thread);

inline constexpr int kBegin = 1;
inline constexpr int kInitialTask = 1;
inline constexpr int kExplicitTask = 4;
inline constexpr int kLeague = 0x40000000;

enum Sync : int {
  kAnyImplicitBarrier = 2,
  kTaskWait = 5,
  kTaskGroup = 6,
  kReduction = 7,
  kWorkshareBarrier = 8,
  kLastBarrier = 9,
  kTeamsBarrier = 10
};
enum Work : int { kLoop = 1, kSections = 2, kSingle = 3, kFirstScheduledLoop = 10, kLastScheduledLoop = 13 };
enum Mutex : int { kCritical = 5, kAtomic = 6, kOrdered = 7 };
enum TaskStatus : int { kComplete = 1, kYield = 2, kCancel = 3, kDetach = 4, kSwitch = 7 };

}  // namespace gpuprof::runtime::ompt
