#include "counters/probed/probed_gpu.hpp"

#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

constexpr size_t kMaxMissesNamed = 8;
// Beyond these, the program's own calls see to them.
constexpr size_t kMaxExpected = 512;
constexpr size_t kMaxUnreadEpochs = 64;
constexpr auto kLongestCapture = std::chrono::seconds(5);

}  // namespace

void CaptureGate::begin_capture(void* stream) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closings_ == 0; });
  captures_.emplace(stream, std::this_thread::get_id());
}

// Each thread's own stream has the same handle.
void CaptureGate::end_capture(void* stream) {
  const std::lock_guard lock(mutex_);
  const auto [first, last] = captures_.equal_range(stream);
  const auto own =
      std::find_if(first, last, [](const auto& each) { return each.second == std::this_thread::get_id(); });
  if (first != last) captures_.erase(own != last ? own : first);
  changed_.notify_all();
}

CaptureGate::Closed::Closed(CaptureGate& gate) : gate_(gate) {
  std::unique_lock lock(gate.mutex_);
  if (std::ranges::any_of(gate.captures_,
                          [](const auto& each) { return each.second == std::this_thread::get_id(); }) ||
      !gate.changed_.wait_for(lock, kLongestCapture, [&] { return gate.captures_.empty(); }))
    throw cuda::Error(cuda::Fault::busy, "counts cannot be read while a stream is being captured", "");
  ++gate.closings_;
}

CaptureGate::Closed::~Closed() {
  const std::lock_guard lock(gate_.mutex_);
  --gate_.closings_;
  gate_.changed_.notify_all();
}

ProbedGpu::Ticket::Ticket(ProbedGpu& gpu) : gpu_(gpu) {
  const std::lock_guard lock(gpu.mutex_);
  epoch_ = std::prev(gpu.epochs_.end());
  ++epoch_->tickets;
}

ProbedGpu::Ticket::~Ticket() {
  const std::lock_guard lock(gpu_.mutex_);
  if (--epoch_->tickets == 0) gpu_.issued_.notify_all();
}

std::shared_ptr<const Area> ProbedGpu::Ticket::shared_area(ProbedContext& context, const CountingTwin& twin) {
  std::unique_lock lock(gpu_.mutex_);
  if (const auto known = epoch_->areas.find(&twin); known != epoch_->areas.end()) return known->second;
  lock.unlock();
  std::shared_ptr<const Area> area = context.new_area(twin);
  lock.lock();
  return epoch_->areas.try_emplace(&twin, std::move(area)).first->second;
}

void ProbedGpu::Ticket::expect(std::vector<Collection> collections,
                               std::function<void(const Batch&)> on_arrival) {
  const std::lock_guard lock(gpu_.mutex_);
  if (!collections.empty())
    gpu_.expected_.push_back({epoch_->number, std::move(collections), std::move(on_arrival)});
  if (const size_t waiting = gpu_.expected_.size(); waiting >= kMaxExpected)
    gpu_.hand_over_arrivals_locked(waiting % kMaxExpected != 0);
}

void ProbedGpu::Ticket::miss(const std::string& why) {
  const std::lock_guard lock(gpu_.mutex_);
  gpu_.miss(epoch_->number, why);
}

void ProbedGpu::miss(uint64_t epoch, const std::string& why) {
  for (ProbedMeter* meter : meters_) {
    if (epoch >= meter->first_epoch && meter->misses.size() < kMaxMissesNamed) meter->misses.insert(why);
  }
}

void ProbedGpu::begin_epoch() {
  Epoch next{epochs_.back().number + 1};
  for (const ProbedMeter* meter : meters_) {
    for (const Formula& formula : meter->formulas)
      next.level = std::max(next.level, std::optional(formula.level()));
  }
  if (epochs_.back().areas.empty() && epochs_.back().tickets == 0) epochs_.pop_back();
  epochs_.push_back(std::move(next));
}

void ProbedGpu::start(ProbedMeter& meter) {
  std::unique_lock lock(mutex_);
  if (epochs_.size() > kMaxUnreadEpochs) {
    lock.unlock();
    drain();
    lock.lock();
  }
  meters_.insert(&meter);
  begin_epoch();
  meter.first_epoch = epochs_.back().number;
  meter.tally = {};
  meter.misses.clear();
}

void ProbedGpu::stop(ProbedMeter& meter) {
  const std::lock_guard lock(mutex_);
  meters_.erase(&meter);
  begin_epoch();
}

Tally ProbedGpu::read(ProbedMeter& meter) {
  drain();
  const std::lock_guard lock(mutex_);
  if (meter.misses.empty()) return meter.tally;
  throw cuda::Error(cuda::Fault::unsupported,
                    "the probed counts would be short, as " +
                        joined(std::vector(meter.misses.begin(), meter.misses.end()), "; "),
                    "Build every kernel of the interval with gpucc --gpucc-probe=counts, or keep the others "
                    "out of it. PAPI_reset begins a new one.");
}

void ProbedGpu::drain() {
  const std::lock_guard draining(draining_mutex_);
  std::unique_lock lock(mutex_);
  hand_over_arrivals_locked(true);
  if (expected_.empty() && epochs_.size() == 1 && epochs_.back().areas.empty() && epochs_.back().tickets == 0)
    return;
  lock.unlock();
  const CaptureGate::Closed no_captures(captures_);
  lock.lock();
  begin_epoch();
  const uint64_t first_open = epochs_.back().number;
  const auto is_open = [&](const Epoch& epoch) { return epoch.number >= first_open; };
  issued_.wait(lock, [&] {
    return std::ranges::all_of(epochs_,
                               [&](const Epoch& epoch) { return is_open(epoch) || epoch.tickets == 0; });
  });
  std::list<Epoch> ended;
  ended.splice(ended.end(), epochs_, epochs_.begin(), std::ranges::find_if(epochs_, is_open));
  std::set<ProbedContext*> contexts;
  for (const Batch& batch : expected_) contexts.insert(&batch.collections.front().area->context);
  for (const Epoch& epoch : ended) {
    for (const auto& [twin, area] : epoch.areas) contexts.insert(&area->context);
  }
  lock.unlock();
  for (ProbedContext* context : contexts) collect(*context, ended, first_open);
}

void ProbedGpu::collect(ProbedContext& context, const std::list<Epoch>& ended, uint64_t first_open) {
  std::vector<std::shared_ptr<const Area>> areas;
  std::vector<uint64_t> epochs;
  for (const Epoch& epoch : ended) {
    for (const auto& [twin, area] : epoch.areas) {
      if (&area->context != &context) continue;
      areas.push_back(area);
      epochs.push_back(epoch.number);
    }
  }
  try {
    const cuda::ContextScope scope(context.handle());
    if (cuda::id_of_current_context() != context.id())
      throw cuda::Error(cuda::Fault::other, "their context has ended");
    cuda::synchronise(context.handle());
    const std::vector<Collection> collections = context.collect(nullptr, areas);
    if (!areas.empty()) context.wait();
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < areas.size(); ++i) hand_over({epochs[i], {collections[i]}});
    hand_over_arrivals_locked(false);
  } catch (const cuda::Error& error) {
    // After such a fault nothing runs in the context again.
    const std::string why = std::string("kernels' counts could not be fetched (") + error.what() + ")";
    const std::lock_guard lock(mutex_);
    hand_over_arrivals_locked(false);
    for (const uint64_t epoch : epochs) miss(epoch, why);
    std::erase_if(expected_, [&](const Batch& batch) {
      const bool is_lost = batch.epoch < first_open && &batch.collections.front().area->context == &context;
      if (is_lost) miss(batch.epoch, why);
      if (is_lost && batch.on_arrival) batch.on_arrival({});
      return is_lost;
    });
  }
}

void ProbedGpu::hand_over_arrivals(bool in_order) {
  const std::lock_guard lock(mutex_);
  hand_over_arrivals_locked(in_order);
}

void ProbedGpu::hand_over_arrivals_locked(bool in_order) {
  for (auto batch = expected_.begin(); batch != expected_.end();) {
    if (std::ranges::all_of(batch->collections, &Collection::has_arrived)) {
      hand_over(*batch);
      batch = expected_.erase(batch);
    } else {
      batch = in_order ? expected_.end() : std::next(batch);
    }
  }
}

void ProbedGpu::hand_over(const Batch& batch) {
  if (batch.on_arrival) batch.on_arrival(batch);
  if (meters_.empty()) return;
  for (const Collection& collection : batch.collections) {
    const CountingTwin& twin = collection.area->twin;
    Tally tally;
    twin.evaluate(collection.words(),
                  [&](const std::string& /*file*/, uint32_t /*line*/) -> Tally& { return tally; });
    for (ProbedMeter* meter : meters_) {
      if (batch.epoch < meter->first_epoch) continue;
      meter->tally.include(tally);
      for (const Formula& formula : meter->formulas) {
        const char* const why = twin.shortfall(formula, tally);
        if (why != nullptr && meter->misses.size() < kMaxMissesNamed)
          meter->misses.insert(twin.name + " " + why);
      }
    }
  }
}

}  // namespace gpuprof::counters
