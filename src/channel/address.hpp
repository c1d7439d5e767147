// How a program that a recorded process has started finds that one's spooler: the spooler listens at an
// address for each of its processes, and the program tries those of its ancestors. The environment is left
// as it was.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>

#include "common/process_status.hpp"

namespace gpuprof::channel {

// An abstract socket's, which needs no file and goes with its listener.
struct SpoolerAddress {
  // Only processes that want the same `run` share a spooler.
  SpoolerAddress() = default;
  SpoolerAddress(const std::string& run, const ProcessStatus& process);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t length;
};

// Empty for a process of another user, as anybody may use an abstract address.
std::optional<pid_t> peer_of(int socket);

// One descriptor. The first allocates nothing, and the second gives -1 if none has come.
bool send_descriptor(int socket, int descriptor) noexcept;
int receive_descriptor(int socket) noexcept;

// What a spooler sends on a new connection. The other end closes once it has attached the segment.
struct Greeting {
  // Negative if it will not record, and has told the user why.
  int family_segment;
  uint64_t nonce;
};

}  // namespace gpuprof::channel
