// Functions whose last act is a call, which -O2 makes a jump.

#include <gpuprof.h>
#include <stdlib.h>

#define OUTLINED __attribute__((noinline))

volatile int work;

// In another file, or library.
void leaf(void);

OUTLINED static void inner(void) {
  ++work;
  leaf();
}

OUTLINED void outer(int again) {
  if (again) inner();
}

OUTLINED void releases(void* memory) {
  ++work;
  free(memory);
}

OUTLINED void marked(void) {
  gpuprof_region_begin("region");
  leaf();
  gpuprof_region_end("region");
}

OUTLINED __attribute__((no_instrument_function)) void unhooked(void) { ++work; }

int main(int count, char** words) {
  for (int i = 0; i < 3; ++i) {
    outer(count);
    outer(count - 1);
    releases(malloc(count));
    leaf();
    marked();
    unhooked();
  }
  return 0;
}
