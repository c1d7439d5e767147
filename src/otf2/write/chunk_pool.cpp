#include "otf2/write/chunk_pool.hpp"

#include <algorithm>
#include <utility>

#include "otf2/errors.hpp"

namespace gpuprof::otf2 {

ChunkPool::Chunk* ChunkPool::reserve(uint64_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  auto chunk = std::ranges::find_if(
      chunks_, [&](const Chunk& each) { return !each.has_writer && each.bytes == bytes; });
  try {
    if (chunk == chunks_.end())
      chunk = chunks_.insert(chunk, {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes});
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  chunk->has_writer = true;
  return &*chunk;
}

void ChunkPool::release(Chunk& chunk) noexcept {
  const std::lock_guard lock(mutex_);
  chunk.has_writer = false;
}

void ChunkPool::attach(OTF2_Archive* archive) {
  static constexpr OTF2_MemoryCallbacks kCallbacks = {
      [](void* pool, OTF2_FileType /*file*/, OTF2_LocationRef /*location*/, void** own,
         uint64_t bytes) -> void* {
        if (*own == nullptr) *own = static_cast<ChunkPool*>(pool)->reserve(bytes);
        auto* chunk = static_cast<Chunk*>(*own);
        return chunk == nullptr || std::exchange(chunk->is_in_use, true) ? nullptr : chunk->memory.get();
      },
      [](void* pool, OTF2_FileType /*file*/, OTF2_LocationRef /*location*/, void** own, bool is_final) {
        auto* chunk = static_cast<Chunk*>(*own);
        if (chunk == nullptr) return;
        chunk->is_in_use = false;
        if (!is_final) return;
        static_cast<ChunkPool*>(pool)->release(*chunk);
        *own = nullptr;
      }};
  GPUPROF_OTF2(OTF2_Archive_SetMemoryCallbacks, archive, &kCallbacks, this);
}

}  // namespace gpuprof::otf2
