#pragma once

#include <map>
#include <set>

#include "decode/process.hpp"

namespace gpuprof::decode {

// Of one of NVTX's start and end ranges, or of a user's region that has crossed too many others.
struct RangeEdge {
  uint64_t time = 0;
  // 0 for NVTX, or one more than the thread's index. With the number, it names the range.
  uint64_t origin = 0;
  uint64_t number = 0;
  bool begins = false;
  uint32_t region = 0;
  // The time of its earlier pieces, if it has any.
  std::optional<uint64_t> earlier{};

  auto key() const { return std::tuple(time, !begins, origin, number); }
};

// Ranges belong to no thread and need not nest, so they get locations of their own.
class RangeDecoder {
 public:
  // An edge on one of them. The end of a range has its region and all its time.
  struct Placed {
    uint32_t row;
    uint64_t serial;
    RangeEdge edge;

    auto key() const { return std::pair(row, serial); }
  };

  RangeDecoder(Process& process, Tally& tally) : process_(process), tally_(tally) {}

  // The edges come in the order of time.
  std::optional<Placed> place(const RangeEdge& edge);
  // Ends one of those that are still open.
  std::optional<Placed> end_any(uint64_t time);
  // Each row's come in their order, and the first of a row after the first of those before it.
  void decode(const Placed& placed);
  void close_rows();

 private:
  Process& process_;
  Tally& tally_;
  std::map<std::pair<uint64_t, uint64_t>, Placed> open_;
  std::set<uint32_t> free_rows_;
  uint64_t serial_ = 0;
  std::map<uint32_t, std::unique_ptr<events::LocationSink>> rows_;
};

}  // namespace gpuprof::decode
