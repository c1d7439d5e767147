// Runs each CMocka case in a process of its own, since CUDA can be initialised only once, and reports as TAP.
#pragma once

// CMocka needs these first.
// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include <papi.h>
#include <stdbool.h>

#include "workload/workload.h"

#ifdef __cplusplus
extern "C" {
#endif

void register_case(const char* name, CMUnitTestFunction function);

#define CASE(name)                                                                               \
  static void name(void** state);                                                                \
  __attribute__((constructor)) static void register_##name(void) { register_case(#name, name); } \
  static void name(__attribute__((unused)) void** state)

#define OK(call) assert_int_equal((call), PAPI_OK)

#define FMA "cuda:::smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
#define WARPS "cuda:::sm__warps_launched.sum"
#define BLOCKS "cuda:::sm__ctas_launched.sum"
#define INSTRUCTIONS "cuda:::sm__inst_executed.sum"
#define MULTI_PASS "cuda:::sm__throughput"

enum { MAX_VALUES = 16 };

// Initialises PAPI for threads, if that has not been done.
void initialise_papi(void);
// The names end with NULL.
int make_set(const char* name, ...);
// The first launch loads the module, and the driver then runs a kernel of its own to set its variables. Only
// sampled events count that kernel.
void warm_up(void);
// The first value.
long long read_set(int set);
long long stop_set(int set);
double as_double(long long bits);
double seconds_now(void);

// Runs `body` and returns what it wrote to standard error.
const char* standard_error_of(void (*body)(void));

#ifdef __cplusplus
}
#endif
