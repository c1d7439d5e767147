#pragma once

#include <unordered_map>
#include <vector>

#include "profile/draft.hpp"

namespace gpuprof::profile {

// Puts a worker's part of a parallel region under the path that forked it, and notes who made each thread.
class TeamBuilder {
 public:
  explicit TeamBuilder(Draft& draft) : draft_(draft) {}

  // One of events/threads.hpp.
  void add(LocationIndex thread, const events::Event& event);

  bool is_in_team(LocationIndex thread) const {
    return thread < members_.size() && !members_[thread].teams.empty();
  }
  // For such a thread: the visit of a region that it is about to enter, if that does not lie under its
  // caller.
  std::optional<Visit> visit_of(LocationIndex thread, NodeId parent, events::RegionId region);
  // Of a parallel region or a task, once it is off the stack.
  void leave(LocationIndex thread, const Visit& visit, Ticks time, uint64_t calls);

 private:
  struct Membership {
    uint32_t communicator;
    bool is_master;
  };
  struct Member {
    // The outermost first.
    std::vector<Membership> teams;
    bool has_forked = false;
  };
  struct Creation {
    LocationIndex thread;
    NodeId node;
  };

  Role role_of(events::RegionId region);
  NodeId innermost_node(LocationIndex thread) const;
  NodeId parallel_node(LocationIndex thread, NodeId parent, events::RegionId region);
  // The thread's own node with the path of another's.
  NodeId mirror(LocationIndex thread, NodeId original);
  void note_creator(LocationIndex thread, Creation creation);

  Draft& draft_;
  std::vector<Member> members_;
  std::vector<std::optional<Role>> roles_;
  // By communicator, the master's node of the team's last region.
  std::unordered_map<uint32_t, NodeId> regions_;
  LocationIndex last_master_ = kNone;
  // By thread and path.
  std::unordered_map<uint64_t, NodeId> mirrors_;
  // Of the threads that have yet to begin, by their sequence.
  std::unordered_map<uint64_t, Creation> creations_;
};

}  // namespace gpuprof::profile
