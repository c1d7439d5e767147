#pragma once

#include <otf2/otf2.h>

#include <list>
#include <memory>
#include <mutex>

namespace gpuprof::otf2 {

// The memory of an archive's writers. A writer gets one chunk, and flushes it when refused a second; left to
// itself it would take 128 MB. OTF2 fills each chunk to its end, so a fresh one for each of a job's many
// small files would cost more than writing them. It must outlive the archive.
class ChunkPool {
 public:
  void attach(OTF2_Archive* archive);

 private:
  struct Chunk {
    std::unique_ptr<std::byte[]> memory;
    uint64_t bytes = 0;
    bool has_writer = false;
    bool is_in_use = false;
  };

  // Null if there is no memory.
  Chunk* reserve(uint64_t bytes) noexcept;
  void release(Chunk& chunk) noexcept;

  std::mutex mutex_;
  std::list<Chunk> chunks_;
};

}  // namespace gpuprof::otf2
