#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gpuprof::runtime {

// Gives each key a slot for good, with no lock. It must lie in zeroed memory, of which it touches little.
template <unsigned kBits>
class AddressTable {
 public:
  struct Slot {
    std::atomic<uint64_t> key;
    // 0 at first.
    std::atomic<uint64_t> value;
  };

  // Null if there is no room. The key is not 0.
  Slot* slot_of(uint64_t key) noexcept {
    constexpr size_t kMaxProbes = 32;
    for (size_t probe = 0; probe < kMaxProbes; ++probe) {
      Slot& slot = slots_[(hash(key) + probe) % slots_.size()];
      uint64_t found = slot.key.load(std::memory_order_relaxed);
      if (found == key || (found == 0 && (slot.key.compare_exchange_strong(found, key) || found == key)))
        return &slot;
    }
    return nullptr;
  }
  size_t index_of(const Slot& slot) const noexcept { return &slot - slots_.data(); }

 private:
  static size_t hash(uint64_t key) { return key * 0x9e3779b97f4a7c15 >> (64 - kBits); }

  std::array<Slot, size_t{1} << kBits> slots_;
};

}  // namespace gpuprof::runtime
