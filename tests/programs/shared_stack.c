// Six coroutines are copied in and out of one stack, and switched by swapcontext. Two kinds have frames of
// the same sizes. With -DACOSW the switch has the name and the stack pointer's place that libaco's has.
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define APART __attribute__((noipa))
enum { kCoroutines = 6, kBytes = 64 << 10, kRounds = 4 };

static _Alignas(16) char shared[kBytes];
static char copies[kCoroutines][kBytes];
static int running;
static volatile int calls;

#ifdef ACOSW
// The registers are rbx, rbp, r12, r13, the return address, rsp, r14 and r15.
typedef uintptr_t context[8];
void acosw(uintptr_t* from, uintptr_t* to);
#define SWITCH(from, to) acosw(from, to)
#else
typedef ucontext_t context;
#define SWITCH(from, to) swapcontext(&(from), &(to))
#endif
static context scheduler;
static context contexts[kCoroutines];

APART void leaf(void) { ++calls; }
APART void step(void) {
  SWITCH(contexts[running], scheduler);
  leaf();
  ++calls;
}
APART void deeper(void) { step(), ++calls; }

APART void reads(void) {
  for (;;) step();
}
APART void writes(void) {
  for (;;) step();
}
APART void nests(void) {
  for (;;) deeper();
}

static void (*const kBodies[])(void) = {reads, writes, nests};

// It has no hooks, so nothing else tells of a switch.
__attribute__((no_instrument_function)) int main(void) {
  for (int round = 0; round <= kRounds; ++round) {
    for (running = 0; running < kCoroutines; ++running) {
      memcpy(shared, copies[running], kBytes);
      if (round == 0) {
#ifdef ACOSW
        contexts[running][4] = (uintptr_t)kBodies[running % 3];
        contexts[running][5] = (uintptr_t)(shared + kBytes - 8);
#else
        getcontext(&contexts[running]);
        contexts[running].uc_stack = (stack_t){.ss_sp = shared, .ss_size = kBytes};
        makecontext(&contexts[running], kBodies[running % 3], 0);
#endif
      }
      SWITCH(scheduler, contexts[running]);
      memcpy(copies[running], shared, kBytes);
    }
  }
  return 0;
}
