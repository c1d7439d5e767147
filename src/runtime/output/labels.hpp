#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "channel/sender.hpp"

namespace gpuprof::runtime {

// Numbers the names that the program gives, and puts each in the spool once. A known name takes no lock.
class Labels {
 public:
  static constexpr size_t kMaxNameBytes = 1024;
  static constexpr size_t kMaxLabels = 100'000;

  explicit Labels(channel::Sender& spool) : spool_(spool) {}

  uint32_t id_of(spool::LabelKind kind, std::string_view domain, std::string_view name);
  // Held around a fork.
  std::mutex& mutex() { return mutex_; }

 private:
  using Entry = std::pair<const uint64_t, uint32_t>;

  channel::Sender& spool_;
  std::array<std::atomic<const Entry*>, 1024> recent_{};
  std::mutex mutex_;
  // By a 64-bit hash, so that the names themselves take no memory.
  std::unordered_map<uint64_t, uint32_t> ids_;
};

}  // namespace gpuprof::runtime
