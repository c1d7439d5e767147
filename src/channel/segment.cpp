#include "channel/segment.hpp"

#include <sys/shm.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "common/signals.hpp"

namespace gpuprof::channel {
namespace {

std::byte* map_segment(int id) {
  void* const memory = shmat(id, nullptr, 0);
  return reinterpret_cast<intptr_t>(memory) == -1 ? nullptr : static_cast<std::byte*>(memory);
}

}  // namespace

// Linux lets a removed segment be attached for as long as some process has it.
Segment Segment::create(size_t bytes) noexcept {
  const SignalsBlocked blocked;
  const int id = shmget(IPC_PRIVATE, bytes, 0600);
  if (id < 0) return {};
  const Segment segment{id, map_segment(id), bytes, getpid()};
  const int error = errno;
  shmctl(id, IPC_RMID, nullptr);
  errno = error;
  return segment;
}

Segment Segment::attach(int id) noexcept {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0) return {};
  return {id, map_segment(id), status.shm_segsz, status.shm_cpid};
}

void Segment::detach() const noexcept {
  if (memory != nullptr) shmdt(memory);
}

size_t Segment::attachments() const noexcept {
  shmid_ds status{};
  return shmctl(id, IPC_STAT, &status) == 0 ? status.shm_nattch : 0;
}

}  // namespace gpuprof::channel
