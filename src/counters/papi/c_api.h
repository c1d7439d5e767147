// How the PAPI component reaches the counters: one table of C functions in libgpuprof-gpu.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A change that the component would notice needs a new name.
#define GPUPROF_COUNTERS_SYMBOL "gpuprof_counters_1"

enum gpuprof_status {
  GPUPROF_OK,
  GPUPROF_UNKNOWN_EVENT,
  GPUPROF_DOES_NOT_FIT,
  GPUPROF_NOT_PERMITTED,
  GPUPROF_BUSY,
  GPUPROF_UNSUPPORTED,
  GPUPROF_NO_MEMORY,
  GPUPROF_FAILED,
};

// The texts stay valid until the process ends.
struct gpuprof_event_info {
  // As it was given or is listed, without "cuda:::".
  const char* name;
  const char* description;
  const char* unit;
  // What :stat may be, the default first and separated by ", "; or "".
  const char* stats;
  int is_double;
  int is_additive;
  int is_instantaneous;
};

struct gpuprof_event_set;

struct gpuprof_counters {
  // Why this thread's last call failed, with the remedy if there is one.
  const char* (*last_error)(void);
  // Initialises CUDA, and makes no context.
  enum gpuprof_status (*open)(void);
  void (*close)(void);
  // That of the first GPU, such as "GH100"; or "".
  const char* (*chip)(void);

  // The listed events have the ids from 0 to one less than `count`.
  enum gpuprof_status (*list_events)(uint32_t* count);
  enum gpuprof_status (*find_event)(const char* name, uint32_t* id);
  enum gpuprof_status (*describe_event)(uint32_t id, struct gpuprof_event_info* info);
  // Whether the event also takes :mode=sampled.
  int (*can_be_sampled)(uint32_t id);

  enum gpuprof_status (*create_set)(const uint32_t* ids, size_t count, struct gpuprof_event_set** set);
  void (*destroy_set)(struct gpuprof_event_set* set);
  enum gpuprof_status (*start)(struct gpuprof_event_set* set);
  enum gpuprof_status (*read)(struct gpuprof_event_set* set, long long* values);
  enum gpuprof_status (*reset)(struct gpuprof_event_set* set);
  enum gpuprof_status (*stop)(struct gpuprof_event_set* set);
};

#ifdef __cplusplus
}
#endif
