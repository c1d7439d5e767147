// The hooks that are called as a function's first instruction, and just before it returns or makes a tail call.
// Any register may be live at those points, so only the flags change.
// This is function_hooks.cpp and append() of hooks.hpp;
// whatever is not the common case goes to gpuprof_record_slowly().

#include "runtime/hooks/hook_state.h"

#if defined(__CET__)
#include <cet.h>
#else
#define _CET_ENDBR
#endif

// Above rsp once four registers are pushed: our return address, and then the hooked function's.
#define OUR_RETURN 32
#define FRAME 40

// The kinds of hook. A trampoline calls the last, whose return address lies where the function's did.
#define ENTRY 0
#define EXIT 1
#define AFTER_TAIL_CALLS 2

#define RET_OPCODE 0xc3
#define POP_R10 0x5a41

.macro SAVE register
        push    \register
        .cfi_adjust_cfa_offset 8
.endm

.macro RESTORE register
        pop     \register
        .cfi_adjust_cfa_offset -8
.endm

// Only a tail call's place is of use. With one, an exit hook goes on at `tail_call`, with it in rax.
.macro LOAD_SUBJECT kind, tail_call
.if \kind == AFTER_TAIL_CALLS
        mov     $GPUPROF_TAIL_CALLS_RETURNED, %eax
.else
        mov     OUR_RETURN(%rsp), %rax
.endif
.if \kind == EXIT
        cmpb    $RET_OPCODE, (%rax)
        jne     \tail_call
        xor     %eax, %eax
.endif
.endm

.macro ADD_KIND kind
.if \kind != ENTRY
        bts     $GPUPROF_LEAVE_BIT, %rax
.endif
.endm

.macro LOAD_FRAME kind
.if \kind == AFTER_TAIL_CALLS
        lea     OUR_RETURN(%rsp), %rdx
.else
        lea     FRAME(%rsp), %rdx
.endif
.if \kind == ENTRY
        // A nested function, such as Fortran's after CONTAINS, saves r10 around its call of the hook.
        mov     OUR_RETURN(%rsp), %rcx
        cmpw    $POP_R10, (%rcx)
        jne     30f
        add     $8, %rdx
30:
.endif
.endm

.macro LOAD_STATE
        mov     gpuprof_hook_state@gottpoff(%rip), %r11
        mov     %fs:(%r11), %r11
.endm

// follow_tail_call() for a pair that it has seen, with the jump in rax. Changes rcx, rdx and r11.
.macro FOLLOW_TAIL_CALL unknown
        mov     FRAME(%rsp), %rdx
        lea     gpuprof_trampolines(%rip), %r11
        mov     %rdx, %rcx
        sub     %r11, %rcx
        cmp     $GPUPROF_TRAMPOLINES * GPUPROF_TRAMPOLINE_BYTES, %rcx
        mov     $GPUPROF_TAIL_CALLS_RETURNED, %ecx
        cmovb   %rcx, %rdx
        lea     (%rax, %rdx), %ecx
        imul    $GPUPROF_SITE_MULTIPLIER, %ecx, %ecx
        shr     $32 - GPUPROF_TRAMPOLINE_BITS, %ecx
        imul    $GPUPROF_TRAMPOLINE_BYTES, %ecx, %ecx
        lea     gpuprof_tail_calls(%rip), %r11
        sub     $GPUPROF_TRAMPOLINE_BYTES, %rcx
20:     add     $GPUPROF_TRAMPOLINE_BYTES, %rcx
        cmpq    $0, (%r11, %rcx)
        je      \unknown
        cmp     %rdx, (%r11, %rcx)
        jne     20b
        cmp     %rax, 8(%r11, %rcx)
        jne     20b
        cmp     $GPUPROF_TAIL_CALLS_RETURNED, %rdx
        je      21f
        lea     gpuprof_trampolines + GPUPROF_TRAMPOLINE_ENTRY(%rip), %r11
        add     %r11, %rcx
        mov     %rcx, FRAME(%rsp)
21:
.endm

// Leaves the address of the hooked function's frame in rdx, and that of its slot of skipped calls in rcx.
.macro FIND_SKIPPED_SLOT kind
        LOAD_FRAME \kind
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
        FIND_SKIPPED_SLOT ENTRY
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
        FIND_SKIPPED_SLOT EXIT
        cmp     %rdx, (%rcx)
        je      \skipped
        jmp     \recorded
.endm

.macro HOOK name, kind
        .globl  \name
        .hidden \name
        .type   \name, @function
        .p2align 6
\name:
        .cfi_startproc
        // A function that calls its exit hook has restored its registers, and its own unwind table still looks for
        // them where the hook writes. So unwinders are led past it, to its caller.
.if \kind == EXIT
        .set    .Lcfa_offset, 16
.else
        .set    .Lcfa_offset, 8
.endif
        .cfi_def_cfa_offset .Lcfa_offset
        _CET_ENDBR
        cmpb    $GPUPROF_HOOKS_OFF, gpuprof_hook_mode(%rip)
.if \kind != AFTER_TAIL_CALLS
        je      11f
.endif
        SAVE    %rax
        SAVE    %rdx
        SAVE    %rcx
        SAVE    %r11
        .cfi_remember_state
        // If the mode is unknown, the state may be the parent's.
        jbe     3f
        LOAD_STATE
        test    %r11, %r11
        jz      3f
.if \kind != AFTER_TAIL_CALLS
        cmpb    $0, gpuprof_skips_sites(%rip)
        jne     4f
.endif
5:      cmpb    $GPUPROF_HOOKS_TSC, gpuprof_hook_mode(%rip)
        jne     3f
        cmpq    $0, GPUPROF_HOOK_BUSY(%r11)
        jne     3f
        LOAD_FRAME \kind
        mov     %rdx, GPUPROF_HOOK_BUSY(%r11)
.if \kind == ENTRY
        // A function that was throttled since the check above may have lost its exit hook by now.
        mov     gpuprof_throttles(%rip), %rax
        cmp     %rax, GPUPROF_HOOK_THROTTLES_SEEN(%r11)
        jne     3f
        mov     %rdx, %rax
        sub     GPUPROF_HOOK_STACK_BOTTOM(%r11), %rax
        cmp     GPUPROF_HOOK_STACK_BYTES(%r11), %rax
        jae     13f
.endif
14:     mov     GPUPROF_HOOK_CURSOR(%r11), %rcx
        cmp     GPUPROF_HOOK_LIMIT(%r11), %rcx
        jae     3f
        LOAD_SUBJECT \kind, 7f
6:      ADD_KIND \kind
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
        ret
3:      .cfi_restore_state
        LOAD_SUBJECT \kind, 10f
10:     ADD_KIND \kind
        LOAD_FRAME \kind
        call    record_preserving_registers
        jmp     1b
.if \kind == ENTRY
4:      CHECK_ENTER 1b, 5b, 3b
        // HookState::may_begin_fiber()
13:     mov     GPUPROF_HOOK_FIBER_FRAME(%r11), %rax
        sub     %rdx, %rax
        add     $GPUPROF_NEAR_FRAME_BYTES, %rax
        cmp     $2 * GPUPROF_NEAR_FRAME_BYTES, %rax
        jae     3b
        mov     %rdx, GPUPROF_HOOK_FIBER_FRAME(%r11)
        jmp     14b
.elseif \kind == EXIT
4:      CHECK_LEAVE 1b, 5b
7:      FOLLOW_TAIL_CALL 3b
        LOAD_STATE
        LOAD_FRAME \kind
        mov     GPUPROF_HOOK_CURSOR(%r11), %rcx
        jmp     6b
.endif
.if \kind != AFTER_TAIL_CALLS
        // HookState::note_missed_calls()
        .cfi_def_cfa_offset .Lcfa_offset
11:     SAVE    %r11
        LOAD_STATE
        test    %r11, %r11
        jz      12f
        movb    $1, GPUPROF_HOOK_MISSED_CALLS(%r11)
        movq    $0, GPUPROF_HOOK_LIMIT(%r11)
        cmp     %rsp, GPUPROF_HOOK_MISSED_FRAME(%r11)
        jbe     15f
12:     RESTORE %r11
        ret
        .cfi_adjust_cfa_offset 8
15:     cmp     %rsp, GPUPROF_HOOK_STACK_TOP(%r11)
        jbe     12b
        // The frame lies above r11 and our return address.
        mov     %rsp, GPUPROF_HOOK_MISSED_FRAME(%r11)
        addq    $16, GPUPROF_HOOK_MISSED_FRAME(%r11)
        jmp     12b
.endif
        .cfi_endproc
        .size   \name, . - \name
.endm

.macro EXPORT name, function
        .globl  \name
        .type   \name, @function
        .set    \name, \function
.endm

        .text
        HOOK    gpuprof_entry_hook, ENTRY
        HOOK    gpuprof_exit_hook, EXIT
        HOOK    gpuprof_trampoline_hook, AFTER_TAIL_CALLS
        EXPORT  __fentry__, gpuprof_entry_hook
        EXPORT  __return__, gpuprof_exit_hook

// For gpucc's prelude to look up. The C library has a __fentry__ too.
        EXPORT  gpuprof_fentry, gpuprof_entry_hook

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
        push    %rdx
        // Unwinders go on at that frame's caller, as a nested function's table does not tell of its push of r10.
        // DW_CFA_def_cfa_expression: 8 above what rbp - 48 holds. DW_CFA_expression: rbp is saved where it points.
        .cfi_escape 0x0f, 5, 0x76, 0x50, 0x06, 0x23, 8
        .cfi_escape 0x10, 6, 2, 0x76, 0
        mov     %rax, %rdi
        mov     %rdx, %rsi
        sub     $XSAVE_BYTES, %rsp
        and     $-64, %rsp
        cmpb    $0, gpuprof_has_wide_registers(%rip)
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
2:      .cfi_def_cfa %rbp, 16
        .cfi_offset %rbp, -16
        lea     -40(%rbp), %rsp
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

// For functions of two arguments that must see no frame of ours: swapcontext saves its caller's, and the loader goes by
// its caller's address. gpuprof_NAME calls gpuprof_before_NAME, and jumps to NAME. With `may_answer`, a result
// that is not null is returned instead.
.macro BEFORE function, may_answer=0
        .globl  gpuprof_\function
        .hidden gpuprof_\function
        .type   gpuprof_\function, @function
gpuprof_\function:
        .cfi_startproc
        _CET_ENDBR
        SAVE    %rdi
        SAVE    %rsi
        SAVE    %rax
        call    gpuprof_before_\function
        mov     %rax, %r11
        RESTORE %rax
        RESTORE %rsi
        RESTORE %rdi
.if \may_answer
        test    %r11, %r11
        jz      1f
        mov     %r11, %rax
        ret
.endif
1:      jmp     \function@PLT
        .cfi_endproc
        .size   gpuprof_\function, . - gpuprof_\function
.endm
        BEFORE  swapcontext
        BEFORE  dlopen
        BEFORE  dlsym, may_answer=1

// See tail_calls.hpp.
        .globl  gpuprof_trampolines
        .hidden gpuprof_trampolines
        .type   gpuprof_trampolines, @function
        .p2align 4
gpuprof_trampolines:
        .cfi_startproc
        // A trampoline takes no stack, but libgcc tells frames apart by their addresses.
        .cfi_def_cfa %rsp, 8
        // DW_CFA_val_expression: the caller's rsp is this one.
        .cfi_escape 0x16, 7, 2, 0x77, 0
        // DW_CFA_expression: the return address lies where the jump finds it. With t = rip & -16, that is
        // t + 13 + the four bytes at t + 9.
        .cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x12, 0x23, 9, 0x94, 4, 0x22, 0x23, 13
        .set    .Loffset, 0
.rept GPUPROF_TRAMPOLINES
        int3
        call    gpuprof_trampoline_hook
        // notrack
        .byte   0x3e
        jmp     *gpuprof_tail_calls + .Loffset(%rip)
        .byte   0xcc, 0xcc, 0xcc
        .set    .Loffset, .Loffset + GPUPROF_TRAMPOLINE_BYTES
.endr
        .cfi_endproc
        .size   gpuprof_trampolines, . - gpuprof_trampolines

        .section .note.GNU-stack, "", @progbits
