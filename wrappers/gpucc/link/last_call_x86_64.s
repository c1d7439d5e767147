/* Called in place of the exit hook before a tail call. It makes that jump as a call, calls the exit hook, and
   returns for the function. Unwinding skips the function, whose exception table does not have this place. */
.macro gpuprof_call_and_leave
        .cfi_startproc
        .cfi_def_cfa_offset 16
        /* notrack call *(%rsp). The runtime's hook_removal.cpp knows the stub by it. */
        .byte   0x3e, 0xff, 0x14, 0x24
        add     $8, %rsp
        .cfi_def_cfa_offset 8
        /* A shadow stack drops that return address too: rdsspq and incsspq, with r11. */
        xor     %r11d, %r11d
        .byte   0xf3, 0x49, 0x0f, 0x1e, 0xcb
        test    %r11, %r11
        jz      1f
        mov     $1, %r11d
        .byte   0xf3, 0x49, 0x0f, 0xae, 0xeb
1:      call    gpuprof_return
        ret
        .cfi_endproc
.endm

