// OpenMP's constructs for GPUs.
#pragma once

#include "runtime/core/libraries.hpp"
#include "runtime/sources/constructs/sites.hpp"

namespace gpuprof::runtime::openmp {

inline constexpr Construct kTarget{"target", events::RegionRole::function};
inline constexpr Construct kTargetData{"target data", events::RegionRole::function};
inline constexpr Construct kTargetEndData{"end target data", events::RegionRole::function};
inline constexpr Construct kTargetEnterData{"target enter data", events::RegionRole::function};
inline constexpr Construct kTargetExitData{"target exit data", events::RegionRole::function};
inline constexpr Construct kTargetUpdate{"target update", events::RegionRole::function};

// For LLVM's libomptarget, which has reported them through OMPT only since its release 17.
void* replacement_for_llvm_target(const Import& import) noexcept;

}  // namespace gpuprof::runtime::openmp
