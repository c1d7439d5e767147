#pragma once

namespace gpuprof {

// Takes a cache line from the core that last read it. On x86-64 the builtin only shares it, unless the whole
// build is for newer processors.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace gpuprof
