// Each kind of construct, once or three times.
#include <stdio.h>

enum { kLength = 1 << 20 };
static double values[kLength];

__attribute__((noinline)) void advance(void) {
#pragma acc parallel loop present(values) async(1)
  for (int i = 0; i < kLength; ++i) values[i] += 2;
}

int main(void) {
#pragma acc data copyin(values)
  {
    for (int step = 0; step < 3; ++step) advance();
#pragma acc wait(1)
#pragma acc update self(values)
  }
  printf("%g\n", values[7]);
  return 0;
}
