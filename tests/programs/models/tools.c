// A user's own tool for each of the interfaces, which prints what it has been told.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int kernels;
static int fences;
void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t* id) { *id = 100 + ++kernels; }
void kokkosp_end_parallel_for(uint64_t id) { kernels -= id != 100U + kernels; }
void kokkosp_begin_fence(const char* label, uint32_t device, uint64_t* id) { ++fences; }
void kokkosp_request_tool_settings(uint32_t count, bool* wants_fences) { *wants_fences = false; }
void kokkosp_finalize_library(void) { printf("tool: %d kernels, %d fences\n", kernels, fences); }

// Each region's and task's word must come back as it was set.
static int members;
static int tasks;
static void parallel_begin(uint64_t* task, const void* frame, uint64_t* region) { *region = 42; }
static void implicit_task(int endpoint, uint64_t* region, uint64_t* task, unsigned size, unsigned number,
                          int flags) {
  if (endpoint == 1 && flags == 2 && *region == 42) __atomic_add_fetch(&members, 1, __ATOMIC_RELAXED);
}
static void task_create(uint64_t* parent, const void* frame, uint64_t* task) { *task = 43; }
static void task_schedule(uint64_t* prior, int status) {
  if (status == 1 && *prior == 43) __atomic_add_fetch(&tasks, 1, __ATOMIC_RELAXED);
}
static int initialize(void* (*look_up)(const char*)) {
  int (*const set)(int, void*) = look_up("ompt_set_callback");
  return set(3, parallel_begin) > 1 && set(7, implicit_task) > 1 && set(5, task_create) > 1 &&
         set(6, task_schedule) > 1;
}
static void finalize(void) { printf("tool: %d members, %d tasks\n", members, tasks); }
void* ompt_start_tool(void) {
  static void* tool[] = {initialize, finalize, NULL};
  return tool;
}

static int operations;
static int init(void** context, uint64_t id, int* mask) { return *context = &operations, *mask = 2, 0; }
static int start_event(void* context, void** handle, const uint64_t* type) {
  return *handle = *type == 2 && context == &operations ? context : NULL, 0;
}
static int stop_event(void* handle) { return operations += handle == &operations, 0; }
static int record_state(void) { return 0; }
static int finalize_communicator(void) { return printf("tool: %d collectives\n", operations) < 0; }
const void* ncclProfiler_v5[] = {"counter",  init,         start_event,
                                 stop_event, record_state, finalize_communicator};
