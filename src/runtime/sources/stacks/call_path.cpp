#include "runtime/sources/stacks/call_path.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <utility>

#include "runtime/hooks/hooks.hpp"
#include "runtime/output/thread_buffer.hpp"
#include "runtime/sources/cuda/start_up.hpp"
#include "runtime/sources/stacks/shared_path.hpp"
#include "runtime/sources/stacks/signal.hpp"
#include "runtime/sources/stacks/thread_sampler.hpp"

namespace gpuprof::runtime {

// It goes with a thread's buffer, from one thread to the next.
struct CallPaths {
  // The frame of the walk that is under way, or 0.
  uintptr_t busy;
  uint64_t tid;
  size_t last;
  std::array<channel::Stack, 2> stacks;
  RecentRules rules;
  // Those of calls that may join a run, and how many of them have been walked.
  size_t walks;
  size_t last_known;
  // See may_add_path().
  uint64_t walks_paid_until;
  struct OfRuns {
    std::array<KnownPath, spool::kPartsOfRun> known;
    SharedPath shared;
  };
  // Null until it is needed, as few threads have runs.
  OfRuns* of_runs;
};

namespace {

// Maps zeroed memory for it at the first time. Null if there is none.
template <class Item>
Item* mapped(Item*& item) {
  if (item != nullptr) return item;
  const int saved_errno = errno;
  void* const memory =
      mmap(nullptr, sizeof(Item), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  errno = saved_errno;
  return item = memory != MAP_FAILED ? static_cast<Item*>(memory) : nullptr;
}

void record_difference(const channel::Stack& last, const channel::Stack& now, uint64_t time) {
  using spool::RecordKind;
  size_t kept = 0;
  while (kept < std::min(last.size, now.size) &&
         last.frames[last.size - 1 - kept] == now.frames[now.size - 1 - kept])
    ++kept;
  if (kept == last.size && kept == now.size && last.is_whole == now.is_whole) return;
  append_even_if_paused(RecordKind::stack_base, kept, now.is_whole ? 0 : 1, time);
  for (size_t left = now.size - kept; left > 0; --left)
    append_even_if_paused(RecordKind::stack_frame, now.frames[left - 1], 0, time);
}

// Calls `walk` with the thread's paths, unless they are in use. It is given the frame that it runs in.
[[gnu::always_inline]] inline void with_call_paths(auto walk) {
  auto* const buffer =
      static_cast<ThreadBuffer*>(gpuprof_hook_state != nullptr ? gpuprof_hook_state : register_this_thread());
  channel::StackBlock* const block = stack_block;
  CallPaths* const paths = buffer != nullptr && block != nullptr ? mapped(buffer->call_paths) : nullptr;
  if (paths == nullptr) return;
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const spool::Thread& thread = buffer->ring.thread;
  // As in append_slowly(), a walk further up was interrupted by our handler, and any other was abandoned.
  if (paths->busy != 0 && thread.stack_top - frame > thread.stack_top - paths->busy) return;
  if (std::exchange(paths->busy, frame) != 0 || std::exchange(paths->tid, thread.tid) != thread.tid) {
    paths->stacks[paths->last].size = 0;
    paths->walks = 0;
    if (paths->of_runs != nullptr) paths->of_runs->shared.end();
    ThreadSampler::note_call();
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  walk(*paths, *block, thread, frame);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  paths->busy = 0;
}

// A recursive writer or parser may come from another place at every call. So after a first 10,000, new paths
// are held to one in 20 us, in which a walk is a twentieth of the time.
bool may_add_path(CallPaths& paths, uint64_t now) {
  const uint64_t period = channel::ticks_in(20);
  if (paths.walks_paid_until > now) return false;
  paths.walks_paid_until = std::max(paths.walks_paid_until, events::elapsed(10'000 * period, now)) + period;
  return true;
}

[[gnu::noinline]] PathHash find_path(CallPaths& paths, channel::StackBlock& block,
                                     const spool::Thread& thread, uintptr_t frame) {
  auto& [all_known, shared] = *paths.of_runs;
  const std::span known = std::span(all_known).first(std::min(paths.walks, all_known.size()));
  const auto same =
      std::ranges::find_if(known, [frame](const KnownPath& each) { return each.is_current(frame); });
  if (same != known.end()) return paths.last_known = same - known.begin(), PathHash{same->hash};
  const uint64_t now = ticks();
  const bool may_add = may_add_path(paths, now);
  const bool is_shared = shared.is_above(frame, frames_of(thread), now);
  if (is_shared && !may_add) return {shared.hash(), true};
  const int saved_errno = errno;
  KnownPath& path = all_known[paths.last_known = paths.walks++ % all_known.size()];
  path.start = frame;
  path.size = 0;
  channel::Stack& stack = paths.stacks[paths.last ^ 1U];
  walk_own_stack(block, thread, paths.rules, stack, path);
  path.hash = hash_of_path(stack);
  errno = saved_errno;
  if (may_add && !is_shared) return {path.hash};
  if (!may_add) shared.narrow(path, stack, now, channel::ticks_in(10'000));
  return {shared.hash(), true};
}

}  // namespace

bool record_sampled_call_path(uint64_t time, bool is_shared) noexcept {
  const uint32_t waits = waits_for_rules();
  const int saved_errno = errno;
  keep_sample_signal_if_threaded();
  with_call_paths(
      [&](CallPaths& paths, channel::StackBlock& block, const spool::Thread& thread, uintptr_t /*frame*/) {
        const channel::Stack& last = paths.stacks[paths.last];
        channel::Stack& now = paths.stacks[paths.last ^= 1U];
        if (is_shared)
          now = paths.of_runs->shared.stack();
        else
          walk_own_stack(block, thread, paths.rules, now);
        record_difference(last, now, time);
      });
  errno = saved_errno;
  return waits_for_rules() != waits;
}

[[gnu::noinline]] PathHash hash_sampled_call_path() noexcept {
  PathHash hash;
  with_call_paths(
      [&](CallPaths& paths, channel::StackBlock& block, const spool::Thread& thread, uintptr_t frame) {
        if (mapped(paths.of_runs) == nullptr) return;
        const KnownPath& last = paths.of_runs->known[paths.last_known];
        hash = paths.walks > 0 && last.is_current(frame) ? PathHash{last.hash}
                                                         : find_path(paths, block, thread, frame);
      });
  return hash;
}

uint64_t note_wait_for_rules(uint64_t since) noexcept {
  note_start_up(StartUp::set_up, since);
  return ticks();
}

}  // namespace gpuprof::runtime
