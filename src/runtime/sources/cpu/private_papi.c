#include "runtime/sources/cpu/private_papi.h"

#include <papi.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names.
pfm_err_t __real_pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t* info);

static bool libpfm_knows_this_cpu(void) {
  for (int pmu = 0;; ++pmu) {
    pfm_pmu_info_t info = {.size = sizeof info};
    const pfm_err_t result = __real_pfm_get_pmu_info(pmu, &info);
    if (result == PFM_ERR_INVAL) return false;
    if (result == PFM_SUCCESS && info.is_present && info.type == PFM_PMU_TYPE_CORE &&
        strcmp(info.name, "ix86arch") != 0)
      return true;
  }
}

// PAPI turns its CPU component off on a CPU that is newer than libpfm, although the kernel's generic events
// would work. There, those pass for the CPU's own.
pfm_err_t __wrap_pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t* info) {
  const pfm_err_t result = __real_pfm_get_pmu_info(pmu, info);
  if (result == PFM_SUCCESS && pmu == PFM_PMU_PERF_EVENT && !libpfm_knows_this_cpu())
    info->type = PFM_PMU_TYPE_CORE;
  return result;
}
// NOLINTEND(bugprone-reserved-identifier)

static const char* failure(int status) { return status >= PAPI_OK ? NULL : PAPI_strerror(status); }

static unsigned long thread_id(void) { return pthread_self(); }

static const char* initialise(void) {
  const int status = PAPI_library_init(PAPI_VER_CURRENT);
  return failure(status < 0 ? status : PAPI_thread_init(thread_id));
}

static const char* find_event(const char* name, int* code) {
  // PAPI crashes in a look-up on a thread that stop() has made it forget.
  const int status = PAPI_register_thread();
  const char* problem = failure(status < 0 ? status : PAPI_event_name_to_code(name, code));
  const PAPI_component_info_t* cpu = PAPI_get_component_info(0);
  return problem != NULL && cpu != NULL && cpu->disabled != 0 ? cpu->disabled_reason : problem;
}

static const char* discard(int set, int status) {
  const int cleaned = PAPI_cleanup_eventset(set);
  const int destroyed = PAPI_destroy_eventset(&set);
  return failure(status < 0 ? status : cleaned < 0 ? cleaned : destroyed);
}

static const char* start(const int* codes, int count, int* set) {
  *set = PAPI_NULL;
  int status = PAPI_create_eventset(set);
  if (status != PAPI_OK) return failure(status);
  for (int i = 0; i < count && status == PAPI_OK; ++i) status = PAPI_add_event(*set, codes[i]);
  if (status == PAPI_OK) status = PAPI_start(*set);
  return status == PAPI_OK ? NULL : discard(*set, status);
}

static const char* read_set(int set, long long* values) { return failure(PAPI_read(set, values)); }

static const char* stop(int set) {
  const char* problem = discard(set, PAPI_stop(set, NULL));
  const int status = PAPI_unregister_thread();
  return problem != NULL ? problem : failure(status);
}

const struct gpuprof_private_papi gpuprof_private_papi_1 = {initialise, find_event, start, read_set, stop};
