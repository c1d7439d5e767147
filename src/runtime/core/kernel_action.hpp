#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

namespace gpuprof::runtime {

// A signal's action as the kernel has it. glibc's sigaction refuses the signals that it keeps for itself.
struct KernelAction {
  using Handler = void (*)(int, siginfo_t*, void*);
  Handler handler = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  uint64_t mask = 0;

  bool read(int signal) { return syscall(SYS_rt_sigaction, signal, nullptr, this, sizeof mask) == 0; }
  bool install(int signal) const {
    return syscall(SYS_rt_sigaction, signal, this, nullptr, sizeof mask) == 0;
  }
};

}  // namespace gpuprof::runtime
