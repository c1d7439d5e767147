#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "events/event.hpp"
#include "profile/draft.hpp"

namespace gpuprof::profile {

// Sums the time of sampled frames by the source lines that they are at.
class LineBuilder {
 public:
  explicit LineBuilder(Draft& draft) : draft_(draft) {}

  // The thread has entered a sampled frame, which begins at its first line.
  void enter(LocationIndex thread);
  // That frame has come to another line.
  void move(LocationIndex thread, uint32_t line, events::Attributes attributes);
  // Before that frame is left.
  void leave(LocationIndex thread, Visit& visit);
  // The node that is to have the time of the thread's innermost visit, which lies under a line.
  NodeId part_of_innermost(LocationIndex thread);
  // Before the draft is taken.
  void finish();

 private:
  // A recursion counts once.
  struct Open {
    uint32_t visits = 0;
    Ticks since = 0;
  };

  Draft& draft_;
  std::vector<HostLine> lines_;
  std::vector<bool> is_users_;
  // By the region's id above the line's number, or above the id of a line in another file.
  std::unordered_map<uint64_t, uint32_t> indexes_;
  // By the thread above the line's index.
  std::unordered_map<uint64_t, Open> open_;
  // A node's time under each line has a node of its own, so that the GPU's idle time is
  // blamed on that line too. By the node above the line's index.
  std::unordered_map<uint64_t, NodeId> parts_;
};

}  // namespace gpuprof::profile
