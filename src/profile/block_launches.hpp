#pragma once

#include <map>
#include <queue>

#include "profile/profile.hpp"

namespace gpuprof::profile {

// Sums thread blocks, which come in the order of their starts. It holds only those that are running.
class BlockLaunches {
 public:
  struct Block {
    uint32_t kernel;
    uint64_t launch;
    uint64_t blocks_in_launch;
    uint64_t multiprocessor;
    // From the start of the launch's first block.
    Ticks start;
    Ticks end;
  };

  // With a launch's last block, the launch is added to its kernel's entry.
  void add(const Block& block, std::vector<BlockProfile>& kernels);

 private:
  struct Multiprocessor {
    MultiprocessorLoad load{};
    Ticks last_end = 0;
  };

  struct LaunchBlocks {
    std::map<uint64_t, Multiprocessor> multiprocessors;
    std::priority_queue<Ticks, std::vector<Ticks>, std::greater<>> running_until;
    size_t most_running = 0;
    Statistics durations;
  };

  static void add_launch(const LaunchBlocks& launch, BlockProfile& sum);

  std::map<uint64_t, LaunchBlocks> open_;
};

}  // namespace gpuprof::profile
