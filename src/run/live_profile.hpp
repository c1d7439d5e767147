#pragma once

#include <filesystem>

namespace gpuprof::run {

// Sums a running process's spool until the socket ends, and saves its profile every few seconds and at the
// end, after which it sends a byte. None is needed if the spool file took the whole run.
// The calling process must have no other thread.
void follow(const std::filesystem::path& spool, int socket, bool is_quiet);

}  // namespace gpuprof::run
