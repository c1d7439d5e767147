// The hooks that are called as a function's first instruction, and just before it returns or makes a tail call.
// Any register may be live at those points, so only the flags change.
// This is function_hooks.cpp and append() of hooks.hpp;
// whatever is not the common case goes to gpuprof_record_slowly().

#include "runtime/hook_state.h"

#if defined(__CET__)
#include <cet.h>
#else
#define _CET_ENDBR
#endif

// Above rsp once four registers are pushed: our return address, and then the hooked function's.
#define OUR_RETURN 32
#define FRAME 40

#define RET_OPCODE 0xc3

.macro SAVE register
        push    \register
        .cfi_adjust_cfa_offset 8
.endm

.macro RESTORE register
        pop     \register
        .cfi_adjust_cfa_offset -8
.endm

.macro LOAD_SUBJECT is_leave
        mov     OUR_RETURN(%rsp), %rax
.if \is_leave
        // Only a tail call's place is of use.
        cmpb    $RET_OPCODE, (%rax)
        jne     6f
        xor     %eax, %eax
6:      bts     $GPUPROF_LEAVE_BIT, %rax
.endif
.endm

// Leaves the address of the hooked function's frame in rdx, and that of its slot of skipped calls in rcx.
.macro FIND_SKIPPED_SLOT
        lea     FRAME(%rsp), %rdx
        mov     %edx, %ecx
        shr     $4, %ecx
        and     $(1 << GPUPROF_SKIPPED_BITS) - 1, %ecx
        lea     GPUPROF_HOOK_SKIPPED(%r11, %rcx, 8), %rcx
.endm

// These two go on to one of the labels that they are given.
.macro CHECK_ENTER skipped, recorded, unknown
        imul    $GPUPROF_SITE_MULTIPLIER, OUR_RETURN(%rsp), %ecx
        shr     $32 - GPUPROF_SITE_BITS, %ecx
        lea     gpuprof_sites(%rip), %rdx
8:      mov     (%rdx, %rcx, 8), %rax
        test    %rax, %rax
        jz      \unknown
        shr     %rax
        inc     %ecx
        cmp     OUR_RETURN(%rsp), %rax
        jne     8b
        mov     -8(%rdx, %rcx, 8), %rax
        FIND_SKIPPED_SLOT
        test    $1, %al
        jz      9f
        mov     %rdx, (%rcx)
        decq    GPUPROF_HOOK_QUICK_SKIPS(%r11)
        jns     \skipped
        jmp     \unknown
9:      cmp     %rdx, (%rcx)
        jne     \recorded
        movq    $0, (%rcx)
        jmp     \recorded
.endm

.macro CHECK_LEAVE skipped, recorded
        FIND_SKIPPED_SLOT
        cmp     %rdx, (%rcx)
        je      \skipped
        jmp     \recorded
.endm

.macro HOOK name, own_name, is_leave
        .globl  \own_name
        .hidden \own_name
        .globl  \name
        .type   \name, @function
        .p2align 6
\own_name:
\name:
        .cfi_startproc
        _CET_ENDBR
        cmpb    $GPUPROF_HOOKS_OFF, gpuprof_hook_mode(%rip)
        je      2f
        SAVE    %rax
        SAVE    %rdx
        SAVE    %rcx
        SAVE    %r11
        .cfi_remember_state
        // The mode is unknown, and the state may be the parent's.
        jb      3f
        mov     gpuprof_hook_state@gottpoff(%rip), %r11
        mov     %fs:(%r11), %r11
        test    %r11, %r11
        jz      3f
        cmpb    $0, gpuprof_skips_sites(%rip)
        jne     4f
5:      cmpb    $GPUPROF_HOOKS_TSC, gpuprof_hook_mode(%rip)
        jne     3f
        cmpq    $0, GPUPROF_HOOK_BUSY(%r11)
        jne     3f
        lea     FRAME(%rsp), %rdx
        mov     %rdx, GPUPROF_HOOK_BUSY(%r11)
.if !\is_leave
        // A function that was throttled since the check above may have lost its exit hook by now.
        mov     gpuprof_throttles(%rip), %rax
        cmp     %rax, GPUPROF_HOOK_THROTTLES_SEEN(%r11)
        jne     3f
.endif
        mov     GPUPROF_HOOK_CURSOR(%r11), %rcx
        cmp     GPUPROF_HOOK_LIMIT(%r11), %rcx
        jae     3f
        LOAD_SUBJECT \is_leave
        mov     %rax, 8(%rcx)
        mov     %rdx, 16(%rcx)
        rdtsc
        mov     %eax, (%rcx)
        mov     %edx, 4(%rcx)
        add     $GPUPROF_RECORD_BYTES, %rcx
        mov     %rcx, GPUPROF_HOOK_CURSOR(%r11)
        movq    $0, GPUPROF_HOOK_BUSY(%r11)
1:      RESTORE %r11
        RESTORE %rcx
        RESTORE %rdx
        RESTORE %rax
2:      ret
3:      .cfi_restore_state
        LOAD_SUBJECT \is_leave
        lea     FRAME(%rsp), %rdx
        call    record_preserving_registers
        jmp     1b
4:
.if \is_leave
        CHECK_LEAVE 1b, 5b
.else
        CHECK_ENTER 1b, 5b, 3b
.endif
        .cfi_endproc
        .size   \name, . - \name
.endm

        .text
        HOOK    __fentry__, gpuprof_entry_hook, 0
        HOOK    __return__, gpuprof_exit_hook, 1

// For gpucc's prelude to look up. The C library has a __fentry__ too.
        .globl  gpuprof_fentry
        .set    gpuprof_fentry, __fentry__

// x87, SSE, AVX and AVX-512 state, and the size of its standard XSAVE layout.
#define XSAVE_COMPONENTS 0xe7
#define XSAVE_BYTES 2688
#define XSAVE_HEADER 512

// Records rax (kind and subject) and rdx (frame). Changes only rax, rcx, rdx and r11.
        .type   record_preserving_registers, @function
record_preserving_registers:
        .cfi_startproc
        SAVE    %rbp
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        push    %rdi
        push    %rsi
        push    %r8
        push    %r9
        push    %r10
        mov     %rax, %rdi
        mov     %rdx, %rsi
        sub     $XSAVE_BYTES, %rsp
        and     $-64, %rsp
        cmpb    $0, gpuprof_has_xsave(%rip)
        je      1f
        xor     %edx, %edx
.irp offset, 0, 8, 16, 24, 32, 40, 48, 56
        mov     %rdx, XSAVE_HEADER + \offset(%rsp)
.endr
        mov     $XSAVE_COMPONENTS, %eax
        xsave64 (%rsp)
        call    gpuprof_record_slowly
        xor     %edx, %edx
        mov     $XSAVE_COMPONENTS, %eax
        xrstor64 (%rsp)
        jmp     2f
1:      fxsave64 (%rsp)
        call    gpuprof_record_slowly
        fxrstor64 (%rsp)
2:      lea     -40(%rbp), %rsp
        pop     %r10
        pop     %r9
        pop     %r8
        pop     %rsi
        pop     %rdi
        pop     %rbp
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
        .size   record_preserving_registers, . - record_preserving_registers

        .section .note.GNU-stack, "", @progbits
