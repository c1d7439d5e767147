#include "spooler/stacks/socket_peers.hpp"

#include <fmt/format.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof::spooler {
namespace {

std::optional<Peer> unix_peer_of(uint64_t inode) {
  const int descriptor = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (descriptor < 0) return {};
  const File link(descriptor, "a netlink socket");
  struct {
    nlmsghdr header;
    unix_diag_req request;
  } question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
             {AF_UNIX, 0, 0, ~0U, static_cast<uint32_t>(inode), UDIAG_SHOW_PEER, {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg socket;
    rtattr attribute;
    uint32_t peer;
  } answer{};
  if (send(descriptor, &question, sizeof question, 0) < 0 ||
      recv(descriptor, &answer, sizeof answer, MSG_DONTWAIT) < 0 ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return {};
  if (answer.attribute.rta_type != UNIX_DIAG_PEER) return Peer{};
  return Peer{.inode = answer.peer, .is_pending = answer.peer == 0};
}

struct Connection {
  std::string local;
  std::string remote;
  uint64_t inode = 0;
};

// An IPv6 socket may talk to one of IPv4, so their addresses are spelled alike.
std::vector<Connection> tcp_connections_of(pid_t process) {
  constexpr std::string_view kMapped = "0000000000000000FFFF0000";
  std::vector<Connection> connections;
  for (const char* const table : {"tcp", "tcp6"}) {
    std::istringstream lines(
        replaced(contents_or_empty(fmt::format("/proc/{}/net/{}", process, table)), {{kMapped, ""}}));
    for (std::string line, other; std::getline(lines, line);) {
      Connection each;
      if (std::istringstream(line) >> other >> each.local >> each.remote >> other >> other >> other >>
          other >> other >> other >> each.inode)
        connections.push_back(std::move(each));
    }
  }
  return connections;
}

}  // namespace

Peer peer_of_socket(pid_t process, uint64_t inode) {
  if (const std::optional<Peer> peer = unix_peer_of(inode)) return *peer;
  const std::vector<Connection> connections = tcp_connections_of(process);
  const auto own = std::ranges::find(connections, inode, &Connection::inode);
  // Anyone may connect to a socket that listens.
  if (own == connections.end() || own->remote.ends_with(":0000")) return {};
  const auto other = std::ranges::find_if(connections, [&](const Connection& each) {
    return each.local == own->remote && each.remote == own->local;
  });
  if (other == connections.end()) return {.is_remote = true};
  return {.inode = other->inode, .is_pending = other->inode == 0};
}

}  // namespace gpuprof::spooler
