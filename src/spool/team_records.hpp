// What a spool holds of OpenMP's teams.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gpuprof::spool {

// The subject and detail of a team_begin.
struct TeamRecord {
  static constexpr uint32_t kMaxThreads = UINT16_MAX;
  // The subjects of a team_end. A worker's may be of an earlier team, or repeated.
  static constexpr uint64_t kOfMaster = 0;
  static constexpr uint64_t kOfWorker = 1;

  // Of the index of the master's thread, and the number of teams that it is in already.
  static constexpr uint64_t key_of(uint32_t master, uint64_t level) {
    return uint64_t{master} << 16U | std::min<uint64_t>(level, UINT16_MAX);
  }
  static constexpr uint64_t member(uint32_t call, uint32_t number, uint32_t size) {
    return uint64_t{size} << 40U | uint64_t{number} << 24U | call;
  }
  static constexpr uint64_t detail(uint64_t key, uint32_t requested) { return key << 16U | requested; }

  uint64_t subject;
  uint64_t its_detail;

  uint32_t number() const { return subject >> 24U & UINT16_MAX; }
  uint32_t size() const { return subject >> 40U; }
  uint32_t requested() const { return its_detail & UINT16_MAX; }
  // Teams that have the same have the same master, and mostly the same workers. It is not 0.
  uint64_t team() const { return (its_detail & ~uint64_t{UINT16_MAX}) | std::max(size(), 1U); }
};

}  // namespace gpuprof::spool
