#include "runtime/core/family_mark.hpp"

#include <cerrno>

namespace gpuprof::runtime {
namespace {

// From the top: these two bits, the spooler's start, and its process id.
constexpr rlim_t kMarked = 1;
constexpr unsigned kMarkShift = 62;
constexpr unsigned kPidBits = 22;

// A site that has set a limit keeps it.
std::optional<rlim_t> soft_limit_under_no_hard_one() {
  rlimit locks{};
  if (getrlimit(RLIMIT_LOCKS, &locks) != 0 || locks.rlim_max != RLIM_INFINITY) return {};
  return locks.rlim_cur;
}

bool set_soft_limit(rlim_t value) {
  const int saved_errno = errno;
  const rlimit locks{value, RLIM_INFINITY};
  const bool is_set = setrlimit(RLIMIT_LOCKS, &locks) == 0;
  errno = saved_errno;
  return is_set;
}

}  // namespace

FamilyMark::FamilyMark(const ProcessStatus& spooler) noexcept
    : is_set_(soft_limit_under_no_hard_one() == RLIM_INFINITY &&
              set_soft_limit(kMarked << kMarkShift | spooler.start << kPidBits | spooler.pid)) {}

FamilyMark::~FamilyMark() {
  if (is_set_) set_soft_limit(RLIM_INFINITY);
}

std::optional<ProcessStatus> FamilyMark::take_inherited() noexcept {
  const rlim_t mark = soft_limit_under_no_hard_one().value_or(0);
  if (mark >> kMarkShift != kMarked) return {};
  set_soft_limit(RLIM_INFINITY);
  return ProcessStatus{.pid = static_cast<pid_t>(mark % (1U << kPidBits)),
                       .start = (mark ^ kMarked << kMarkShift) >> kPidBits};
}

}  // namespace gpuprof::runtime
