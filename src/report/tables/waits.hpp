#pragma once

#include "analysis/waits/critical_path.hpp"

namespace gpuprof::report {

struct BoundName {
  const char* field;
  const char* label;
};

// By analysis::Bound.
inline constexpr std::array<BoundName, analysis::kBounds> kBoundNames = {
    {{"host", "host code"},
     {"kernels", "kernels"},
     {"copies", "copies"},
     {"gpu_calls", "launches and CUDA calls"},
     {"shared_gpu", "changing over on a shared GPU"},
     {"communication", "communication"},
     {"file_io", "file I/O"},
     {"threading", "barriers, locks and joins"},
     {"blocked", "sleeping and blocking"},
     {"start_up", "start-up and shutdown"},
     {"measurement", "the tool's own work"}}};

}  // namespace gpuprof::report
