#pragma once

namespace gpuprof::cuda {

// While one lives, this thread's CUDA calls are gpuprof's own, and no listener hears of them.
class ToolCall {
 public:
  ToolCall() { ++depth(); }
  ToolCall(const ToolCall&) = delete;
  ToolCall& operator=(const ToolCall&) = delete;
  ~ToolCall() { --depth(); }

  // For a call that gpuprof makes in the program's name.
  class Suspended {
   public:
    Suspended() { depth() = 0; }
    Suspended(const Suspended&) = delete;
    Suspended& operator=(const Suspended&) = delete;
    ~Suspended() { depth() = outer_; }

   private:
    const int outer_ = depth();
  };

  static bool active() { return depth() > 0; }

 private:
  // Defined out of line, so that all of gpuprof's libraries share it.
  static int& depth();
};

}  // namespace gpuprof::cuda
