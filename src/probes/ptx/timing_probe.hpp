#pragma once

#include "probes/ptx/twin.hpp"

namespace gpuprof::ptx {

enum class Detail { kernels, blocks };

// Stamps the start and the end of a kernel, or also of each of its blocks.
class TimingProbe final : public Probe {
 public:
  explicit TimingProbe(Detail detail) : detail_(detail) {}
  void instrument(Twin& twin) override;

 private:
  Detail detail_;
};

}  // namespace gpuprof::ptx
