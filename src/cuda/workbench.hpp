// A stream of gpuprof's own, in which it compares and restores the GPU's memory and times launches. It
// belongs to the current context. Every function throws Error.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>

#include "cuda/error.hpp"
#include "cuda/jit.hpp"
#include "cuda/twins.hpp"

namespace gpuprof::cuda {

// For when the context can no longer be used: a kernel has faulted, or has not ended in time. It must end the
// process, as freeing anything would wait for that kernel.
using OnLoss = std::function<void(const std::string& why, bool has_overrun)>;

// On the GPU, or if there is no room there and `may_be_on_host`, in pinned memory.
class Scratch {
 public:
  Scratch(uint64_t bytes, bool may_be_on_host);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  uint64_t address() const { return address_; }

 private:
  uint64_t address_ = 0;
  void* on_host_ = nullptr;
};

// A piece of the program's memory, and of a copy.
struct Chunk {
  uint64_t live = 0;
  uint64_t saved = 0;
  uint32_t bytes = 0;
  // The last pass that found a difference.
  uint32_t pass = 0;
};

class Workbench {
 public:
  static constexpr uint32_t kMaxChunkBytes = 256U << 10U;

  struct ChunkTable {
    std::vector<Chunk> chunks;
    std::unique_ptr<Scratch> on_gpu;
  };

  enum class Match : uint32_t { compare, restore, save };

  explicit Workbench(OnLoss on_loss);
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench();

  void* stream() const { return stream_; }
  ChunkTable table_of(std::vector<Chunk> chunks);
  // These two only queue their work. Only bytes that differ are written.
  void match(const ChunkTable& table, Match how);
  void launch(void* function, const LaunchConfiguration& launch, void** arguments);
  // The indexes of the chunks that differ.
  std::vector<size_t> differences(const ChunkTable& table);
  std::vector<std::byte> read(GpuRange range);

  void wait(std::chrono::duration<double> limit = std::chrono::minutes(1));
  // Of the last launch, once it has ended.
  double seconds() const;

 private:
  const OnLoss on_loss_;
  const OwnModule module_;
  void* const matching_kernel_;
  void* const pausing_kernel_;
  void* stream_ = nullptr;
  std::array<void*, 2> events_{};
  uint32_t passes_ = 0;
};

}  // namespace gpuprof::cuda
