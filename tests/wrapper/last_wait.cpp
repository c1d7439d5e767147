// A function ends with a tail call of usleep. The first thread naps 50 ms and then waits 30 ms by itself.
// Another is cancelled in its nap, and says "unwound".

#include <pthread.h>
#include <unistd.h>

#include <cstdio>

[[gnu::noinline]] void nap(unsigned microseconds) {
  if (microseconds > 0) usleep(microseconds);
}

struct Witness {
  ~Witness() { std::puts("unwound"); }
};

volatile unsigned long_nap = 900'000;

void* sleeper(void* /*unused*/) {
  const Witness witness;
  for (;;) nap(long_nap);
}

int main() {
  pthread_t thread;
  if (pthread_create(&thread, nullptr, sleeper, nullptr) != 0) return 1;
  nap(50'000);
  usleep(30'000);
  return pthread_cancel(thread) != 0 || pthread_join(thread, nullptr) != 0 ? 1 : 0;
}
