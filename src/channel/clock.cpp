#include "channel/clock.hpp"

#include <ctime>
#include <string>

#include "common/file.hpp"
#include "common/text.hpp"
#include "spool/run_folder.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace gpuprof::channel {
namespace {

bool uses_tsc = false;

uint64_t nanoseconds(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return uint64_t{1'000'000'000} * now.tv_sec + now.tv_nsec;
}

}  // namespace

bool has_invariant_tsc() {
#if defined(__x86_64__)
  constexpr unsigned kPowerLeaf = 0x80000007;
  constexpr unsigned kInvariantTsc = 1U << 8U;
  unsigned unused = 0;
  unsigned features = 0;
  // Linux drops the counter from this list when it finds that the cores disagree.
  const std::string sources =
      contents_or_empty("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  return __get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 &&
         (features & kInvariantTsc) != 0 && (sources.empty() || contains(" " + sources, " tsc "));
#else
  return false;
#endif
}

void use_clock(bool is_tsc) { uses_tsc = is_tsc; }

bool clock_is_tsc() noexcept { return uses_tsc; }

uint64_t ticks() noexcept {
#if defined(__x86_64__)
  if (uses_tsc) return __builtin_ia32_rdtsc();
#endif
  return nanoseconds(CLOCK_MONOTONIC);
}

spool::ClockSample sample_clock() {
  if (!uses_tsc) {
    const uint64_t now = ticks();
    return {now, now};
  }
  // The tightest of a few tries is one that no interrupt fell into.
  spool::ClockSample best;
  uint64_t tightest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t before = ticks();
    const uint64_t now = nanoseconds(CLOCK_MONOTONIC);
    if (const uint64_t width = ticks() - before; width < tightest) {
      tightest = width;
      best = {before + width / 2, now};
    }
  }
  return best;
}

uint64_t monotonic_nanoseconds() noexcept { return nanoseconds(CLOCK_MONOTONIC); }
uint64_t realtime_nanoseconds() { return nanoseconds(CLOCK_REALTIME); }

std::string monotonic_clock_identity() {
  std::error_code before_time_namespaces;
  return spool::host_name() + std::string(trimmed(contents_or_empty("/proc/sys/kernel/random/boot_id"))) +
         std::filesystem::read_symlink("/proc/self/ns/time", before_time_namespaces).string();
}

}  // namespace gpuprof::channel
