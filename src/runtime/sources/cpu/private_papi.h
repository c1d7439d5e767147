// A copy of PAPI that only the runtime sees. PAPI runs one set for each component and thread, and the program
// may use its own PAPI or shut it down.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define GPUPROF_PRIVATE_PAPI_SYMBOL "gpuprof_private_papi_1"

// Each function returns null, or what went wrong.
struct gpuprof_private_papi {
  const char* (*initialise)(void);
  const char* (*find_event)(const char* name, int* code);
  // These three are for the calling thread.
  const char* (*start)(const int* codes, int count, int* set);
  const char* (*read)(int set, long long* values);
  const char* (*stop)(int set);
};

#ifdef __cplusplus
}
#endif
