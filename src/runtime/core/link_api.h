// What the object that gpucc links into a program calls in the runtime.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// `function` is the host function that nvcc wrote for a kernel. It is kept out of the trace.
void gpuprof_note_kernel_stub(const void* function);

// A library may be unloaded, and its addresses used again, before the runtime would notice it by itself.
void gpuprof_note_module_loaded(void);

// The thread is about to leave its registers in one context, and go on with another's.
void gpuprof_note_context_switch(const void* from, const void* to, uintptr_t stack_pointer);

// A file calls it if its hooks were left to a link that gpucc did not make.
void gpuprof_note_missing_hooks(void);

// A file with counting twins calls it, with the results of its user's probe. It works when nothing is
// recorded.
void gpuprof_note_counting_twins(const char* results);

// A file with a kernel that gpuprof tune has made faster calls it, with the winner as JSON.
void gpuprof_note_winner(const char* winner);

// The rest is for --gpucc-probe. A module that wraps its CUDA calls defines this.
extern const char gpuprof_has_probes __attribute__((weak));

// On x86-64 and on Arm, any function of up to eight words can be called as this. A dim3 is two words.
// NOLINTNEXTLINE(readability-identifier-naming): a name of C's.
typedef int gpuprof_cuda_entry(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                               uintptr_t);

// A function of one copy of the CUDA runtime, and what else is needed of that copy.
struct gpuprof_cuda_function {
  const char* name;
  gpuprof_cuda_entry* real;
  // Makes current the context that a launch would.
  int (*bind_context)(void);
  int (*function_of_stub)(void** function, const void* stub);
  // Null at first, and then the runtime's.
  const void* description;
};

// Returns what the function would.
int gpuprof_call_cuda(struct gpuprof_cuda_function* function, const uintptr_t* words);

int InitializeInjectionNvtx2(void* export_tables);  // NOLINT(readability-identifier-naming): NVTX's name.
int InitializeInjectionNvtxExtension(const void* module);  // NOLINT(readability-identifier-naming): likewise.

#ifdef __cplusplus
}
#endif
