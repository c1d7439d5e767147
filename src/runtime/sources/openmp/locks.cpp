#include "runtime/sources/openmp/locks.hpp"

#include <algorithm>
#include <utility>

#include "runtime/sources/constructs/address_table.hpp"

namespace gpuprof::runtime::openmp {
namespace {

constexpr Construct kCriticalBody{"critical body", events::RegionRole::critical_body};
constexpr Construct kOrderedBody{"ordered body", events::RegionRole::ordered_body};
constexpr unsigned kLockBits = 16;
// An untied task may take a lock on one thread and give it back on another.
constexpr size_t kMaxHeldLocks = 64;

// How often each has been acquired.
AddressTable<kLockBits> acquisitions;

// OTF2 numbers the locks, and the acquisitions of each.
std::pair<uint32_t, uint32_t> number_acquisition(uintptr_t lock) {
  static std::atomic<uint32_t> beyond_table;
  if (auto* const slot = acquisitions.slot_of(lock)) return {acquisitions.index_of(*slot), ++slot->value};
  return {static_cast<uint32_t>(lock >> 2U) | 1U << kLockBits, ++beyond_table};
}

void record_lock(const HeldLock& lock, bool is_acquired) {
  append_even_if_paused(spool::RecordKind::lock, uint64_t{lock.id} << 1U | (is_acquired ? 1 : 0), lock.order);
}

}  // namespace

LockWait::LockWait(const Construct& construct, CodeSite site, bool is_sure) {
  if (!hooks_are_on()) return;
  construct_ = &construct;
  site_ = site;
  id_ = call_at(construct, site);
  is_in_flood_ = this_thread().acquisitions.count();
  call_ = OpenCall::enter_later(id_);
  if (is_sure && !is_in_flood_) call_.write_enter();
}

void LockWait::acquired(uintptr_t lock) {
  const Construct* const construct = std::exchange(construct_, nullptr);
  if (construct == nullptr) return;
  std::vector<HeldLock>& held = this_thread().locks;
  const bool is_nested = std::ranges::find(held, lock, &HeldLock::address) != held.end();
  if (is_in_flood_ && !is_nested) return call_.leave_in_run({id_});
  if (held.size() == kMaxHeldLocks) held.erase(held.begin());
  HeldLock& own = held.emplace_back(HeldLock{lock, 0, 0, 0, 0});
  call_.write_enter();
  if (is_nested) return leave_construct(id_);
  std::tie(own.id, own.order) = number_acquisition(lock);
  record_lock(own, true);
  if (construct == &kLock) return leave_construct(id_);
  own.call = id_;
  own.body = call_at(construct == &kCritical ? kCriticalBody : kOrderedBody, site_);
  append_even_if_paused(spool::RecordKind::call_enter, own.body);
}

void release_lock(uintptr_t lock) {
  std::vector<HeldLock>& held = this_thread().locks;
  const auto own =
      std::find_if(held.rbegin(), held.rend(), [&](const HeldLock& each) { return each.address == lock; });
  if (own == held.rend()) return;
  leave_construct(own->body);
  if (own->order != 0) record_lock(*own, false);
  leave_construct(own->call);
  held.erase(std::next(own).base());
}

}  // namespace gpuprof::runtime::openmp
