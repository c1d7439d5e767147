/* gpucc has this assembled into every object, so that the object also works when a bare compiler links it,
   as CMake has one do for CUDA and behind a launcher. The linker keeps one copy for each program or library.
   Its constructor loads late_link.so, unless gpucc has linked the runtime. The build puts the machine's
   gpuprof_code first. */

.macro gpuprof_function name
        .weak   \name
        .hidden \name
        .type   \name, %function
\name:
.endm

/* These stay as the object's own code has them, and are weak if it does not use them. */
.weakref gpuprof_dlsym, dlsym
.weakref gpuprof_dprintf, dprintf
.weakref gpuprof_real_register, __cudaRegisterFunction
.weakref gpuprof_nvtx_injection, InitializeInjectionNvtx2_fnptr
.weak gpuprof_is_linked
.hidden gpuprof_is_linked
.set .Lgpuprof_rtld_now, 2

.pushsection .text.gpuprof_prelude, "axG", %progbits, gpuprof_prelude, comdat
        .p2align 4
        gpuprof_code
.popsection

/* Before any constructor that a program may write. */
.pushsection .init_array.00099, "awG", %init_array, gpuprof_prelude, comdat
        .p2align 3
        .quad   gpuprof_start
.popsection

.pushsection .data.gpuprof_prelude, "awG", %progbits, gpuprof_prelude, comdat
        .p2align 3
/* A gpuprof_module of late_link.c. */
.Lgpuprof_module:
.Lgpuprof_return_hook:
        .quad   .Lgpuprof_idle
.Lgpuprof_note_kernel_stub:
        .quad   .Lgpuprof_idle
        .quad   gpuprof_nvtx_injection
.Lgpuprof_is_linked:
        .quad   gpuprof_is_linked
.Lgpuprof_entry_hook:
        .quad   .Lgpuprof_idle
.Lgpuprof_entry_hook_name:
        .asciz  "gpuprof_fentry"
/* It is looked up, as naming it would draw a warning from a static link. */
.Lgpuprof_dlopen:
        .asciz  "dlopen"
.Lgpuprof_entry:
        .asciz  "gpuprof_link_late"
/* For a program that has been moved to where gpuprof lies elsewhere. */
.Lgpuprof_library_name:
        .asciz  "libgpuprof-link.so"
.Lgpuprof_complaint:
        .asciz  "gpuprof: not recording: put gpuprof's libraries on LD_LIBRARY_PATH, as there is no %s\n"
/* An assembler's command line can define only numbers, so the path comes as .Lg100, .Lg101 and so on. */
.Lgpuprof_library:
        .irpc   tens, 0123456789
        .irpc   ones, 0123456789
        .if     1\tens\ones < .Lgend
        .quad   .Lg1\tens\ones
        .endif
        .endr
        .endr
        .byte   0
.popsection
