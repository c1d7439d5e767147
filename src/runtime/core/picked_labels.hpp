// GPUPROF_KERNELS also picks launches by the label that reports give their kernels.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "common/kernel_selection.hpp"

namespace gpuprof::runtime {

class PickedLabels {
 public:
  explicit PickedLabels(const std::string& selection) : selection_(selection) {}

  // Around each use of a label, on the thread that launches.
  void begin(std::string_view label);
  static void end() { is_picked_ = false; }

  // Whether the calling thread's launches are picked now.
  static bool is_picked() { return is_picked_; }

 private:
  struct Label {
    KernelSelection::Picked picked;
    uint64_t uses = 0;
  };

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool is_picked_ = false;

  const KernelSelection selection_;
  std::mutex mutex_;
  std::map<std::string, Label, std::less<>> labels_;
};

}  // namespace gpuprof::runtime
