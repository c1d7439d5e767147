/* The part of the prelude that is 64-bit Arm code. See prelude.s. "hint 34" marks a target of indirect calls. */

.macro gpuprof_address register, symbol
        adrp    \register, \symbol
        add     \register, \register, :lo12:\symbol
.endm

.macro gpuprof_import register, symbol
        adrp    \register, :got:\symbol
        ldr     \register, [\register, :got_lo12:\symbol]
.endm

.macro gpuprof_jump_through slot
        hint    34
        adrp    x16, \slot
        ldr     x16, [x16, :lo12:\slot]
        br      x16
.endm

.macro gpuprof_code
        /* The hooks do nothing until gpuprof_start has run. */
        gpuprof_function gpuprof_enter
        gpuprof_jump_through .Lgpuprof_entry_hook
        gpuprof_function gpuprof_return
        gpuprof_jump_through .Lgpuprof_return_hook

        gpuprof_function gpuprof_register_kernel
        hint    34
        stp     x29, x30, [sp, -80]!
        stp     x0, x1, [sp, 16]
        stp     x2, x3, [sp, 32]
        stp     x4, x5, [sp, 48]
        stp     x6, x7, [sp, 64]
        mov     x0, x1
        gpuprof_address x16, .Lgpuprof_note_kernel_stub
        ldr     x16, [x16]
        blr     x16
        ldp     x6, x7, [sp, 64]
        ldp     x4, x5, [sp, 48]
        ldp     x2, x3, [sp, 32]
        ldp     x0, x1, [sp, 16]
        ldp     x29, x30, [sp], 80
        gpuprof_import x16, gpuprof_real_register
        br      x16
.Lgpuprof_idle:
        hint    34
        ret

        gpuprof_function gpuprof_start
        hint    34
        gpuprof_address x0, .Lgpuprof_is_linked
        ldr     x0, [x0]
        cbnz    x0, .Lgpuprof_idle
        gpuprof_import x16, gpuprof_dlsym
        cbz     x16, .Lgpuprof_complain
        stp     x29, x30, [sp, -32]!
        mov     x0, 0
        gpuprof_address x1, .Lgpuprof_dlopen
        blr     x16
        cbz     x0, 1f
        mov     x16, x0
        str     x16, [sp, 16]
        gpuprof_address x0, .Lgpuprof_library
        mov     x1, .Lgpuprof_rtld_now
        blr     x16
        cbnz    x0, 3f
        ldr     x16, [sp, 16]
        gpuprof_address x0, .Lgpuprof_library_name
        mov     x1, .Lgpuprof_rtld_now
        blr     x16
        cbz     x0, 1f
3:      gpuprof_address x1, .Lgpuprof_entry
        gpuprof_import x16, gpuprof_dlsym
        blr     x16
        cbz     x0, 1f
        mov     x16, x0
        gpuprof_address x0, .Lgpuprof_module
        blr     x16
        /* The entry hook is on only if the exit hook is. */
        gpuprof_address x0, .Lgpuprof_return_hook
        ldr     x0, [x0]
        adr     x1, .Lgpuprof_idle
        cmp     x0, x1
        b.eq    2f
        mov     x0, 0
        gpuprof_address x1, .Lgpuprof_entry_hook_name
        gpuprof_import x16, gpuprof_dlsym
        blr     x16
        cbz     x0, 2f
        gpuprof_address x1, .Lgpuprof_entry_hook
        str     x0, [x1]
2:      ldp     x29, x30, [sp], 32
        ret
1:      ldp     x29, x30, [sp], 32
.Lgpuprof_complain:
        gpuprof_import x16, gpuprof_dprintf
        cbz     x16, .Lgpuprof_idle
        mov     x0, 2
        gpuprof_address x1, .Lgpuprof_complaint
        gpuprof_address x2, .Lgpuprof_library
        br      x16
.endm
