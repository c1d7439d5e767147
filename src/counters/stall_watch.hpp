// Tells the user when the program has long been waiting for a GPU whose kernels counting holds apart. Nothing
// frees it then: CUPTI either keeps the launch until the kernel ends, or has queued a wait for it on the GPU.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace gpuprof::counters {

// It is never destroyed. Any thread may call it.
class StallWatch {
 public:
  // `is_to_blame` is called on a thread of its own, and must not wait.
  explicit StallWatch(std::function<bool()> is_to_blame) : is_to_blame_(std::move(is_to_blame)) {}

  // Around a call that may wait for the GPU. `kernel` is the mangled name of one that it launches, or null.
  void begin_wait(const char* kernel);
  void end_wait();

  class Wait {
   public:
    explicit Wait(StallWatch& watch) : watch_(watch) { watch_.begin_wait(nullptr); }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { watch_.end_wait(); }

   private:
    StallWatch& watch_;
  };

 private:
  void watch();

  const std::function<bool()> is_to_blame_;
  std::mutex mutex_;
  std::map<std::thread::id, std::chrono::steady_clock::time_point> waits_;
  std::string last_kernel_;
  bool has_thread_ = false;
};

}  // namespace gpuprof::counters
