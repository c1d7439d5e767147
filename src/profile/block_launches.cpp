#include "profile/block_launches.hpp"

namespace gpuprof::profile {
namespace {

// A damaged trace may hold any number.
constexpr uint64_t kMaxMultiprocessors = 4096;

}  // namespace

void BlockLaunches::add(const Block& block, std::vector<BlockProfile>& kernels) {
  if (block.multiprocessor >= kMaxMultiprocessors) return;
  LaunchBlocks& launch = open_[block.launch];
  launch.durations.include(static_cast<double>(elapsed(block.start, block.end)));
  Multiprocessor& own = launch.multiprocessors[block.multiprocessor];
  ++own.load.blocks;
  own.load.busy += elapsed(std::max(block.start, own.last_end), block.end);
  own.last_end = std::max(own.last_end, block.end);
  while (!launch.running_until.empty() && launch.running_until.top() <= block.start)
    launch.running_until.pop();
  // One that took less than a step of the timer still ran beside those that started with it.
  launch.running_until.push(std::max(block.end, block.start + 1));
  launch.most_running = std::max(launch.most_running, launch.running_until.size());
  if (launch.durations.count < block.blocks_in_launch) return;

  const auto known = std::ranges::find(kernels, block.kernel, &BlockProfile::kernel);
  add_launch(launch, known != kernels.end() ? *known : kernels.emplace_back(BlockProfile{block.kernel}));
  open_.erase(block.launch);
}

void BlockLaunches::add_launch(const LaunchBlocks& launch, BlockProfile& sum) {
  Spread last_ends;
  double sum_of_last_ends = 0;
  for (const auto& [number, multiprocessor] : launch.multiprocessors) {
    last_ends.include(multiprocessor.last_end);
    sum_of_last_ends += static_cast<double>(multiprocessor.last_end);
    if (sum.loads.size() <= number) sum.loads.resize(number + 1);
    sum.loads[number].blocks += multiprocessor.load.blocks;
    sum.loads[number].busy += multiprocessor.load.busy;
  }
  ++sum.launches;
  sum.blocks += launch.durations.count;
  sum.span += last_ends.greatest;
  sum.waves += static_cast<double>(launch.durations.count) / static_cast<double>(launch.most_running);
  sum.tail += last_ends.greatest - last_ends.least;
  sum.idle_in_tail += static_cast<double>(last_ends.greatest) -
                      sum_of_last_ends / static_cast<double>(launch.multiprocessors.size());
  sum.durations.include(launch.durations);
}

}  // namespace gpuprof::profile
