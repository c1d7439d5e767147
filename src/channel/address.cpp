#include "channel/address.hpp"

#include <unistd.h>

#include <cstddef>
#include <filesystem>

#include "channel/layout.hpp"
#include "common/hash.hpp"

namespace gpuprof::channel {

SpoolerAddress::SpoolerAddress(const std::string& run, const ProcessStatus& process) {
  // Containers may share a network, and number their processes alike.
  std::error_code no_namespaces;
  const std::string scope = std::filesystem::read_symlink("/proc/self/ns/pid", no_namespaces);
  const std::string name = "gpuprof/" + std::to_string(kLayoutVersion) + "/" +
                           std::to_string(hash_of(scope + run)) + "/" + std::to_string(process.pid) + "/" +
                           std::to_string(process.start);
  address.sun_family = AF_UNIX;
  length = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
}

bool peer_is_this_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace gpuprof::channel
