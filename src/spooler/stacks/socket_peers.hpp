#pragma once

#include <sys/types.h>

#include <cstdint>

namespace gpuprof::spooler {

// The other end of a TCP or Unix socket. Of any other kind nothing is known.
struct Peer {
  uint64_t inode = 0;
  // It is on another host.
  bool is_remote = false;
  // It has not been accepted yet.
  bool is_pending = false;
};

Peer peer_of_socket(pid_t process, uint64_t inode);

}  // namespace gpuprof::spooler
