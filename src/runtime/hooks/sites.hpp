// Which functions the hooks pass over, because they are throttled or a select file excludes them.
// A site is the address by which a hook knows its function. Nothing here locks or allocates unless it says
// so.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "channel/sender.hpp"
#include "runtime/hooks/hook_state.h"

// Shared with the hooks in assembly.
#pragma GCC visibility push(hidden)
extern "C" {
// While it is false the hooks look nothing up.
extern std::atomic<bool> gpuprof_skips_sites;
// Counts the throttled functions, each once it is skipped.
extern std::atomic<uint64_t> gpuprof_throttles;
// A hash table with linear probing, and no probe wraps round. An entry is 0, or twice a site plus 1 if it is
// skipped.
extern std::array<std::atomic<uint64_t>, (3U << GPUPROF_SITE_BITS) / 2 + 1> gpuprof_sites;
}
#pragma GCC visibility pop

namespace gpuprof::runtime {

struct AddressRange {
  uint64_t begin;
  uint64_t end;
};

bool is_skipped(uint64_t site) noexcept;
// For the functions that hooks in C have seen in a pause, whose sites are their first addresses.
void add_site(uint64_t site) noexcept;
bool is_site(uint64_t address) noexcept;
void throttle(uint64_t site) noexcept;

// One thread at a time may call these, and they allocate. `excluded` is sorted.
void set_excluded_functions(AddressRange module, std::vector<AddressRange> excluded);
void forget_sites(AddressRange module);

void report_throttled_sites(channel::Sender& spool) noexcept;

// One thread at a time may call these two. The first lets all throttled functions be recorded again. The
// second visits those whose hooks have not been dealt with, and `unhook` returns whether they are now.
void end_throttling() noexcept;
void for_each_hooked_throttled_site(const std::function<bool(uint64_t site)>& unhook) noexcept;

}  // namespace gpuprof::runtime
