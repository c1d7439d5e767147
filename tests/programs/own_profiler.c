// A program that is a CUPTI client itself: own_profiler WAY. Of its 500 kernels it profiles the second and
// the fourth hundred. The ways to reach CUPTI are linked, dlsym, own_clock, and two that come before CUDA's
// first use: early_dlsym and early_buffers.

#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "workload/workload.h"

enum { kBufferBytes = 8192, kLaunches = 100 };

static __typeof__(&cuptiActivityRegisterCallbacks) register_callbacks;
static __typeof__(&cuptiActivityEnable) enable;
static __typeof__(&cuptiActivityDisable) disable;
static __typeof__(&cuptiActivityFlushAll) flush;

static _Atomic uint64_t began;
static atomic_int kernels;
static atomic_int copies;
static atomic_int others;
static atomic_int callbacks;
static atomic_bool checks_times = true;

static void check(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  fprintf(stderr, "CUPTI failed with %d\n", result);
  abort();
}

static void use_imports(void) {
  register_callbacks = cuptiActivityRegisterCallbacks;
  enable = cuptiActivityEnable;
  disable = cuptiActivityDisable;
  flush = cuptiActivityFlushAll;
}

static void look_up(void) {
  *(void**)&register_callbacks = dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks");
  *(void**)&enable = dlsym(RTLD_DEFAULT, "cuptiActivityEnable");
  *(void**)&disable = dlsym(RTLD_DEFAULT, "cuptiActivityDisable");
  *(void**)&flush = dlsym(RTLD_DEFAULT, "cuptiActivityFlushAll");
}

// Like no other clock in its rate and its origin.
static uint64_t own_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 7 * ((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec) + (UINT64_C(1) << 50U);
}

static bool is_on_time(uint64_t start, uint64_t end) {
  uint64_t now = 0;
  check(cuptiGetTimestamp(&now));
  return !checks_times || (began < start && start < end && end < now);
}

static void provide(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = calloc(1, kBufferBytes);
  *size = kBufferBytes;
  *max_records = 0;
}

static void count(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t used) {
  (void)context, (void)stream, (void)size;
  CUpti_Activity* record = NULL;
  while (used > 0 && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    const CUpti_ActivityKernel9* kernel = (const void*)record;
    const CUpti_ActivityMemcpy5* copy = (const void*)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && is_on_time(kernel->start, kernel->end)) {
      ++kernels;
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY && is_on_time(copy->start, copy->end)) {
      ++copies;
    } else {
      ++others;
    }
  }
  free(buffer);
}

static void on_call(void* data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* call) {
  (void)domain, (void)id;
  if (((const CUpti_CallbackData*)call)->callbackSite == CUPTI_API_ENTER) ++*(atomic_int*)data;
}

static void launch_some(void) {
  for (int i = 0; i < kLaunches; ++i) work_launch();
}

static void profile(bool registers) {
  CUpti_SubscriberHandle subscriber = NULL;
  check(cuptiSubscribe(&subscriber, on_call, &callbacks));
  check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                            CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000));
  if (registers) check(register_callbacks(provide, count));
  uint64_t now = 0;
  check(cuptiGetTimestamp(&now));
  began = now;
  check(enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  check(enable(CUPTI_ACTIVITY_KIND_MEMCPY));
  launch_some();
  work_copy_out();
  check(disable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  check(disable(CUPTI_ACTIVITY_KIND_MEMCPY));
  check(cuptiUnsubscribe(subscriber));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const bool registers_early = strcmp(argv[1], "early_buffers") == 0;
  if (registers_early) check(cuptiActivityRegisterCallbacks(provide, count));
  if (strcmp(argv[1], "early_dlsym") == 0) {
    look_up();
    checks_times = false;
  }
  work_initialise();
  if (strcmp(argv[1], "dlsym") == 0) look_up();
  if (flush == NULL) use_imports();
  if (strcmp(argv[1], "own_clock") == 0) check(cuptiActivityRegisterTimestampCallback(own_clock));
  launch_some();
  work_wait();
  for (int round = 0; round < 2; ++round) {
    profile(!registers_early);
    launch_some();
    work_wait();
    check(flush(0));
    printf("%d kernels and %d copy on time, %d others, %d callbacks\n", atomic_exchange(&kernels, 0),
           atomic_exchange(&copies, 0), atomic_exchange(&others, 0), atomic_exchange(&callbacks, 0));
  }
}
