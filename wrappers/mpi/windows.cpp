#include "mpi/windows.hpp"

#include <array>
#include <map>
#include <string>
#include <unordered_map>

#include "mpi/communicators.hpp"

namespace gpuprof::mpi {
namespace {

using spool::MpiAction;

struct KnownWindow {
  spool::Window fact;
  // By Epoch, the index of its group.
  std::array<uint32_t, 2> groups{};
};

struct Windows {
  std::mutex mutex;
  std::unordered_map<MPI_Win, KnownWindow> by_handle;
  std::map<events::RankRuns, uint32_t> groups;
  uint32_t next_index = 0;

  KnownWindow* find(MPI_Win window) {
    const auto found = by_handle.find(window);
    return found != by_handle.end() ? &found->second : nullptr;
  }
};

// Never destroyed, as exit handlers may call MPI.
Windows& windows = *new Windows;

void record_sync(uint32_t window, Sync step, uint32_t target, bool completes) {
  rank::record({.action = MpiAction::synchronise_window,
                .communicator = window,
                .peer = target,
                .tag = static_cast<uint32_t>(step),
                .sent = completes ? 1U : 0U});
}

}  // namespace

void begin_window_collective() noexcept { rank::record({.action = MpiAction::begin_window_collective}); }

void note_window(MPI_Comm comm, MPI_Win made) noexcept {
  guarded([&] {
    std::optional<spool::Window> fact = next_window_of(comm);
    const auto lock = lock_if_needed(windows.mutex);
    if (!fact || windows.next_index > spool::Communicator::kMaxIndex) return;
    fact->index = windows.next_index++;
    windows.by_handle[made] = {*fact};
    rank::describe(*fact);
    record_sync(fact->index, Sync::create, events::WindowSync::kAllRanks, false);
  });
}

void rename_window(MPI_Win window, const char* name) noexcept {
  guarded([&] {
    const auto lock = lock_if_needed(windows.mutex);
    if (KnownWindow* const known = windows.find(window)) {
      known->fact.name = name;
      rank::describe(known->fact);
    }
  });
}

FreedWindow::FreedWindow(const MPI_Win* window) noexcept {
  const auto lock = lock_if_needed(windows.mutex);
  if (window == nullptr) return;
  if (const auto known = windows.by_handle.extract(*window)) index_ = known.mapped().fact.index;
  if (index_) begin_window_collective();
}

void FreedWindow::record() const noexcept {
  if (index_) record_sync(*index_, Sync::free, events::WindowSync::kAllRanks, true);
}

void note_access(MPI_Win window, WindowAccess access, int target, uint64_t put, uint64_t got) noexcept {
  const auto lock = lock_if_needed(windows.mutex);
  if (const KnownWindow* const known = target >= 0 ? windows.find(window) : nullptr)
    rank::record({MpiAction::access_window, known->fact.index, static_cast<uint32_t>(target),
                  static_cast<uint32_t>(access), put, got});
}

void note_sync(MPI_Win window, Sync step, int target) noexcept {
  const auto lock = lock_if_needed(windows.mutex);
  if (const KnownWindow* const known = target >= 0 || target == kAllRanks ? windows.find(window) : nullptr)
    record_sync(known->fact.index, step, target == kAllRanks ? events::WindowSync::kAllRanks : target,
                step != Sync::lock && step != Sync::lock_shared);
}

void begin_epoch(MPI_Win window, Epoch epoch, MPI_Group group) noexcept {
  guarded([&] {
    const events::RankRuns ranks = world_ranks_of(group);
    const auto lock = lock_if_needed(windows.mutex);
    KnownWindow* const known = windows.find(window);
    if (known == nullptr) return;
    const auto [entry, is_new] = windows.groups.try_emplace(ranks, windows.groups.size());
    if (is_new) rank::describe(spool::RankGroup{entry->second, ranks});
    known->groups.at(static_cast<size_t>(epoch)) = entry->second;
    record_sync(known->fact.index, Sync::with_group, entry->second, false);
  });
}

void end_epoch(MPI_Win window, Epoch epoch) noexcept {
  const auto lock = lock_if_needed(windows.mutex);
  if (const KnownWindow* const known = windows.find(window))
    record_sync(known->fact.index, Sync::with_group, known->groups[static_cast<size_t>(epoch)],
                epoch == Epoch::access);
}

}  // namespace gpuprof::mpi
