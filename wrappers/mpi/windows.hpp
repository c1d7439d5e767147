// One-sided communication. All members of a window work out the same key for it, with no message.
#pragma once

#include <climits>
#include <optional>

#include "events/windows.hpp"
#include "mpi/call.hpp"

namespace gpuprof::mpi {

using events::WindowAccess;
using Sync = events::WindowSync::Step;
// It is no rank, nor any constant of MPI's.
inline constexpr int kAllRanks = INT_MIN;

// Before a window is made, freed or fenced.
void begin_window_collective() noexcept;
void note_window(MPI_Comm comm, MPI_Win made) noexcept;
void rename_window(MPI_Win window, const char* name) noexcept;

// Takes a window off the list before MPI frees it, as another thread may be given the handle at once.
class FreedWindow {
 public:
  explicit FreedWindow(const MPI_Win* window) noexcept;
  void record() const noexcept;

 private:
  std::optional<uint32_t> index_;
};

void note_access(MPI_Win window, WindowAccess access, int target, uint64_t put, uint64_t got) noexcept;
void note_sync(MPI_Win window, Sync step, int target = kAllRanks) noexcept;

// A group has access to a window between post and wait, and a rank has between start and complete.
enum class Epoch { exposure, access };
void begin_epoch(MPI_Win window, Epoch epoch, MPI_Group group) noexcept;
void end_epoch(MPI_Win window, Epoch epoch) noexcept;

}  // namespace gpuprof::mpi
