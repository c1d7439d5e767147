// A thread's walk of its own stack. It takes no lock, allocates nothing, and reads no memory that may be
// missing, so it is safe wherever a signal finds the thread.
#pragma once

#include <array>
#include <atomic>

#include "channel/stacks/block.hpp"
#include "channel/stacks/walk.hpp"
#include "runtime/sources/stacks/known_path.hpp"

namespace gpuprof::runtime {

// Null unless this process is sampled.
extern std::atomic<channel::StackBlock*> stack_block;

// The rules that a thread has used lately. It must lie in zeroed memory.
struct RecentRules {
  struct Entry {
    channel::Address address;
    channel::UnwindRule rule;
  };
  uint32_t generation;
  std::array<Entry, 4096> entries;
};

// For a thread that a signal has interrupted. If the result is not null, `stack` is of no use, and that copy
// is for the spooler to walk.
channel::StackCopy* walk_interrupted_stack(channel::StackBlock& block, channel::StackStart start,
                                           channel::Stack& stack) noexcept;
// From the caller outwards.
void walk_own_stack(channel::StackBlock& block, const spool::Thread& thread, RecentRules& recent,
                    channel::Stack& stack) noexcept;
// The same, and notes the words that it goes by.
void walk_own_stack(channel::StackBlock& block, const spool::Thread& thread, RecentRules& recent,
                    channel::Stack& stack, KnownPath& path) noexcept;

// The part of a thread's stack that has frames.
channel::AddressRange frames_of(const spool::Thread& thread) noexcept;
// How often this thread has waited for the spooler.
uint32_t waits_for_rules() noexcept;
// Call it once before the first walk, and again if Python may have been loaded since.
// False if there is a Python whose frames cannot be read.
bool look_up_for_walks() noexcept;
// Tells a new block what was found.
void describe_python(channel::StackBlock& block) noexcept;

}  // namespace gpuprof::runtime
