// Hands lambdas to the C++ library, whose functions the compiler inlines them into.

#include <ctime>
#include <functional>
#include <thread>

// For 30 ms.
[[gnu::always_inline]] inline void compute() {
  for (const clock_t end = clock() + CLOCKS_PER_SEC * 3 / 100; clock() < end;) {
  }
}

[[gnu::noinline]] void call_twice(const std::function<void(int)>& task) {
  task(1);
  task(2);
}

[[gnu::noinline]] void plain() { compute(); }

int main() {
  call_twice([](int /*turn*/) { compute(); });
  std::thread([] { compute(); }).join();
  std::thread(plain).join();
  [] { compute(), compute(); }();
}
