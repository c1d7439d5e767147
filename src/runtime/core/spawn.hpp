// Starts a command by system calls alone. Tools such as compute-sanitizer replace the C library's functions
// for that.
#pragma once

namespace gpuprof::runtime {

// The program's wait() never sees it. It has `socket` as its standard input and output, and no other
// descriptor but maybe standard error. All signals must be blocked, and it starts so. Returns 0 or an errno
// value.
int start_unseen(char* const* words, char* const* environment, int socket, bool has_standard_error);

}  // namespace gpuprof::runtime
