// OpenMP's locks, critical sections and ordered blocks. In a flood only the waiting is recorded, in runs.
#pragma once

#include "runtime/output/calls.hpp"
#include "runtime/sources/openmp/teams.hpp"

namespace gpuprof::runtime::openmp {

inline constexpr Construct kCritical{"critical", events::RegionRole::critical};
inline constexpr Construct kOrdered{"ordered", events::RegionRole::ordered};
inline constexpr Construct kLock{"lock", events::RegionRole::wrapper};

class LockWait {
 public:
  LockWait() = default;
  // Unless it `is_sure` to get the lock, nothing is recorded before it has.
  LockWait(const Construct& construct, CodeSite site, bool is_sure);

  void acquired(uintptr_t lock);

 private:
  const Construct* construct_ = nullptr;
  CodeSite site_{};
  uint32_t id_ = 0;
  bool is_in_flood_ = false;
  OpenCall call_;
};

void release_lock(uintptr_t lock);

}  // namespace gpuprof::runtime::openmp
