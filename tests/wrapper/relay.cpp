// Two coroutines hand over to each other a million times, by symmetric transfer.

#include <coroutine>
#include <cstdio>
#include <exception>

struct Runner {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language chose it.
    Runner get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  std::coroutine_handle<> handle;
};

struct HandOver : std::suspend_always {
  std::coroutine_handle<> next;
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*from*/) const { return next; }
};

Runner runners[2];
int legs = 0;

Runner run(int other) {
  while (++legs < 1000000) co_await HandOver{{}, runners[other].handle};
}

int main() {
  runners[0] = run(1);
  runners[1] = run(0);
  runners[0].handle.resume();
  for (const Runner& runner : runners) runner.handle.destroy();
  std::printf("%d\n", legs);
}
