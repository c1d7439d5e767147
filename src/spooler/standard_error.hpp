// The spooler has the program's standard error for its messages. Whoever reads that must see it end when the
// program closes it.
#pragma once

#include <sys/types.h>

namespace gpuprof::spooler {

void point_at_null(int descriptor);
// Lets go of a pipe or a socket that `process` no longer has as its standard error.
void follow_standard_error_of(pid_t process);

}  // namespace gpuprof::spooler
