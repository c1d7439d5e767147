#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>

namespace gpuprof {

// Calls `task` with 0 to `count` - 1 on the cores that this process may use, at most `max_threads` of them.
// After an exception no more tasks start, and the first is thrown once the others have ended.
void for_each_in_parallel(size_t count, size_t max_threads, const std::function<void(size_t)>& task);

// Makes parts in parallel and uses them in order, so that the result does not depend on the threads.
template <class Make, class Use>
void in_order(size_t count, size_t max_threads, Make make, Use use) {
  std::mutex mutex;
  std::map<size_t, decltype(make(0))> ready;
  size_t next = 0;
  for_each_in_parallel(count, max_threads, [&](size_t index) {
    auto part = make(index);
    const std::lock_guard lock(mutex);
    ready.emplace(index, std::move(part));
    for (; ready.contains(next); ++next) use(next, std::move(ready.extract(next).mapped()));
  });
}

}  // namespace gpuprof
