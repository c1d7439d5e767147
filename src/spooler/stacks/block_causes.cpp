#include "spooler/stacks/block_causes.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "common/system_calls.hpp"
#include "common/text.hpp"
#include "spool/records.hpp"
#include "spooler/stacks/socket_peers.hpp"

namespace gpuprof::spooler {
namespace {

using spool::Sample;

// What /proc says that a descriptor is, and whether it reads or writes.
struct Descriptor {
  std::string target;
  mode_t access = 0;

  Descriptor(pid_t process, int number) {
    const std::string link = fmt::format("/proc/{}/fd/{}", process, number);
    std::error_code closed;
    target = std::filesystem::read_symlink(link, closed);
    struct stat status {};
    if (target.starts_with("pipe:") && lstat(link.c_str(), &status) == 0)
      access = status.st_mode & (S_IRUSR | S_IWUSR);
  }
};

bool is_older(const ProcessStatus& one, const ProcessStatus& other) {
  return std::pair(one.start, one.pid) < std::pair(other.start, other.pid);
}

}  // namespace

uint64_t BlockCauses::flags_of(const ThreadWatch::Block& block) {
  const auto [first, second] = block.arguments;
  switch (block.system_call) {
    case SYS_futex:
      return Sample::kOnThread;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return Sample::kAsleep;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
      return static_cast<int>(first) == 0 ? Sample::kAsleep : 0;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
      return second == 0 ? Sample::kAsleep : polls_outside(block) ? Sample::kOnOutside : 0;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_connect:
      return leads_outside(static_cast<int>(first)) ? Sample::kOnOutside : 0;
    default:
      return 0;
  }
}

bool BlockCauses::polls_outside(const ThreadWatch::Block& block) {
  constexpr size_t kMaxPolled = 64;
  const auto [address, count] = block.arguments;
  const std::string bytes = count <= kMaxPolled ? memory_.bytes_at(address, count * sizeof(pollfd)) : "";
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(pollfd)) {
    pollfd polled{};
    std::memcpy(&polled, &bytes[offset], sizeof polled);
    if (!leads_outside(polled.fd)) return false;
  }
  return !bytes.empty();
}

bool BlockCauses::leads_outside(int descriptor) {
  constexpr size_t kMaxKnown = 1U << 16U;
  constexpr std::string_view kSocket = "socket:[";
  const auto [target, access] = Descriptor(process_, descriptor);
  if (starts_with_any(target, {"/dev/pts/", "/dev/tty"})) return true;
  if (const auto known = leads_outside_.find(target); known != leads_outside_.end()) return known->second;
  if (leads_outside_.size() == kMaxKnown) leads_outside_.clear();
  if (access != 0) return leads_outside_[target] = !is_held_in_run(target, access ^ (S_IRUSR | S_IWUSR));
  if (!target.starts_with(kSocket)) return false;
  const Peer peer = peer_of_socket(process_, std::strtoull(&target[kSocket.size()], nullptr, 10));
  if (peer.is_pending) return false;
  return leads_outside_[target] =
             peer.is_remote ||
             (peer.inode != 0 && !is_held_in_run(fmt::format("{}{}]", kSocket, peer.inode), 0));
}

bool BlockCauses::is_held_in_run(const std::string& target, mode_t access) const {
  bool is_held = false;
  const auto search = [&](pid_t process) {
    for_each_number_in(fmt::format("/proc/{}/fd", process).c_str(), [&](int number, int /*folder*/) {
      if (is_held) return;
      const Descriptor each(process, number);
      is_held = each.target == target && each.access == access;
    });
  };
  search(process_);
  for_each_number_in("/proc", [&](pid_t process, int /*folder*/) {
    if (!is_held && process != process_ && may_be_of_run(process)) search(process);
  });
  return is_held;
}

// An orphan of the run goes to one of its root's ancestors, and a server's new worker has an older parent.
bool BlockCauses::may_be_of_run(pid_t process) const {
  const std::optional<ProcessStatus> own = ProcessStatus::of(process);
  if (!own || is_older(*own, root_)) return false;
  const std::vector<ProcessStatus> line = ancestry_of(process);
  const auto elder =
      std::ranges::find_if(line, [&](const ProcessStatus& each) { return is_older(each, root_); });
  return elder == line.end() ||
         std::ranges::count(ancestry_of(root_.parent), elder->pid, &ProcessStatus::pid) > 0;
}

}  // namespace gpuprof::spooler
