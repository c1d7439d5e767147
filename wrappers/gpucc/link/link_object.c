// Linked into every program and library that gpucc links.

#include <stddef.h>

#include "runtime/core/link_api.h"

// Before any constructor of the module's own.
__attribute__((constructor(101))) static void note_module(void) { gpuprof_note_module_loaded(); }

// Keeps the objects' prelude from loading the runtime.
__attribute__((weak, visibility("hidden"))) const char gpuprof_is_linked = 1;

// The loader runs a module's ifunc resolvers while it relocates it, when a call through the PLT may lead
// nowhere. So hooks are called through these stubs, which do nothing while their slot in the GOT is still 0.
// NOLINTBEGIN(bugprone-reserved-identifier): the compilers and the linker chose these names.
// They replace the prelude's, which work only once a constructor has run. gpucc's stubs.cpp finds them by
// their places in this section, and the runtime's hook_removal.cpp knows their first bytes on x86-64.
#if defined(__x86_64__)
#define JUMP_IF_BOUND "cmpq $0, \\hook\\()@GOTPCREL(%rip)\nje 2f\njmp *\\hook\\()@GOTPCREL(%rip)\n2: ret\n"
#define IDLE_FUNCTION ".byte 0xf3, 0x0f, 0x1e, 0xfa\nret\n"
#define PROFILER "mcount"
#else
#define JUMP_IF_BOUND \
  "hint 34\nadrp x16, :got:\\hook\nldr x16, [x16, :got_lo12:\\hook]\ncbz x16, 2f\nbr x16\n2: ret\n"
#define IDLE_FUNCTION "hint 34\nret\n"
#define PROFILER "_mcount"
#endif
__asm__(
    ".macro gpuprof_stub name\n"
    ".p2align 5\n"
    ".globl \\name\n"
    ".hidden \\name\n"
    ".type \\name,%function\n"
    "\\name:\n"
    ".endm\n"
    ".macro gpuprof_jump_if_bound hook\n" JUMP_IF_BOUND
    ".endm\n"
    ".pushsection gpuprof_stubs,\"axG\",%progbits,gpuprof_stubs,comdat\n"
    "gpuprof_stub gpuprof_enter\n"
    "gpuprof_jump_if_bound __fentry__\n"
    "gpuprof_stub gpuprof_return\n"
    "gpuprof_stub __wrap___return__\n"
    "gpuprof_jump_if_bound __real___return__\n"
    ".weak __real_" PROFILER
    "\n"
    "gpuprof_stub __wrap_" PROFILER
    "\n"
    "gpuprof_jump_if_bound __real_" PROFILER
    "\n"
    // An idle constructor keeps them from being collected, as their calls may be written after the link.
    ".p2align 5\n"
    "3:\n" IDLE_FUNCTION
    ".section .init_array,\"awG\",%init_array,gpuprof_stubs,comdat\n"
    ".p2align 3\n"
    ".quad 3b\n"
    ".popsection");

// The call is a jump, so the hook sees the hooked function's frame and return address.
#define WRAP_HOOK(name)                                                                          \
  void __real_##name(void* function, void* caller);                                              \
  __attribute__((weak, visibility("hidden"))) void __wrap_##name(void* function, void* caller) { \
    void (*hook)(void*, void*) = __real_##name;                                                  \
    __asm__("" : "+r"(hook));                                                                    \
    if (hook != NULL) hook(function, caller);                                                    \
  }
WRAP_HOOK(__cyg_profile_func_enter)
WRAP_HOOK(__cyg_profile_func_exit)

// The switches of libaco and libco. A context begins with its registers, and `word` has its stack pointer,
// from which the switch pops some bytes.
#define WRAP_SWITCH(name, word, popped)                                                            \
  __attribute__((weak)) void __real_##name(uintptr_t* from, uintptr_t* to);                        \
  __attribute__((weak, visibility("hidden"))) void __wrap_##name(uintptr_t* from, uintptr_t* to) { \
    gpuprof_note_context_switch(from, to, to[word] + (popped));                                    \
    __real_##name(from, to);                                                                       \
  }
#if defined(__x86_64__)
WRAP_SWITCH(acosw, 5, 0)
WRAP_SWITCH(coctx_swap, 13, 8)
#endif
// NOLINTEND(bugprone-reserved-identifier)

// NVTX's static injection. It must be strong to replace NVTX's own null one, and in a group so that it may be
// linked twice.
__asm__(
    ".pushsection .data.gpuprof_nvtx,\"awG\",%progbits,gpuprof_nvtx,comdat\n"
    ".globl InitializeInjectionNvtx2_fnptr\n"
    ".hidden InitializeInjectionNvtx2_fnptr\n"
    ".type InitializeInjectionNvtx2_fnptr,%object\n"
    ".size InitializeInjectionNvtx2_fnptr,8\n"
    ".balign 8\n"
    "InitializeInjectionNvtx2_fnptr: .quad InitializeInjectionNvtx2\n"
    ".popsection");

// With --wrap=__cudaRegisterFunction, this is the one place that can tell the host function that nvcc writes
// for a kernel from a function of the programmer's.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names.

// Weak, because a program without kernels has no CUDA runtime.
__attribute__((weak)) void __real___cudaRegisterFunction(void** binary, const char* host_function,
                                                         char* device_function, const char* name,
                                                         int thread_limit, void* thread, void* block,
                                                         void* block_size, void* grid_size, int* warp_size);

// Weak, because one gpucc may stand inside another.
__attribute__((weak, visibility("hidden"))) void __wrap___cudaRegisterFunction(
    void** binary, const char* host_function, char* device_function, const char* name, int thread_limit,
    void* thread, void* block, void* block_size, void* grid_size, int* warp_size) {
  gpuprof_note_kernel_stub(host_function);
  __real___cudaRegisterFunction(binary, host_function, device_function, name, thread_limit, thread, block,
                                block_size, grid_size, warp_size);
}

// NOLINTEND(bugprone-reserved-identifier)
