// What is used of NCCL's interface for a profiler, in its versions 4 to 6. NCCL installs no header for it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuprof::runtime::nccl {

enum EventType : int {
  kGroup = 1 << 0,
  kCollective = 1 << 1,
  kPointToPoint = 1 << 2,
  kProxyOperation = 1 << 3,
  kProxyStep = 1 << 4,
  kKernelChannel = 1 << 6,
  kNetPlugIn = 1 << 7,
  kGroupCall = 1 << 8,
  kCollectiveCall = 1 << 9,
  kPointToPointCall = 1 << 10,
  kKernelLaunch = 1 << 11,
};

struct Collective {
  // Among those of its function on its communicator.
  uint64_t number;
  const char* function;
  const void* from;
  void* to;
  size_t count;
  int root;
  const char* type;
};

struct PointToPoint {
  const char* function;
  void* buffer;
  const char* type;
  size_t count;
  int peer;
};

struct Event {
  // In version 4 only its low byte is set.
  uint64_t type;
  void* parent;
  int rank;
  union {
    Collective collective;
    PointToPoint point_to_point;
  };
};

// Each function returns 0 for success.
using InitV4 = int (*)(void** context, int* mask, const char* name, uint64_t id, int hosts, int ranks,
                       int rank, void* logger);
using Init = int (*)(void** context, uint64_t id, int* mask, const char* name, int hosts, int ranks, int rank,
                     void* logger);

struct Profiler {
  const char* name;
  union {
    InitV4 init_v4;
    Init init;
  };
  int (*start_event)(void* context, void** handle, Event* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

}  // namespace gpuprof::runtime::nccl
