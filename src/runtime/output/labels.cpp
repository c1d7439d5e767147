#include "runtime/output/labels.hpp"

#include "common/hash.hpp"

namespace gpuprof::runtime {

uint32_t Labels::id_of(spool::LabelKind kind, std::string_view domain, std::string_view name) {
  constexpr std::string_view kOverflow = "(names beyond the first 100000)";
  domain = domain.substr(0, kMaxNameBytes);
  name = name.substr(0, kMaxNameBytes);
  const auto hash = [&] {
    return hash_of(std::as_bytes(std::span(name)), hash_of(domain) + static_cast<uint64_t>(kind));
  };
  uint64_t key = hash();
  std::atomic<const Entry*>& slot = recent_[key % recent_.size()];
  if (const Entry* entry = slot.load(std::memory_order_acquire); entry != nullptr && entry->first == key)
    return entry->second;

  const std::lock_guard lock(mutex_);
  if (ids_.size() >= kMaxLabels && !ids_.contains(key)) {
    domain = "";
    name = kOverflow;
    key = hash();
  }
  const auto [entry, is_new] = ids_.try_emplace(key, ids_.size());
  if (is_new) spool_.add(spool::Label{entry->second, kind, std::string(domain), std::string(name)});
  slot.store(&*entry, std::memory_order_release);
  return entry->second;
}

}  // namespace gpuprof::runtime
