#include "spooler/stacks/thread_watch.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "channel/stacks/block.hpp"
#include "common/process_status.hpp"
#include "common/signals.hpp"
#include "spooler/stacks/process_memory.hpp"

namespace gpuprof::spooler {
namespace {

// The numbers that a file begins with. If it cannot be read, errno says why.
std::vector<uint64_t> numbers_in(const std::optional<File>& file) {
  std::array<char, 256> text{};
  std::vector<uint64_t> numbers;
  errno = 0;
  if (!file || pread(file->descriptor(), text.data(), text.size() - 1, 0) <= 0) return numbers;
  for (char *next = text.data(), *end = nullptr;; next = end) {
    const uint64_t number = std::strtoull(next, &end, 0);
    if (end == next) return numbers;
    numbers.push_back(number);
  }
}

}  // namespace

ThreadWatch::ThreadWatch(pid_t process, pid_t thread)
    : thread_(thread),
      folder_("/proc/" + std::to_string(process) + "/task/" + std::to_string(thread)),
      exists_(access(folder_.c_str(), F_OK) == 0),
      usage_(open_if_allowed(folder_ + "/schedstat")),
      system_call_(open_if_allowed(folder_ + "/syscall")),
      is_forbidden_(!system_call_ && access(folder_.c_str(), F_OK) == 0) {}

ThreadWatch::Usage ThreadWatch::usage() const {
  const std::vector<uint64_t> numbers = numbers_in(usage_);
  return numbers.size() >= 3 ? Usage{numbers[0], numbers[2]} : Usage{};
}

uint64_t ThreadWatch::user_nanoseconds() const {
  return ProcessStatus::in(folder_, thread_).value_or(ProcessStatus()).user_ticks * 1'000'000'000 /
         sysconf(_SC_CLK_TCK);
}

// A thread that waits for a page is in no call, and has only three numbers.
std::optional<ThreadWatch::Block> ThreadWatch::block() {
  const std::vector<uint64_t> numbers = numbers_in(system_call_);
  is_forbidden_ |= errno == EPERM;
  if (numbers.size() < 3 || numbers.back() == 0) return {};
  Block block{static_cast<int64_t>(numbers[0]), {}, numbers[numbers.size() - 2], numbers.back()};
  std::copy_n(numbers.begin() + 1, std::min(numbers.size() - 3, block.arguments.size()),
              block.arguments.begin());
  return block;
}

bool ThreadWatch::has_no_room_for_signals() const {
  const std::string status = contents_or_empty(folder_ + "/status");
  const auto after = [&](std::string_view name) {
    const size_t found = status.find(name);
    return found != std::string::npos ? status.c_str() + found + name.size() : "";
  };
  char* slash = nullptr;
  const uint64_t queued = std::strtoull(after("\nSigQ:"), &slash, 10);
  const uint64_t limit = *slash == '/' ? std::strtoull(slash + 1, nullptr, 10) : 0;
  constexpr uint64_t kLeastRoom = 500;
  const uint64_t blocked = std::strtoull(after("\nSigBlk:"), nullptr, 16);
  const uint64_t pending = std::strtoull(after("\nSigPnd:"), nullptr, 16);
  return queued + kLeastRoom > limit / 2 || ((blocked & pending) >> (kLibrarySignal - 1) & 1U) != 0;
}

int ThreadWatch::open_perf_event(uint64_t period_nanoseconds, bool may_exec_unseen) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.sample_period = period_nanoseconds;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  const auto open = [&] {
    return static_cast<int>(syscall(SYS_perf_event_open, &event, thread_, -1, -1, PERF_FLAG_FD_CLOEXEC));
  };
  // Linux 5.13 brought it. Before that, the runtime has the event closed if it hears of the exec.
  event.remove_on_exec = 1;
  int descriptor = open();
  event.remove_on_exec = 0;
  if (descriptor < 0 && errno == EINVAL && !may_exec_unseen) descriptor = open();
  if (descriptor < 0) return errno;
  File opened(descriptor, "a perf event");
  const f_owner_ex owner{F_OWNER_TID, thread_};
  if (fcntl(descriptor, F_SETOWN_EX, &owner) != 0 || fcntl(descriptor, F_SETSIG, kLibrarySignal) != 0 ||
      fcntl(descriptor, F_SETFL, O_ASYNC) != 0 || ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0)
    return errno;
  perf_event_.emplace(std::move(opened));
  return 0;
}

}  // namespace gpuprof::spooler
