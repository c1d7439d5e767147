#pragma once

#include <map>
#include <vector>

#include "decode/process.hpp"

namespace gpuprof::decode {

// Turns one thread's one-sided calls into events. As in Score-P, the transfers that are pending to one rank
// of a window share an id, and one event completes them all.
class WindowDecoder {
 public:
  explicit WindowDecoder(const Process& process) : process_(process) {}

  // It adds to the attributes of the call's end.
  void decode(const spool::MpiEvent& event, uint64_t time, events::LocationSink& output,
              std::vector<events::AttributeValue>& attributes);
  // Another thread may have completed them.
  void finish(uint64_t time, events::LocationSink& output);

 private:
  void complete(uint32_t window, uint32_t target, uint64_t time, events::LocationSink& output);

  const Process& process_;
  // By window and rank.
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> pending_;
  uint64_t ids_ = 0;
};

}  // namespace gpuprof::decode
