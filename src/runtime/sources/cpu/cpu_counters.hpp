#pragma once

#include <array>
#include <span>
#include <vector>

#include "channel/sender.hpp"
#include "runtime/sources/cpu/private_papi.h"

namespace gpuprof::runtime {

// The CPU events of GPUPROF_METRICS, counted on each thread.
class CpuCounters {
 public:
  static constexpr size_t kMaxEvents = 16;
  static constexpr int kNotStarted = -1;
  using Values = std::array<long long, kMaxEvents>;

  // An event that cannot be counted is reported and left out.
  CpuCounters(channel::Sender& spool, std::span<const std::string> names);

  bool empty() const { return codes_.empty(); }
  // `set` belongs to the calling thread, and begins as kNotStarted. Returns how many values there are.
  size_t read(int& set, Values& values) noexcept;
  void stop(int set) noexcept;
  // The sets that a child inherits count its parent.
  void restart_in_child();

 private:
  void load_papi();
  void add(const std::string& name);

  channel::Sender& spool_;
  const gpuprof_private_papi* papi_ = nullptr;
  std::vector<std::string> names_;
  std::vector<int> codes_;
};

}  // namespace gpuprof::runtime
