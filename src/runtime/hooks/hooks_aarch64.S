// The hooks that are called as a function's first instruction, and just before it returns or makes a tail call:
//
//      stp     xN, x30, [sp, -16]!     // xN is the tail call's register, if it has one
//      bl      HOOK
//      ldp     xN, x30, [sp], 16
//
// So the function's return address lies where a call leaves it on x86-64. Only x16, x17 and the flags change.
// Skipped calls end here, and the others go to gpuprof_record_slowly(), as reading the clock is a call of C.

#include "runtime/hooks/hook_state.h"

        .arch_extension sve

// The kinds of hook. A trampoline calls the last.
#define ENTRY 0
#define EXIT 1
#define AFTER_TAIL_CALLS 2

// What a hook takes of the stack. Our return address is at its top, where stack_walk.cpp finds it.
#define OWN_BYTES 32
#define OUR_RETURN 24
#define FRAME (OWN_BYTES + 8)

// The upper half of ret, retaa and retab.
#define RET_OPCODE 0xd65f

// "hint 34" is bti c, which older assemblers do not know.
.macro BEGIN name
        .globl  \name
        .hidden \name
        .type   \name, %function
        .p2align 6
\name:
        .cfi_startproc
        hint    34
.endm

.macro END name
        .cfi_endproc
        .size   \name, . - \name
.endm

.macro ADDRESS register, symbol
        adrp    \register, \symbol
        add     \register, \register, :lo12:\symbol
.endm

.macro LOAD_BYTE symbol
        adrp    x17, \symbol
        ldrb    w17, [x17, :lo12:\symbol]
.endm

// Into x16. Changes x17.
.macro LOAD_STATE
        mrs     x16, tpidr_el0
        adrp    x17, :gottprel:gpuprof_hook_state
        ldr     x17, [x17, :gottprel_lo12:gpuprof_hook_state]
        ldr     x16, [x16, x17]
.endm

// Leaves the address of the hooked function's frame in x1, and that of its slot of skipped calls in x17.
.macro FIND_SKIPPED_SLOT
        add     x1, sp, FRAME
        ubfx    x17, x1, 4, GPUPROF_SKIPPED_BITS
        add     x17, x16, x17, lsl 3
        add     x17, x17, GPUPROF_HOOK_SKIPPED
.endm

// skips_enter() for a site that is known to be skipped. These two go on below if the call is not.
.macro CHECK_ENTER skipped
        mov     w0, GPUPROF_SITE_MULTIPLIER & 0xffff
        movk    w0, GPUPROF_SITE_MULTIPLIER >> 16, lsl 16
        mul     w0, w0, w30
        lsr     w0, w0, 32 - GPUPROF_SITE_BITS
        ADDRESS x17, gpuprof_sites
        add     x17, x17, x0, lsl 3
8:      ldr     x0, [x17], 8
        cbz     x0, 9f
        cmp     x30, x0, lsr 1
        b.ne    8b
        tbz     x0, 0, 9f
        FIND_SKIPPED_SLOT
        str     x1, [x17]
        ldr     x0, [x16, GPUPROF_HOOK_QUICK_SKIPS]
        subs    x0, x0, 1
        str     x0, [x16, GPUPROF_HOOK_QUICK_SKIPS]
        b.pl    \skipped
9:
.endm

.macro CHECK_LEAVE skipped
        FIND_SKIPPED_SLOT
        ldr     x0, [x17]
        cmp     x0, x1
        b.eq    \skipped
.endm

// Into x0. Only a tail call's place is of use to an exit hook.
.macro LOAD_KIND_AND_SUBJECT kind
.if \kind == ENTRY
        mov     x0, x30
.else
.if \kind == EXIT
        ldrh    w0, [x30, 6]
        mov     w1, RET_OPCODE
        cmp     w0, w1
        add     x0, x30, 4
        csel    x0, xzr, x0, eq
.else
        mov     x0, GPUPROF_TAIL_CALLS_RETURNED
.endif
        orr     x0, x0, 1 << GPUPROF_LEAVE_BIT
.endif
.endm

// Unwinders are led past the hooked function, whose table may not tell of the call.
// DW_CFA_val_expression: the return address is the word below the CFA, without a signature.
.macro RETURNS_TO_CALLER
        .cfi_def_cfa_offset 16
        .cfi_escape 0x16, 30, 7, 0x38, 0x1c, 0x06, 0x40, 0x24, 0x40, 0x25
.endm

.macro HOOK name, kind
        BEGIN   \name
        RETURNS_TO_CALLER
        LOAD_BYTE gpuprof_hook_mode
        cmp     w17, GPUPROF_HOOKS_OFF
.if \kind != AFTER_TAIL_CALLS
        b.eq    3f
.endif
        stp     x0, x1, [sp, -OWN_BYTES]!
        .cfi_adjust_cfa_offset OWN_BYTES
.if \kind != AFTER_TAIL_CALLS
        // If the mode is unknown, the state may be the parent's.
        b.lo    1f
        LOAD_BYTE gpuprof_skips_sites
        cbz     w17, 1f
        LOAD_STATE
        cbz     x16, 1f
.if \kind == ENTRY
        CHECK_ENTER 2f
.else
        CHECK_LEAVE 2f
.endif
.endif
1:      str     x30, [sp, OUR_RETURN]
        LOAD_KIND_AND_SUBJECT \kind
        add     x1, sp, FRAME
        bl      record_preserving_registers
        ldr     x30, [sp, OUR_RETURN]
2:      ldp     x0, x1, [sp], OWN_BYTES
        .cfi_adjust_cfa_offset -OWN_BYTES
        ret
.if \kind != AFTER_TAIL_CALLS
        // HookState::note_missed_calls()
3:      LOAD_STATE
        cbz     x16, 4f
        mov     w17, 1
        strb    w17, [x16, GPUPROF_HOOK_MISSED_CALLS]
        str     xzr, [x16, GPUPROF_HOOK_LIMIT]
        ldr     x17, [x16, GPUPROF_HOOK_STACK_TOP]
        cmp     sp, x17
        b.hs    4f
        ldr     x17, [x16, GPUPROF_HOOK_MISSED_FRAME]
        cmp     sp, x17
        b.lo    4f
        add     x17, sp, FRAME - OWN_BYTES
        str     x17, [x16, GPUPROF_HOOK_MISSED_FRAME]
4:      ret
.endif
        END     \name
.endm

.macro EXPORT name, function
        .globl  \name
        .type   \name, %function
        .set    \name, \function
.endm

        .text
        HOOK    gpuprof_entry_hook, ENTRY
        HOOK    gpuprof_exit_hook, EXIT
        HOOK    gpuprof_trampoline_hook, AFTER_TAIL_CALLS
        EXPORT  __fentry__, gpuprof_entry_hook
        EXPORT  __return__, gpuprof_exit_hook
        EXPORT  gpuprof_fentry, gpuprof_entry_hook

// `pair` is stp or ldp. x17 stands for the floating-point status.
.macro MOVE_INTEGERS pair
        \pair   x2, x3, [x29, 16]
        \pair   x4, x5, [x29, 32]
        \pair   x6, x7, [x29, 48]
        \pair   x8, x9, [x29, 64]
        \pair   x10, x11, [x29, 80]
        \pair   x12, x13, [x29, 96]
        \pair   x14, x15, [x29, 112]
        \pair   x17, x18, [x29, 128]
.endm
#define INTEGER_BYTES 144

#define SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define THIRTY_TWO SIXTEEN, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

// These two take str or ldr. The predicates are as long as two vectors, and come first.
.macro MOVE_SCALABLE_VECTORS single
.irp number, SIXTEEN
        \single p\number, [sp, \number, mul vl]
.endr
.irp number, THIRTY_TWO
        \single z\number, [sp, \number + 2, mul vl]
.endr
.endm

.macro MOVE_VECTORS single
.irp number, THIRTY_TWO
        \single q\number, [sp, 16 * \number]
.endr
.endm

// Records x0 (kind and subject) and x1 (frame). Changes only those, x16 and x17.
        BEGIN   record_preserving_registers
        stp     x29, x30, [sp, -INTEGER_BYTES]!
        mov     x29, sp
        .cfi_def_cfa x29, INTEGER_BYTES
        .cfi_offset x29, -INTEGER_BYTES
        .cfi_offset x30, 8 - INTEGER_BYTES
        mrs     x17, fpsr
        MOVE_INTEGERS stp
        LOAD_BYTE gpuprof_has_wide_registers
        cbz     w17, 1f
        addvl   sp, sp, -17
        addvl   sp, sp, -17
        MOVE_SCALABLE_VECTORS str
        bl      gpuprof_record_slowly
        MOVE_SCALABLE_VECTORS ldr
        b       2f
1:      sub     sp, sp, 32 * 16
        MOVE_VECTORS str
        bl      gpuprof_record_slowly
        MOVE_VECTORS ldr
2:      MOVE_INTEGERS ldp
        msr     fpsr, x17
        mov     sp, x29
        ldp     x29, x30, [sp], INTEGER_BYTES
        .cfi_def_cfa sp, 0
        .cfi_restore x29
        .cfi_restore x30
        ret
        END     record_preserving_registers

// See tail_calls.hpp.
        .globl  gpuprof_trampolines
        .hidden gpuprof_trampolines
        .type   gpuprof_trampolines, %function
        .p2align 4
gpuprof_trampolines:
        .cfi_startproc
        // A trampoline takes no stack, but libgcc tells frames apart by their addresses.
        .cfi_def_cfa sp, 8
        // DW_CFA_val_expression: the caller's sp is this one.
        .cfi_escape 0x16, 31, 2, 0x8f, 0
        // DW_CFA_expression: the return address lies in the table. With t = x30 & -16 without a signature, that is
        // t + 8 + the four bytes there.
        .cfi_escape 0x10, 30, 14, 0x8e, 0, 0x40, 0x24, 0x44, 0x25, 0x34, 0x24, 0x23, 8, 0x12, 0x94, 4, 0x22
        .set    .Loffset, 0
.rept GPUPROF_TRAMPOLINES
        .inst   0
        bl      .Lreturn_from_tail_calls
        .word   gpuprof_tail_calls + .Loffset - .
        .inst   0
        .set    .Loffset, .Loffset + GPUPROF_TRAMPOLINE_BYTES
.endr
.Lreturn_from_tail_calls:
        ldr     w16, [x30]
        ldr     x30, [x30, x16]
        .cfi_def_cfa sp, 0
        .cfi_restore x30
        .cfi_restore sp
        stp     x16, x30, [sp, -16]!
        RETURNS_TO_CALLER
        bl      gpuprof_trampoline_hook
        ldp     x16, x30, [sp], 16
        .cfi_def_cfa_offset 0
        .cfi_restore x30
        ret
        END     gpuprof_trampolines

        .section .note.GNU-stack, "", %progbits
