#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "channel/sender.hpp"
#include "cuda/api_functions.hpp"

namespace gpuprof::runtime {

// Finds where a launch or a copy was called from, whichever library it went through.
//
// Unwinding takes microseconds, so it is done once for each place. The stack slots that held the return
// addresses are remembered, and while they hold the same addresses again, the call comes from the same place.
class CallStacks {
 public:
  explicit CallStacks(channel::Sender& spool) : spool_(spool) {}

  // Records the entry to a CUDA call.
  void enter(const cuda::ApiFunction& function, uint32_t correlation);
  // The id of the caller's stack, which is described in the spool on first sight.
  uint32_t current(bool& was_unwound);

 private:
  uint32_t id_of(const std::vector<uint64_t>& addresses);

  channel::Sender& spool_;
  std::mutex mutex_;
  std::map<std::vector<uint64_t>, uint32_t> ids_;
};

}  // namespace gpuprof::runtime
