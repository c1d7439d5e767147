// NCCL reports its operations on the thread that has just launched their kernel, and each is recorded as a
// call there. All who take part in one give it the same id.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/sources/nccl/abi.hpp"

namespace gpuprof::runtime::nccl {

// One rank's. One thread at a time uses it.
class Communicator {
 public:
  Communicator(uint64_t id, const char* name, int ranks, int rank);

  void record(const Collective& collective) const;
  void record(const PointToPoint& message);

 private:
  void record(const char* function, uint64_t bytes, uint64_t operation) const;

  const uint64_t id_;
  const uint64_t rank_;
  uint32_t text_;
  // By the other rank.
  std::vector<uint64_t> sends_;
  std::vector<uint64_t> receives_;
};

}  // namespace gpuprof::runtime::nccl
