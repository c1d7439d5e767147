#include "channel/address.hpp"

#include <unistd.h>

#include <cstddef>
#include <cstring>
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

std::optional<pid_t> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) return {};
  return peer.pid;
}

namespace {

struct DescriptorMessage {
  char byte = 0;
  iovec contents{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &contents, 1, control.data(), control.size(), 0};
};

}  // namespace

bool send_descriptor(int socket, int descriptor) noexcept {
  DescriptorMessage message;
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof descriptor);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  return sendmsg(socket, &message.header, MSG_NOSIGNAL) == 1;
}

int receive_descriptor(int socket) noexcept {
  DescriptorMessage message;
  int descriptor = -1;
  if (recvmsg(socket, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  return descriptor;
}

}  // namespace gpuprof::channel
