#include "tuner/checkpoint.hpp"

#include <utility>

#include "tune/deviation.hpp"

namespace gpuprof::tuner {
namespace {

using cuda::Chunk;
using cuda::Workbench;

constexpr uint64_t kAlignment = 16;

// Gives each chunk its place in new memory, and saves it there.
std::unique_ptr<cuda::Scratch> save(Workbench& bench, std::vector<Chunk>& chunks) {
  uint64_t bytes = 0;
  for (Chunk& chunk : chunks)
    chunk.saved = std::exchange(bytes, bytes + (chunk.bytes + kAlignment - 1) / kAlignment * kAlignment);
  auto memory = std::make_unique<cuda::Scratch>(bytes, true);
  for (Chunk& chunk : chunks) chunk.saved += memory->address();
  const Workbench::ChunkTable table = bench.table_of(chunks);
  bench.match(table, Workbench::Match::save);
  bench.wait();
  return memory;
}

}  // namespace

Checkpoint::Checkpoint(Workbench& bench, const std::vector<cuda::GpuRange>& ranges) : bench_(bench) {
  std::vector<Chunk> chunks;
  for (const auto& [address, bytes] : ranges) {
    for (uint64_t done = 0; done < bytes; done += Workbench::kMaxChunkBytes)
      chunks.push_back({address + done, 0,
                        static_cast<uint32_t>(std::min<uint64_t>(bytes - done, Workbench::kMaxChunkBytes))});
  }
  copy_ = save(bench, chunks);
  saved_ = bench.table_of(std::move(chunks));
}

// Only what the kernel has changed is kept twice.
void Checkpoint::take_as_expected() {
  const std::vector<size_t> indexes = bench_.differences(saved_);
  std::vector<Chunk> changed;
  for (const size_t index : indexes) changed.push_back(saved_.chunks[index]);
  overwritten_ = bench_.table_of(changed);
  results_ = save(bench_, changed);
  std::vector<Chunk> all = saved_.chunks;
  for (size_t i = 0; i < indexes.size(); ++i) all[indexes[i]] = changed[i];
  expected_ = bench_.table_of(std::move(all));
}

double Checkpoint::deviation(uint32_t float_bytes, double limit) {
  const auto measure = float_bytes == sizeof(double) ? tune::deviation_of<double> : tune::deviation_of<float>;
  double worst = 0;
  for (const size_t index : bench_.differences(expected_)) {
    if (limit == 0 || worst > limit) return INFINITY;
    const Chunk& chunk = expected_.chunks[index];
    worst = std::max(
        worst, measure(bench_.read({chunk.live, chunk.bytes}), bench_.read({chunk.saved, chunk.bytes})));
  }
  return worst;
}

}  // namespace gpuprof::tuner
