// Functions that end with a tail call into a library without hooks. With -DLIBRARY it is that library.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

struct Large {
  long words[40];
};

long nap_and_add(long a, long b, long c, long d, long e, long f, long on_stack, long microseconds);
long last_of(Large large);
void call_back(void (*function)());
void fail(int number);

#ifdef LIBRARY

long nap_and_add(long a, long b, long c, long d, long e, long f, long on_stack, long microseconds) {
  return usleep(microseconds) + a + b + c + d + e + f + on_stack;
}
long last_of(Large large) { return large.words[39]; }
void call_back(void (*function)()) {
  function();
  usleep(20'000);
}
void fail(int number) { throw number; }

#else

#include <gpuprof.h>

#define OUTLINED extern "C" [[gnu::noinline]]

volatile int one = 1;

OUTLINED long passes_on(long a, long b, long c, long d, long e, long f, long g, long microseconds) {
  return nap_and_add(a, b, c, d, e, f, g, microseconds);
}
OUTLINED long passes_large(Large large) { return last_of(large); }
OUTLINED void leaf() { one = 1; }
OUTLINED void is_called_back() { call_back(leaf); }
void (*volatile pointer)() = leaf;
OUTLINED void by_pointer() { pointer(); }
OUTLINED void throws(int number) { fail(number); }
OUTLINED void pauses() { gpuprof_pause(); }
// Only the program's own run path has this library.
OUTLINED void* opens(const char* name) { return dlopen(name, RTLD_NOW); }
OUTLINED void* opens_in_turn() { return opens("libplugin.so"); }

int main() {
  long sum = passes_on(one, 2, 3, 4, 5, 6, 7, 50'000);
  usleep(30'000);
  Large large{};
  large.words[39] = one;
  for (int i = 0; i < 2; ++i) {
    sum += passes_large(large);
    is_called_back();
    by_pointer();
    pauses();
    gpuprof_resume();
    sum += opens_in_turn() != nullptr ? 1 : 1000;
  }
  // These stay in registers, which the unwinder must restore.
  for (int i = 0; i < 3 * one; ++i) {
    try {
      throws(i);
    } catch (int number) {
      sum += number;
    }
  }
  std::printf("%ld\n", sum);
  return 0;
}

#endif
