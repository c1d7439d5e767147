// Linked by --gpucc-probe into what calls the CUDA runtime, which may be a private copy. It hands those calls
// to gpuprof's runtime.

#include "gpucc/link/cuda_calls.h"

#include <stddef.h>

#include "runtime/core/link_api.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names.
int cudaGetFuncBySymbol(void** function, const void* stub);

__attribute__((weak)) const char gpuprof_has_probes = 1;

static int bind_context(void);

// The real function is weak, as not every version of CUDA has each.
#define WRAP(name)                                                                                           \
  __attribute__((weak)) gpuprof_cuda_entry __real_##name;                                                    \
  __attribute__((visibility("hidden"))) int __wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c,             \
                                                          uintptr_t d, uintptr_t e, uintptr_t f,             \
                                                          uintptr_t g, uintptr_t h) {                        \
    static struct gpuprof_cuda_function function = {#name, __real_##name, bind_context, cudaGetFuncBySymbol, \
                                                    NULL};                                                   \
    const uintptr_t words[] = {a, b, c, d, e, f, g, h};                                                      \
    return gpuprof_call_cuda(&function, words);                                                              \
  }

GPUPROF_FOR_EACH_CUDA_CALL(WRAP)

static int bind_context(void) {
  int device = 0;
  const int status = __real_cudaGetDevice((uintptr_t)&device, 0, 0, 0, 0, 0, 0, 0);
  return status != 0 ? status : __real_cudaSetDevice(device, 0, 0, 0, 0, 0, 0, 0);
}
// NOLINTEND(bugprone-reserved-identifier)
