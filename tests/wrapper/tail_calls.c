// Makes a million tail calls of each kind, for which no stack of 1 MiB has room unless they are jumps.

#include <stdio.h>

#define OUTLINED __attribute__((noinline))

enum { kCalls = 1000000 };

// In another file, with is_even()'s mirror image.
int is_odd(long n);

OUTLINED int is_even(long n) { return n == 0 ? 1 : is_odd(n - 1); }

OUTLINED long gcd_by_subtraction(long a, long b) {
  return a == b ? a : a > b ? gcd_by_subtraction(a - b, b) : gcd_by_subtraction(a, b - a);
}

// With six arguments and a variable list, only r11 is left for Clang's jump. GCC makes no such tail call.
#ifdef __clang__
#define MORE , ...
#else
#define MORE
#endif
struct Op;
typedef long Handler(const struct Op* op, long a, long b, long c, long d, long left MORE);
struct Op {
  Handler* run;
  const struct Op* next;
};

OUTLINED long add(const struct Op* op, long a, long b, long c, long d, long left MORE) {
  return op->next->run(op->next, a + b, b, c, d, left);
}

OUTLINED long loop(const struct Op* op, long a, long b, long c, long d, long left MORE) {
  return left == 1 ? a + c + d : op->next->run(op->next, a, b, c, d, left - 1);
}

struct Op program[] = {{add, &program[1]}, {loop, &program[0]}};

int main(int count, char** words) {
  printf("%d %ld %ld\n", is_even(kCalls * count), gcd_by_subtraction(7L * kCalls * count, 7),
         program[0].run(program, 0, 3, 1, 1, kCalls));
  return 0;
}
