// Which file each descriptor stands for. All of it may be used in a signal handler, and leaves errno alone.
#pragma once

#include <cstdint>

namespace gpuprof::runtime::files {

// The id of its path as a text, or 0 if it is not followed. Only regular files and folders are, apart from
// the standard streams and what lies in /proc, /sys and /dev.
uint32_t file_of(int descriptor) noexcept;
// The same for the folder that holds `path`, with a slash at its end. A relative path begins at the
// descriptor `start`, which may be AT_FDCWD.
uint32_t folder_of(int start, const char* path) noexcept;
// Nobody has asked for its file since it was last forgotten.
bool is_unused(int descriptor) noexcept;
// For descriptors that have been closed, or given to another file.
void forget(unsigned first, unsigned last) noexcept;
inline void forget(int descriptor) noexcept { forget(descriptor, descriptor); }

}  // namespace gpuprof::runtime::files
