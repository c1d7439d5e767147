#include "runtime/sources/constructs/sites.hpp"

#include "runtime/core/guest.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/tail_calls.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/constructs/address_table.hpp"
#include "runtime/sources/stacks/call_path.hpp"

namespace gpuprof::runtime {
namespace {

using ConstructSites = AddressTable<16>;
ConstructSites construct_sites;

uint64_t key_of_site(const Construct& construct, uintptr_t address) {
  return address ^ reinterpret_cast<uintptr_t>(&construct) << 44U;
}

[[gnu::cold, gnu::noinline]] uint32_t declare_site(const Construct& construct, CodeSite site) {
  // A function that ends with the call has made it a jump.
  if (const uint64_t jump = site.is_body ? 0 : tail_call_behind(site.address)) site.address = jump + 1;
  uint32_t id = 0;
  as_guest("a construct was not recorded", [&] {
    channel::Sender& spool = current_session()->spool();
    current_session()->take_part();
    id = declare_call(spool, {.name = construct.name,
                              .paradigm = construct.paradigm,
                              .role = construct.role,
                              .address = site.address,
                              .ticks = ticks(),
                              .is_body = site.is_body});
  });
  return id;
}

}  // namespace

uint32_t call_at(const Construct& construct, CodeSite site) noexcept {
  static std::atomic<uint64_t> beyond_table;
  ConstructSites::Slot* const slot = construct_sites.slot_of(key_of_site(construct, site.address));
  std::atomic<uint64_t>& id = slot != nullptr ? slot->value : beyond_table;
  if (id.load(std::memory_order_acquire) == 0) [[unlikely]] {
    static constexpr Construct kAny{"constructs beyond the first 50000", events::RegionRole::function};
    id = slot != nullptr ? declare_site(construct, site) : declare_site(kAny, {});
  }
  return id.load(std::memory_order_relaxed);
}

void enter_construct(uint32_t call) noexcept {
  const uint64_t now = hook_mode() == GPUPROF_HOOKS_COUNTING ? 0 : ticks();
  record_call_path(now);
  append_even_if_paused(spool::RecordKind::call_enter, call, 0, now);
}

}  // namespace gpuprof::runtime
