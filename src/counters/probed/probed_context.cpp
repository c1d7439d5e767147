#include "counters/probed/probed_context.hpp"

namespace gpuprof::counters {
namespace {

// Enough for most programs, as an allocation keeps kernels from running side by side.
constexpr size_t kGpuChunkBytes = 16U << 20U;
constexpr size_t kHostChunkBytes = 2U << 20U;
constexpr uint32_t kCacheLineBytes = 128;
// About one for each multiprocessor, if the area stays small.
constexpr uint32_t kMaxCells = 128;
constexpr uint32_t kUsualAreaBytes = 1U << 20U;
constexpr size_t kMaxRememberedAreas = 4096;

}  // namespace

Pool::Pool(size_t chunk_bytes, std::function<Memory(size_t)> allocate)
    : chunk_bytes_(chunk_bytes),
      allocate_(std::move(allocate)),
      rest_(allocate_(chunk_bytes)),
      rest_bytes_(chunk_bytes) {}

std::shared_ptr<const Pool::Memory> Pool::take(size_t bytes) {
  const size_t size = std::bit_ceil(std::max<size_t>(bytes, kCacheLineBytes));
  std::unique_lock lock(mutex_);
  std::vector<Memory>& pieces = free_[size];
  if (pieces.empty() && rest_bytes_ < size) {
    // A thread of CUPTI's may be giving a piece back.
    lock.unlock();
    const Memory chunk = allocate_(std::max(size, chunk_bytes_));
    lock.lock();
    rest_ = chunk;
    rest_bytes_ = std::max(size, chunk_bytes_);
  }
  if (pieces.empty()) {
    rest_bytes_ -= size;
    pieces.push_back(
        {rest_.on_gpu + rest_bytes_, rest_.on_host != nullptr ? rest_.on_host + rest_bytes_ : nullptr});
  }
  auto piece = std::make_unique<Memory>(pieces.back());
  pieces.pop_back();
  lock.unlock();
  return {piece.release(), [this, &pieces](const Memory* used) {
            const std::unique_ptr<const Memory> owner(used);
            const std::lock_guard giving_back(mutex_);
            pieces.push_back(*used);
          }};
}

bool Collection::has_arrived() const {
  return std::ranges::none_of(words(), [](events::CollectedWord& word) {
    return std::atomic_ref(word.greatest).load(std::memory_order_acquire) == events::CollectedWord::kOnItsWay;
  });
}

ProbedContext::ProbedContext(uint32_t id)
    : id_(id),
      on_gpu_(kGpuChunkBytes, [this](size_t bytes) { return channel_.allocate_on_gpu(bytes); }),
      on_host_(kHostChunkBytes, cuda::CountChannel::allocate_on_host) {}

std::shared_ptr<const Area> ProbedContext::new_area(const CountingTwin& twin) {
  const uint32_t cell_bytes = (twin.words * sizeof(uint64_t) / kCacheLineBytes + 1) * kCacheLineBytes;
  const uint32_t cells = std::clamp(std::bit_floor(kUsualAreaBytes / cell_bytes), 1U, kMaxCells);
  return std::make_shared<Area>(
      Area{*this, twin, cells, cell_bytes, on_gpu_.take(size_t{cells} * cell_bytes)});
}

std::shared_ptr<const Area> ProbedContext::area_in_stream(const CountingTwin& twin, uint32_t stream) {
  const std::tuple key(&twin, stream, std::this_thread::get_id());
  std::unique_lock lock(mutex_);
  if (in_streams_.size() > kMaxRememberedAreas) in_streams_.clear();
  if (std::shared_ptr<const Area> area = in_streams_[key].lock()) return area;
  lock.unlock();
  std::shared_ptr<const Area> area = new_area(twin);
  lock.lock();
  in_streams_[key] = area;
  return area;
}

std::vector<Collection> ProbedContext::collect(void* stream,
                                               std::span<const std::shared_ptr<const Area>> areas) {
  std::vector<Collection> collections;
  std::vector<events::CollectJob> jobs;
  try {
    for (const auto& area : areas) {
      const Collection& collection = collections.emplace_back(
          Collection{area, on_host_.take(area->twin.words * sizeof(events::CollectedWord))});
      std::ranges::fill(collection.words(), events::CollectedWord());
      jobs.push_back(
          {area->memory->on_gpu, collection.memory->on_gpu, area->twin.words, area->cells, area->cell_bytes});
    }
    channel_.collect(stream, jobs);
  } catch (const std::exception&) {
    // The areas are not zeros, and some sums may yet come, so none of that memory can be used again.
    new std::pair(std::vector(areas.begin(), areas.end()), std::move(collections));
    const std::lock_guard lock(mutex_);
    in_streams_.clear();
    throw;
  }
  return collections;
}

}  // namespace gpuprof::counters
