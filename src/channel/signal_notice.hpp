// A signal's default action lets no code run, and the GPU's records die with the process. So a sender that
// has gpuprof first gives notice to the receiver's spooler, which has them saved. The two need not be of one
// family, as a launcher and its ranks are not.
#pragma once

#include <sys/types.h>

#include "channel/address.hpp"

namespace gpuprof::channel {

// Where the spooler of a process that uses a GPU listens. It is sent the signal's number, and then closes.
SpoolerAddress address_for_notices(pid_t process) noexcept;

// Takes the arguments of kill(), and returns when they are ready for it. Async-signal-safe.
void give_notice_of_signal(pid_t target, int signal) noexcept;

}  // namespace gpuprof::channel
