/* The part of the prelude that is x86-64 code. See prelude.s. */

.macro gpuprof_code
        /* The hooks do nothing until gpuprof_start has run, as an ifunc resolver may call them first. */
        gpuprof_function gpuprof_enter
        jmp     *.Lgpuprof_entry_hook(%rip)
        .weakref __return__, gpuprof_return
        gpuprof_function gpuprof_return
        jmp     *.Lgpuprof_return_hook(%rip)
.Lgpuprof_idle:
        .byte   0xf3, 0x0f, 0x1e, 0xfa
        ret

        /* Clang's call that marks a function to hook. It stays if gpucc does not see the code. */
        .ifdef  .Lgsleds
        .weakref __fentry__, gpuprof_mark
        .endif
        gpuprof_function gpuprof_mark
        ret

        /* Never run. GNU ld binds a function that is in the GOT before any resolver runs, and not lazily. */
        .weakref gpuprof_named_enter, __cyg_profile_func_enter
        .weakref gpuprof_named_exit, __cyg_profile_func_exit
        cmpq    $0, gpuprof_named_enter@GOTPCREL(%rip)
        cmpq    $0, gpuprof_named_exit@GOTPCREL(%rip)

        gpuprof_function gpuprof_register_kernel
        .irp    register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
        push    \register
        .endr
        mov     %rsi, %rdi
        call    *.Lgpuprof_note_kernel_stub(%rip)
        .irp    register, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
        pop     \register
        .endr
        jmp     *gpuprof_real_register@GOTPCREL(%rip)

        gpuprof_function gpuprof_start
        /* endbr64, which older assemblers do not know. */
        .byte   0xf3, 0x0f, 0x1e, 0xfa
        cmpq    $0, .Lgpuprof_is_linked(%rip)
        jne     .Lgpuprof_idle
        cmpq    $0, gpuprof_dlsym@GOTPCREL(%rip)
        je      .Lgpuprof_complain
        push    %rax
        xor     %edi, %edi
        lea     .Lgpuprof_dlopen(%rip), %rsi
        call    *gpuprof_dlsym@GOTPCREL(%rip)
        test    %rax, %rax
        jz      1f
        mov     %rax, (%rsp)
        lea     .Lgpuprof_library(%rip), %rdi
        mov     $.Lgpuprof_rtld_now, %esi
        call    *%rax
        test    %rax, %rax
        jnz     3f
        lea     .Lgpuprof_library_name(%rip), %rdi
        mov     $.Lgpuprof_rtld_now, %esi
        call    *(%rsp)
        test    %rax, %rax
        jz      1f
3:      mov     %rax, %rdi
        lea     .Lgpuprof_entry(%rip), %rsi
        call    *gpuprof_dlsym@GOTPCREL(%rip)
1:      pop     %rcx
        test    %rax, %rax
        jz      .Lgpuprof_complain
        push    %rax
        lea     .Lgpuprof_module(%rip), %rdi
        call    *%rax
        /* The entry hook is on only if the exit hook is. */
        lea     .Lgpuprof_idle(%rip), %rax
        cmp     %rax, .Lgpuprof_return_hook(%rip)
        je      2f
        xor     %edi, %edi
        lea     .Lgpuprof_entry_hook_name(%rip), %rsi
        call    *gpuprof_dlsym@GOTPCREL(%rip)
        test    %rax, %rax
        jz      2f
        mov     %rax, .Lgpuprof_entry_hook(%rip)
2:      pop     %rcx
        ret
.Lgpuprof_complain:
        cmpq    $0, gpuprof_dprintf@GOTPCREL(%rip)
        je      .Lgpuprof_idle
        mov     $2, %edi
        lea     .Lgpuprof_complaint(%rip), %rsi
        lea     .Lgpuprof_library(%rip), %rdx
        xor     %eax, %eax
        jmp     *gpuprof_dprintf@GOTPCREL(%rip)
.endm
