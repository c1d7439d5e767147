// What the hooks in assembly and in C++ agree on. thread_buffer.hpp asserts these numbers.
#pragma once

// Values of gpuprof_hook_mode. The first holds before the runtime has started, and the kernel sets it in the
// child of any fork, even of one that ran no handlers.
#define GPUPROF_HOOKS_UNKNOWN 0
#define GPUPROF_HOOKS_OFF 1
#define GPUPROF_HOOKS_TSC 2
#define GPUPROF_HOOKS_MONOTONIC 3
#define GPUPROF_HOOKS_COUNTING 4

// Offsets in a HookState.
#define GPUPROF_HOOK_CURSOR 0
#define GPUPROF_HOOK_LIMIT 8
#define GPUPROF_HOOK_BUSY 16
#define GPUPROF_HOOK_THROTTLES_SEEN 24
#define GPUPROF_HOOK_QUICK_SKIPS 32
#define GPUPROF_HOOK_MISSED_CALLS 40
#define GPUPROF_HOOK_STACK_BOTTOM 48
#define GPUPROF_HOOK_STACK_BYTES 56
#define GPUPROF_HOOK_FIBER_FRAME 64
#define GPUPROF_HOOK_STACK_TOP 72
#define GPUPROF_HOOK_MISSED_FRAME 80
#define GPUPROF_HOOK_SKIPPED 88

// Frames that lie closer to each other are on one fiber's stack.
#define GPUPROF_NEAR_FRAME_BYTES 2048

// A skipped call's slot is its frame's address, over 16, in this many bits.
#define GPUPROF_SKIPPED_BITS 10

// A site's first place in gpuprof_sites is the top bits of its low half times the multiplier.
#define GPUPROF_SITE_BITS 16
#define GPUPROF_SITE_MULTIPLIER 0x61c88647

// See tail_calls.hpp. A pair's first place is found as a site's is, from the sum of the two.
#define GPUPROF_TRAMPOLINE_BITS 14
#define GPUPROF_TRAMPOLINES ((1 << GPUPROF_TRAMPOLINE_BITS) + 64)
#define GPUPROF_TRAMPOLINE_BYTES 16
// Unwinders look for the byte before a return address, which must be the trampoline's too.
#if defined(__x86_64__)
#define GPUPROF_TRAMPOLINE_ENTRY 1
#else
#define GPUPROF_TRAMPOLINE_ENTRY 4
#endif
// The subject of the record that a trampoline makes. In the table it stands for any trampoline's address.
#define GPUPROF_TAIL_CALLS_RETURNED 1

#define GPUPROF_RECORD_BYTES 24
#define GPUPROF_LEAVE_BIT 56
#define GPUPROF_PACKED_LEAVE (1ULL << GPUPROF_LEAVE_BIT)
