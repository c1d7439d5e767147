// What glibc 2.28 has no function for. All of it is safe in a signal handler and in a forked child.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuprof {

inline pid_t kernel_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// Negative before Linux 5.3, whose headers lack the call's number too.
inline int open_pidfd(pid_t process) {
  constexpr long kPidfdOpen = 434;
  return static_cast<int>(syscall(kPidfdOpen, process, 0));
}

// 0 if it has ended, or is in another namespace.
inline pid_t process_of_pidfd(int pidfd) {
  constexpr std::string_view kField = "\nPid:\t";
  std::array<char, 512> text = {"/proc/self/fdinfo/"};
  std::to_chars(text.data() + std::strlen(text.data()), &text.back(), pidfd);
  const int saved_errno = errno;
  const long file = syscall(SYS_openat, AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC);
  const std::string_view info(text.data(), std::max(syscall(SYS_read, file, text.data(), text.size()), 0L));
  syscall(SYS_close, file);
  errno = saved_errno;
  pid_t process = 0;
  if (const size_t place = info.find(kField); place != std::string_view::npos)
    std::from_chars(info.data() + place + kField.size(), info.data() + info.size(), process);
  return std::max(process, 0);
}

// The kernel reads a new mask before it finds that it has not been told what to do with it.
[[gnu::noinline]] inline bool can_read_word(uintptr_t address) {
  const int saved_errno = errno;
  const bool can =
      syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != 0 && errno == EINVAL;
  errno = saved_errno;
  return can;
}

// Passes `visit` each number in a folder of /proc, and the descriptor by which that is being read.
void for_each_number_in(const char* path, auto visit) {
  const auto folder =
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 1024> entries;
  for (long bytes = 0; (bytes = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < bytes;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      offset += entry->d_reclen;
      int number = 0;
      if (std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number).ec ==
          std::errc())
        visit(number, folder);
    }
  }
  syscall(SYS_close, folder);
}

inline void close_from(int first) {
  // Reading the list takes a descriptor, and the program may have left none.
  syscall(SYS_close, first);
  for_each_number_in("/proc/self/fd", [&](int descriptor, int own) {
    if (descriptor >= first && descriptor != own) syscall(SYS_close, descriptor);
  });
}

}  // namespace gpuprof
