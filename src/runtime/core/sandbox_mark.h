// A seccomp filter outlives exec, and no program can read its own. So one that gpuprof must stay out of is
// marked in the soft limit of file locks, as in family_mark.hpp.
#pragma once

#include <stdbool.h>
#include <sys/resource.h>

#define GPUPROF_SANDBOX_MARK ((rlim_t)1 << 63)

// NOLINTNEXTLINE(modernize-redundant-void-arg): C includes it too.
static inline bool gpuprof_is_in_sandbox(void) {
  struct rlimit locks;
  return getrlimit(RLIMIT_LOCKS, &locks) == 0 && locks.rlim_cur == GPUPROF_SANDBOX_MARK;
}
