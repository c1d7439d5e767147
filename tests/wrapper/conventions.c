// Functions that do not follow the usual calling convention. It prints "7 12 1 0 2".

#include <stdio.h>

#define KEPT __attribute__((noinline, used))
#define INTEGERS_ONLY __attribute__((target("general-regs-only")))

KEPT __attribute__((naked)) int plus_six(int x) { __asm__("lea 6(%rdi), %eax; ret"); }

// It takes its argument in the carry flag, which any hook changes.
KEPT __attribute__((naked)) void carry_to_eax(void) { __asm__("setc %al; movzbl %al, %eax; ret"); }

KEPT __attribute__((ms_abi)) double foreign(int a, double b, int c, double d, int e) {
  return a + b + c + d + e;
}

static volatile int calls;
KEPT INTEGERS_ONLY __attribute__((no_caller_saved_registers)) void saves_all(void) { ++calls; }
KEPT INTEGERS_ONLY __attribute__((interrupt)) void handler(void* frame) { ++calls; }

#define SCRATCH "rcx, rdx, rsi, rdi, r8, r9, r10, r11"
#define CHANGES(call)                                                             \
  ({                                                                              \
    long changed;                                                                 \
    __asm__ volatile(                                                             \
        "mov %%rsp, %%rbx; sub $128, %%rsp; and $-16, %%rsp\n"                    \
        ".irp r, " SCRATCH "\nmov $77, %%\\r\n.endr\n" call                       \
        "\n"                                                                      \
        "xor %%eax, %%eax\n.irp r, " SCRATCH                                      \
        "\nxor $77, %%\\r; or %%\\r, %%rax\n.endr\n"                              \
        "mov %%rbx, %%rsp"                                                        \
        : "=a"(changed)                                                           \
        :                                                                         \
        : "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory"); \
    changed;                                                                      \
  })

// The frame that an interrupt leaves: ss, rsp, the flags, cs and rip.
#define INTERRUPT                                                                                      \
  "mov %%rsp, %%rax; push $0; mov %%ss, (%%rsp); push %%rax; pushf; push $0; mov %%cs, (%%rsp); call " \
  "handler"

int main(int count, char** words) {
  int carry;
  __asm__ volatile("stc; call carry_to_eax" : "=a"(carry) : : "memory");
  const long changed = CHANGES("call saves_all") | CHANGES(INTERRUPT);
  printf("%d %g %d %ld %d\n", plus_six(count), foreign(count, 2.5, 3, 0.5, 5), carry, changed, calls);
  return 0;
}
