// Fibers that call, switch and pause at random: random_fibers SEED seen|unseen. For each visit of "leaf" that
// is recorded, it prints the functions that are open on the thread's own stack, a bar, and those of its own
// stack.

#include <dlfcn.h>
#include <gpuprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define UNHOOKED __attribute__((no_instrument_function))

enum { kFibers = 5, kFunctions = 4, kMaxDepth = 8, kSteps = 3000, kStackBytes = 1 << 18 };

// The first is the thread's own.
static struct Stack {
  ucontext_t context;
  int open[kMaxDepth];
  int depth;
} stacks[1 + kFibers], *running = stacks;
static int (*switch_context)(ucontext_t* from, const ucontext_t* to) = swapcontext;
static int is_paused = 0;
static int steps = 0;
static unsigned seed = 0;
extern void (*const functions[kFunctions])(void);

__attribute__((noinline)) void leaf(void) { __asm__ volatile(""); }

UNHOOKED static int below(int limit) { return rand_r(&seed) % limit; }

UNHOOKED static void print_open(const struct Stack* stack) {
  for (int i = 0; i < stack->depth; ++i) printf("f%d ", stack->open[i]);
}

// A region has no frame that would tell its stack.
UNHOOKED static void visit_leaf(void) {
  if (!is_paused) {
    if (running != stacks) print_open(stacks);
    printf("| "), print_open(running), printf("\n");
  }
  below(2) == 0 ? leaf() : (gpuprof_region_begin("leaf"), gpuprof_region_end("leaf"));
}

UNHOOKED static void switch_to(struct Stack* next) {
  struct Stack* const left = running;
  running = next;
  if (next != left) switch_context(&left->context, &next->context);
}

UNHOOKED static void take_steps(int function) {
  running->open[running->depth++] = function;
  for (int left = below(6); left > 0 && steps++ < kSteps; --left) {
    const int choice = below(100);
    if (choice < 6) {
      is_paused = !is_paused;
      is_paused ? gpuprof_pause() : gpuprof_resume();
    } else if (choice < 30) {
      visit_leaf();
    } else if (choice < 55) {
      switch_to(&stacks[below(2) * below(1 + kFibers)]);
    } else if (running->depth < kMaxDepth) {
      functions[below(kFunctions)]();
    }
  }
  --running->depth;
}

#define FUNCTION(number)                           \
  __attribute__((noinline)) void f##number(void) { \
    volatile char room[16 + 80 * (number)];        \
    take_steps(number);                            \
    room[0] = 0;                                   \
    (void)room[0];                                 \
  }
FUNCTION(0)
FUNCTION(1)
FUNCTION(2)
FUNCTION(3)
void (*const functions[kFunctions])(void) = {f0, f1, f2, f3};

UNHOOKED static void run(void) {
  while (steps < kSteps) functions[below(kFunctions)]();
  switch_to(stacks);
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  seed = strtoul(arguments[1], NULL, 10);
  if (strcmp(arguments[2], "unseen") == 0) *(void**)&switch_context = dlsym(RTLD_DEFAULT, "swapcontext");
  for (int i = 1; i <= kFibers; ++i) {
    getcontext(&stacks[i].context);
    stacks[i].context.uc_stack = (stack_t){.ss_sp = malloc(kStackBytes), .ss_size = kStackBytes};
    makecontext(&stacks[i].context, run, 0);
  }
  run();
}
