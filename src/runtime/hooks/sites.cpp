#include "runtime/hooks/sites.hpp"

#include <algorithm>

#include "channel/clock.hpp"

extern "C" {
std::atomic<bool> gpuprof_skips_sites = false;
std::atomic<uint64_t> gpuprof_throttles = 0;
std::array<std::atomic<uint64_t>, (3U << GPUPROF_SITE_BITS) / 2 + 1> gpuprof_sites{};
}

namespace gpuprof::runtime {
namespace {

// The table's spare half then holds the longest probe. Later sites take the slow path each time.
constexpr size_t kMaxSites = (1U << GPUPROF_SITE_BITS) / 2;
// So that there is always room for them.
constexpr size_t kMaxThrottled = channel::ProcessBlock::kMaxThrottled;
// Site 1, which no function has.
constexpr uint64_t kForgotten = 2;

struct ModuleExclusions {
  AddressRange module;
  std::vector<AddressRange> excluded;
  const ModuleExclusions* earlier;
};

// The newest first. A hook may be reading any of them, so none is freed.
std::atomic<const ModuleExclusions*> exclusions = nullptr;
std::atomic<size_t> site_count = 0;
std::array<std::atomic<uint64_t>, kMaxThrottled> throttled{};
std::array<uint64_t, kMaxThrottled> throttled_at{};
std::atomic<size_t> throttled_count = 0;
// It is throttled now, and its hooks have not been dealt with.
std::array<std::atomic<bool>, kMaxThrottled> is_hooked{};

bool is_excluded(uint64_t site) {
  for (const ModuleExclusions* each = exclusions; each != nullptr; each = each->earlier) {
    if (site < each->module.begin || site >= each->module.end) continue;
    const auto after = std::ranges::upper_bound(each->excluded, site, {}, &AddressRange::begin);
    return after != each->excluded.begin() && site < std::prev(after)->end;
  }
  return false;
}

// Null if the site is new and the table already has `room` sites.
std::atomic<uint64_t>* entry_of(uint64_t site, size_t room) {
  const uint32_t first = static_cast<uint32_t>(site) * GPUPROF_SITE_MULTIPLIER >> (32 - GPUPROF_SITE_BITS);
  for (size_t place = first; place + 1 < gpuprof_sites.size(); ++place) {
    uint64_t entry = gpuprof_sites[place].load(std::memory_order_relaxed);
    if (entry == 0) {
      if (site_count >= room) return nullptr;
      if (gpuprof_sites[place].compare_exchange_strong(entry, 2 * site + (is_excluded(site) ? 1 : 0))) {
        ++site_count;
        return &gpuprof_sites[place];
      }
    }
    if (entry / 2 == site) return &gpuprof_sites[place];
  }
  return nullptr;
}

}  // namespace

bool is_skipped(uint64_t site) noexcept {
  const std::atomic<uint64_t>* entry = entry_of(site, kMaxSites - kMaxThrottled);
  return entry != nullptr ? entry->load(std::memory_order_relaxed) % 2 == 1 : is_excluded(site);
}

void add_site(uint64_t site) noexcept { entry_of(site, kMaxSites - kMaxThrottled); }

bool is_site(uint64_t address) noexcept { return entry_of(address, 0) != nullptr; }

void throttle(uint64_t site) noexcept {
  std::atomic<uint64_t>* entry = entry_of(site, kMaxSites);
  if (entry == nullptr || *entry % 2 == 1) return;
  // It is skipped only if it can be reported.
  const size_t known = std::min<size_t>(throttled_count, kMaxThrottled);
  size_t index = std::find(throttled.begin(), throttled.begin() + known, site) - throttled.begin();
  if (index == known) index = throttled_count++;
  if (index >= kMaxThrottled) return;
  if (throttled[index] == 0) throttled_at[index] = channel::ticks();
  *entry |= 1;
  gpuprof_skips_sites = true;
  ++gpuprof_throttles;
  throttled[index] = site;
  is_hooked[index] = true;
}

void end_throttling() noexcept {
  for (size_t i = 0; i < std::min<size_t>(throttled_count, kMaxThrottled); ++i) {
    std::atomic<uint64_t>* const entry = throttled[i] != 0 ? entry_of(throttled[i], kMaxSites) : nullptr;
    is_hooked[i] = false;
    if (entry != nullptr && !is_excluded(throttled[i])) *entry &= ~uint64_t{1};
  }
}

void set_excluded_functions(AddressRange module, std::vector<AddressRange> excluded) {
  const bool has_any = !excluded.empty();
  exclusions = new ModuleExclusions{module, std::move(excluded), exclusions};
  if (has_any) gpuprof_skips_sites = true;
  if (site_count == 0) return;
  for (std::atomic<uint64_t>& entry : gpuprof_sites) {
    if (entry > kForgotten && is_excluded(entry / 2)) entry |= 1;
  }
}

void forget_sites(AddressRange module) {
  if (!gpuprof_skips_sites && site_count == 0) return;
  if (exclusions != nullptr) exclusions = new ModuleExclusions{module, {}, exclusions};
  for (std::atomic<uint64_t>& entry : gpuprof_sites) {
    if (entry / 2 >= module.begin && entry / 2 < module.end) entry = kForgotten;
  }
}

void report_throttled_sites(channel::Sender& spool) noexcept {
  for (size_t i = 0; i < std::min<size_t>(throttled_count, kMaxThrottled); ++i) {
    if (throttled[i] != 0 && spool.block().throttled[i].site == 0)
      spool.report_throttled(i, {throttled[i], throttled_at[i]});
  }
}

void for_each_hooked_throttled_site(const std::function<bool(uint64_t)>& unhook) noexcept {
  for (size_t i = 0; i < std::min<size_t>(throttled_count, kMaxThrottled); ++i) {
    if (is_hooked[i] && unhook(throttled[i])) is_hooked[i] = false;
  }
}

}  // namespace gpuprof::runtime
