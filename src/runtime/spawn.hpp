// Starts commands by system calls alone. Tools such as compute-sanitizer replace the C library's functions
// for that, and theirs end the program if they are called late in its exit. Each returns 0 or an errno value.
#pragma once

#include <sys/types.h>

namespace gpuprof::runtime {

// It is not the program's child, and has `socket` as its standard input and output. All signals must be
// blocked, and it starts so.
int start_unseen(char* const* words, char* const* environment, int socket);

int start_child(char* const* words, char* const* environment, pid_t& child);

// Replaces the process.
int become(char* const* words, char* const* environment);

}  // namespace gpuprof::runtime
